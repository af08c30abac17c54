"""The same as `tfzsl train iciness`."""

import sys

from tfzsl.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "iciness", *sys.argv[1:]]))
