"""Models trained by other libraries, brought into the neutral forms."""
