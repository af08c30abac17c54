"""Measures names, examples, probabilities and unknowns on a folder with train/, test/, classes.csv and unseen.txt."""

import argparse
from pathlib import Path

from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("names", "codes", "examples", "unknowns"))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--backbone", required=True)
    parser.add_argument("--models", nargs="+", default=["prototypes"])
    parser.add_argument("--strangers", type=Path, help="for unknowns: a folder of unrelated photos")
    options = parser.parse_args()
    from benchmarks.parts import photos

    for model in options.models:
        figures = getattr(photos.Trial(options.data, options.backbone, model, options.strangers), options.part)()
        print(markdown(["model", *figures], [[model, *figures.values()]]), flush=True)
