"""Times tfzsl beside plain Keras versions of the papers' equations, in one process, on CUB's features."""

import argparse
import os
from pathlib import Path

import tfzsl
from tfzsl.reporting.markup import markdown

MEASURES = ("scoring", "iciness", "ssae", "extraction", "commands")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="xlsa17's CUB folder")
    parser.add_argument("--images", type=Path, help="a folder of JPEG files, for the extraction rate")
    parser.add_argument("--backbone", default="ResNet101")
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from benchmarks.parts import speed

    cub, repeats = tfzsl.load_dataset(options.data), options.repeats
    # SSAE's paper uses the sentence vectors.
    splits = "sent_splits.mat" if (options.data / "sent_splits.mat").exists() else None
    measures = {
        "scoring": lambda: speed.iciness_scoring(cub, repeats),
        "iciness": lambda: speed.iciness_training(cub, repeats),
        "ssae": lambda: speed.ssae_training(tfzsl.load_dataset(options.data, splits=splits), repeats),
        "extraction": lambda: (
            speed.extraction_rate(options.images, options.backbone, repeats) if options.images else []
        ),
        "commands": lambda: speed.command_times(options.data, repeats),
    }
    rows = [row for name in options.only for row in measures[name]()]
    print(markdown([f"median of {repeats}", "tfzsl", "plain", "ratio", "remark"], rows), end="")
