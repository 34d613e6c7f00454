"""What every layer needs: errors, kernels, threads, progress and stored files."""
