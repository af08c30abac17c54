"""`tfzsl review`: holds the folder of a review, and keeps its classifier up to date with the answers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tfzsl import run_layout
from tfzsl.classifier import storage
from tfzsl.classifier.classifier import Classifier
from tfzsl.errors import InputError
from tfzsl.evaluation.calibration import NEEDS_VALIDATION
from tfzsl.files import locked, remove, remove_partials
from tfzsl.progress import log
from tfzsl.review.answers import JOURNAL, LABELS, Answers
from tfzsl.review.background import keeping_up
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Labels
from tfzsl.review.session import Review, elsewhere
from tfzsl.review.views import Views
from tfzsl.workflows.replacing import STAGING, Contents, settle, swap

*_PARTS, _END = (f"{run_layout.CLASSIFIER}/{name}" for name in run_layout.CLASSIFIER_FILES)
_CONTENTS = Contents(JOURNAL, _END, (run_layout.LOCATIONS, *_PARTS), ())


@contextmanager
def holding(out: Path) -> Iterator[None]:
    """Takes a new folder or a review's. A save that was cut short is finished or undone."""
    others = (LABELS, run_layout.CLASSIFIER, run_layout.SETTINGS, run_layout.LOCATIONS)
    if not (out / JOURNAL).exists() and (taken := [name for name in others if os.path.lexists(out / name)]):
        raise InputError(f"{out}: is not a review, and already has {taken[0]}. Choose a new folder for --out.")
    with locked(out):
        settle(out, _END)
        remove_partials(out)
        yield


@contextmanager
def reviewing(classifier: Classifier, root: Path, paths: list[Path], out: Path, use_folders: bool) -> Iterator[Views]:
    """Yields the views of a review of `paths`, which are below `root`. The caller is `holding` the folder."""
    if classifier.photos is None or not classifier.has_probabilities:
        raise InputError(f"review: {NEEDS_VALIDATION}")
    if not (out / JOURNAL).exists():
        Answers(out).begin()
    answers, heap = Answers.read(out), Heap.read(classifier, paths).distinct()
    answered = {heap.places.get(key) for step in answers.steps for key in step.photos}
    given = {photo: name for photo, name in heap.labels_from_examples(classifier).items() if photo not in answered}
    if use_folders and (by_folder := heap.labels_from_folders(root, classifier.classes.names)):
        log.warning("Photos labelled by their folders' names: %s. --ignore-folders stops that.", f"{len(by_folder):,}")
        given = by_folder | given
    earlier: dict[str, list[Path]] = {}
    for path, label in elsewhere(answers, heap).items():
        earlier.setdefault(label, []).append(path)
    review = Review(classifier.with_examples(earlier) if earlier else classifier, heap, answers, given)
    saver = _Saver(review, out)
    saver.save()
    with keeping_up(review.relearn, saver.save) as changed:
        yield Views(review, root, changed)


class _Saver:
    """The saved classifier learns from the random checks too."""

    def __init__(self, review: Review[Classifier], out: Path) -> None:
        self._review, self._out, self._backbone_file = review, out, review.learner.base.backbone_file
        self._saved: Labels | None = None

    def save(self) -> None:
        if (labels := self._review.standing.labels()) == self._saved:
            return
        remove(staging := self._out / STAGING)
        storage.save(replace(self._review.learner.learn(labels), backbone_file=self._backbone_file), staging)
        swap(self._out, staging, _CONTENTS)
        self._saved, self._backbone_file = labels, storage.backbone_file(self._out)
