"""Opens the classifier that a command names, and makes the changes that its flags ask for."""

import gc
import importlib
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tfzsl
from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.errors import InputError

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

# Keras imports these if it can, for parts that a classifier does not use. They take a third of its time.
_UNUSED_BY_KERAS = ("matplotlib", "pandas", "sklearn")


def loaded(options: Namespace) -> "Classifier":
    run_layout.require_classifier(options.run)
    for path in filter(None, options.classes if isinstance(options.classes, list) else [options.classes]):
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path given to --classes.")
    with _starting_quickly():
        classifier = tfzsl.load(options.run)
    if classifier.is_demo:
        printing.note("This classifier was trained on the built-in demo, which is not a benchmark.")
    return classifier.with_int8() if getattr(options, "int8_backbone", False) else classifier


def changed(classifier: "Classifier", options: Namespace) -> "Classifier":
    for table in options.classes or ():
        classifier = classifier.with_classes(table, **reading(options))
    for folder in options.examples or ():
        classifier = classifier.with_examples(folder, encoding=options.encoding)
    if options.remove:
        classifier = classifier.without(options.remove)
    if options.only:
        classifier = classifier.only(options.only)
    if options.penalty is not None:
        classifier = classifier.with_penalty(options.penalty)
    if getattr(options, "unlabelled", None):
        classifier = classifier.with_unlabelled(options.unlabelled, encoding=options.encoding)
    return classifier


def heap_photos(options: Namespace) -> list[Path]:
    from tfzsl.datasets.own.prediction_inputs import find_photos

    if options.run != options.out:  # A review's own classifier may be in the middle of a save.
        run_layout.require_classifier(options.run)
    return find_photos(options.photos, options.out)


def photo_classifier(options: Namespace) -> "Classifier":
    classifier = loaded(options)
    if not classifier.takes_images:
        raise InputError(f"{options.run}: was trained on features, and cannot read photos. Train it on images.")
    return changed(classifier, options)


def reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("word_vectors", "text_encoder", "encoding", "sheet")}


def note_missing_probabilities(classifier: "Classifier") -> None:
    from tfzsl.classifier.classifier import NEEDS_VALIDATION

    if not classifier.has_probabilities:
        printing.note(f"There are no probabilities: {NEEDS_VALIDATION}")


@contextmanager
def _starting_quickly() -> Iterator[None]:
    """Starting makes a million objects that live to the end, and the collector would walk them again and again."""
    if "keras" in sys.modules:
        yield
        return
    gc.disable()
    hidden = [name for name in _UNUSED_BY_KERAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("keras")
    finally:
        for name in hidden:
            del sys.modules[name]
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
