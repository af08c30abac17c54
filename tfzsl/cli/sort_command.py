"""`tfzsl sort`. It imports late, as in `commands`."""

import argparse
from argparse import Namespace
from pathlib import Path

from tfzsl import run_layout
from tfzsl.cli.classifier_flags import add_changes, add_int8
from tfzsl.cli.opening import note_missing_probabilities, photo_classifier
from tfzsl.cli.terminal import show


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, which is left as it is")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier sort's")
    parser.add_argument("--link", action="store_true", help="make symbolic links in place of copies")
    parser.add_argument(
        "--min-probability", type=float, default=0.5, metavar="P", help="less sure photos go to _unsure (default: 0.5)"
    )
    parser.add_argument(
        "--reject",
        type=float,
        default=0.05,
        metavar="RATE",
        help="the share of photos of listed classes that may go to _unknown (default: 0.05)",
    )
    add_int8(parser, "int8_backbone")
    add_changes(parser)


def sort(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    from tfzsl.workflows import sorted_folder

    paths, others = sorted_folder.heap_files(options.photos, options.out)
    with sorted_folder.SORTED.holding(options.out):
        classifier = photo_classifier(options)
        from tfzsl.workflows.sort import sort as sort_photos

        counts = sort_photos(
            classifier, options.run, paths, others, options.out, options.reject, options.min_probability, options.link
        )
    note_missing_probabilities(classifier)
    show(f"Sorted into {options.out}. " + " ".join(f"{key.capitalize()}: {n:,}." for key, n in counts.most_common()))
    show(f"{options.out / sorted_folder.TABLE} says what went where.")
