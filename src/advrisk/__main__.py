"""`python -m advrisk` is the `advrisk` command."""

from advrisk.cli import main

if __name__ == "__main__":
    main(prog_name="advrisk")
