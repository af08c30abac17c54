"""Measures what a classifier gains from labelled photos and from a heap, and whether its sure and unknown hold."""

import argparse
import logging
from pathlib import Path

from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("table", "sure", "unknown", "labelled", "heaps"))
    parser.add_argument("--data", type=Path, required=True, help="files of features, train/ and test/, or xlsa17's")
    parser.add_argument("--backbone", help="for photos")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    from benchmarks.parts import heaps, labelled, learner, unknowns

    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    if options.part in ("table", "sure"):
        measure = learner.accuracies if options.part == "table" else learner.sureness
        headings, *rows = learner.table(options.data, measure, options.draws)
        print(markdown(headings, rows))
    elif options.part == "unknown":
        rows = [*unknowns.on_tables(), *unknowns.on_photos(options.data, options.backbone, options.draws)]
        print(markdown(unknowns.HEADINGS, rows))
    elif options.part == "labelled":
        print(markdown(labelled.HEADINGS, list(labelled.curve(options.data, options.backbone, options.draws))))
    else:
        trial = heaps.Trial(options.data, options.backbone)
        print(trial.headline(), markdown(heaps.HEADINGS, list(trial.rows(options.draws))), sep="\n\n")
