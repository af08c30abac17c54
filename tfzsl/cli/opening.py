"""Opens the classifier that a command names, and makes the changes that its flags ask for."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

import tfzsl
from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.errors import InputError

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier as Plain
    from tfzsl.serving.exportable import ExportableClassifier as Classifier


def loaded(options: Namespace) -> "Classifier":
    run_layout.require_classifier(options.run)
    for path in filter(None, options.classes if isinstance(options.classes, list) else [options.classes]):
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path given to --classes.")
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


def reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("word_vectors", "text_encoder", "encoding", "sheet")}


def note_missing_probabilities(classifier: "Plain") -> None:
    from tfzsl.evaluation.calibration import NEEDS_VALIDATION

    if not classifier.has_probabilities:
        printing.note(f"There are no probabilities: {NEEDS_VALIDATION}")
