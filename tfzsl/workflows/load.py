"""`tfzsl.load`."""

from pathlib import Path

from tfzsl.classifier.classifier import Classifier, PathLike
from tfzsl.review.teaching import caught_up


def load(run: PathLike) -> Classifier:
    """Opens the classifier of a run, of a review, or one written by `Classifier.save`."""
    return caught_up(Classifier.load(run), Path(run))
