"""`tfzsl review`. It imports late, as in `commands`."""

import argparse
from argparse import Namespace
from pathlib import Path

from tfzsl.cli.classifier_flags import add_changes, add_int8
from tfzsl.cli.opening import heap_photos, photo_classifier
from tfzsl.cli.terminal import show
from tfzsl.errors import import_extra


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, which is left as it is")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="for the answers and what is learnt")
    parser.add_argument("--port", type=int, default=8502, metavar="N", help="default: 8502; 0 takes a free one")
    parser.add_argument(
        "--precision", type=float, metavar="P", help="ask the random checks that `sort --precision P` needs"
    )
    parser.add_argument(
        "--ignore-folders", dest="use_folders", action="store_false", help="take no labels from folders' names"
    )
    add_int8(parser, "int8_backbone")
    add_changes(parser, takes_pool=False)


def review(options: Namespace) -> None:
    from tfzsl.evaluation.precision import check_precision

    if options.precision is not None:
        check_precision(options.precision)
    paths = heap_photos(options)
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve", "tfzsl review")
    from tfzsl.serving.server import local

    with local.listen("127.0.0.1", options.port) as listener:
        from tfzsl.review.answers.table import LABELS
        from tfzsl.review.app import server_for
        from tfzsl.workflows.review import holding, reviewing

        root, out = options.photos.resolve(), options.out
        settings = options.use_folders, options.precision, options.run.resolve() == out.resolve()
        with holding(out), reviewing(photo_classifier(options), root, paths, out, *settings) as views:
            greeting = f"Open {local.address_of(listener)}/ to review. Each answer is saved. Ctrl-C stops."
            local.run_until_stopped(server_for(views, listener), listener, greeting)
    show(f"The classifier is in {out}, and the labels are in {out / LABELS}. Repeat the command to go on.")
