"""Measures `tfzsl review` with a simulated reviewer, who answers from the folders' names."""

import argparse
import logging
from pathlib import Path

from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("curve", "intervals", "suspects", "speed", "opening"))
    parser.add_argument("--data", type=Path, required=True, help="a folder with train/, the heap, and test/")
    parser.add_argument("--backbone", required=True, help="one with a text tower")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="for curve: a picture to write")
    options = parser.parse_args()
    from benchmarks.parts import review_speed, reviews

    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    trial = reviews.Trial(options.data, options.backbone)
    timed = {"speed": review_speed.speed, "opening": review_speed.opening}.get(options.part)
    rows = list(timed(trial) if timed else getattr(trial, options.part)(options.draws))
    cells = [[f"{value:.1f}" if isinstance(value, float) else str(value) for value in row.values()] for row in rows]
    print(markdown(list(rows[0]), cells), end="")
    if options.plot and options.part == "curve":
        reviews.plot(rows, options.plot)
