"""`tfzsl sort`. It imports late, as in `commands`."""

import argparse
from argparse import Namespace
from pathlib import Path

from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.cli.classifier_flags import add_changes, add_int8
from tfzsl.cli.opening import photo_classifier
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, which is left as it is")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier sort's")
    parser.add_argument("--link", action="store_true", help="make symbolic links in place of copies")
    threshold = parser.add_mutually_exclusive_group()
    threshold.add_argument(
        "--precision", type=float, metavar="P", help="call sure only what a review's random checks prove, such as 0.95"
    )
    threshold.add_argument(
        "--min-probability", type=float, metavar="P", help="less sure photos go to _unsure (default: as measured)"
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
    from tfzsl.evaluation.precision import check_precision
    from tfzsl.workflows.sorted_folder import SORTED, TABLE, heap_files

    if not 0 <= (least := options.min_probability or 0) <= 1:
        raise InputError(f"--min-probability: {least!r} cannot be used. Give a share between 0 and 1, such as 0.5.")
    if not 0 <= options.reject < 1:
        raise InputError(f"--reject: {options.reject!r} cannot be used. Give a share between 0 and 1, such as 0.05.")
    if options.precision is not None:
        check_precision(options.precision)
    paths, others = heap_files(options.photos, options.out)
    with SORTED.holding(options.out):
        classifier = photo_classifier(options)
        from tfzsl.workflows import sort as workflow

        rules = workflow.Rules(options.reject, options.min_probability, options.precision)
        counts, notes = workflow.sort(classifier, options.run, paths, others, options.out, rules, options.link)
    show(f"Sorted into {options.out}. " + " ".join(f"{key.capitalize()}: {n:,}." for key, n in counts.most_common()))
    show(f"{options.out / TABLE} says what went where.")
    for note in notes:
        printing.note(note)
