"""Measures what a classifier gains from labelled photos, and from pools of unlabelled samples."""

import argparse
import logging
from pathlib import Path

from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("labelled", "pools"))
    parser.add_argument("--data", type=Path, required=True, help="a folder with train/ and test/, or one of xlsa17")
    parser.add_argument("--backbone", help="for photos: one with a text tower")
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    from benchmarking import labelled, pools

    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    if options.part == "labelled":
        print(markdown(labelled.HEADINGS, list(labelled.curve(options.data, options.backbone, options.draws))))
    else:
        trial = pools.Trial(options.data, options.backbone)
        print(trial.headline(), markdown(pools.HEADINGS, list(trial.rows(options.draws))), sep="\n\n")


if __name__ == "__main__":
    main()
