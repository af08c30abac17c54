"""The same as `tfzsl train ssae`."""

import sys

from tfzsl.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "ssae", *sys.argv[1:]]))
