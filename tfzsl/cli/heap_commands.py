"""The subcommands that work through a heap of photos. Each imports late, as in `commands`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tfzsl import run_layout
from tfzsl.cli.opening import changed, loaded, note_missing_probabilities
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError, import_extra

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier


def sort(options: Namespace) -> None:
    paths = _photos(options)
    from tfzsl.workflows import sorted_folder

    with sorted_folder.holding(options.out):
        classifier = _classifier(options)
        from tfzsl.workflows.sort import sort as sort_photos

        counts = sort_photos(
            classifier, options.run, paths, options.out, options.reject, options.min_probability, options.link
        )
    note_missing_probabilities(classifier)
    show(f"Sorted into {options.out}. " + " ".join(f"{key.capitalize()}: {n:,}." for key, n in counts.most_common()))
    show(f"{options.out / sorted_folder.TABLE} says what went where.")


def review(options: Namespace) -> None:
    paths = _photos(options)
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve", "tfzsl review")
    from tfzsl.serving.server import local

    with local.listen("127.0.0.1", options.port) as listener:
        from tfzsl.review.answers import LABELS
        from tfzsl.review.app import server_for
        from tfzsl.workflows.review import holding, reviewing

        root, out = options.photos.resolve(), options.out
        with holding(out), reviewing(_classifier(options), root, paths, out, options.use_folders) as views:
            greeting = f"Open {local.address_of(listener)}/ to review. Each answer is saved. Ctrl-C stops."
            local.run_until_stopped(server_for(views, listener), listener, greeting)
    show(f"The classifier is in {out}, and the labels are in {out / LABELS}. Repeat the command to go on.")


def _photos(options: Namespace) -> list[Path]:
    from tfzsl.formats.prediction_inputs import find_photos

    if options.run != options.out:  # A review's own classifier may be in the middle of a save.
        run_layout.require_classifier(options.run)
    return find_photos(options.photos, options.out)


def _classifier(options: Namespace) -> "Classifier":
    classifier = loaded(options)
    if not classifier.takes_images:
        raise InputError(f"{options.run}: was trained on features, and cannot read photos. Train it on images.")
    return changed(classifier, options)
