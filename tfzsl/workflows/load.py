"""`tfzsl.load`."""

from tfzsl.classifier.classifier import Classifier, PathLike


def load(run: PathLike) -> Classifier:
    """Opens the classifier of a run, of a review, or one written by `Classifier.save`."""
    return Classifier.load(run)
