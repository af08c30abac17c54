"""`tfzsl review`: holds the folder of a review, and keeps its classifier up to date with the answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tfzsl import format_versions, run_layout
from tfzsl.classifier import storage
from tfzsl.classifier.classifier import NEEDS_VALIDATION, Classifier
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder, remove, write_json
from tfzsl.progress import log
from tfzsl.review.answers.log import LOG, RECORD
from tfzsl.review.answers.stored import Answers
from tfzsl.review.answers.table import LABELS
from tfzsl.review.background import keeping_up
from tfzsl.review.learning import Learner, Learnt
from tfzsl.review.reading import Reader, growing, labels_from_folders
from tfzsl.review.session import Review
from tfzsl.review.teaching import FEATURES, LEARNT, KeptFeatures, keys_of
from tfzsl.review.views import Views
from tfzsl.workflows.replacing import STAGING, settle, swap

*_PARTS, _END = (f"{run_layout.CLASSIFIER}/{name}" for name in run_layout.CLASSIFIER_FILES)
_REVIEW = OwnedFolder(
    "a review",
    format_versions.REVIEW,
    RECORD,
    _END,
    (run_layout.LOCATIONS, LEARNT, *_PARTS),
    reserved=(LABELS, LOG, run_layout.SETTINGS),
)


@contextmanager
def holding(out: Path) -> Iterator[None]:
    """Takes a new folder or a review's. A save that was cut short is finished or undone."""
    with _REVIEW.holding(out):
        settle(out, _END)
        yield


@contextmanager
def reviewing(
    classifier: Classifier,
    root: Path,
    paths: list[Path],
    out: Path,
    use_folders: bool = True,
    precision: float | None = None,
    is_own: bool = False,
) -> Iterator[Views]:
    """Yields the views of a review of `paths`, which are below `root`. The caller is `holding` the folder.

    Args:
        is_own: Whether the classifier was loaded from `out`.
    """
    if not classifier.has_probabilities:
        raise InputError(f"review: {NEEDS_VALIDATION}")
    answers, has_classifier = Answers(out, classifier.classes.names), (out / _END).exists()
    if has_classifier and answers.standing.labels and not any(out.glob(FEATURES.format("*"))):
        saved = Classifier.load(out)  # Its examples may be all that is left of some photos.
        KeptFeatures(saved, out).keep(keys_of(saved.examples.digests), saved.examples.features)
    renames = answers.standing.renames
    names = list(dict.fromkeys([*classifier.classes.names, *(entry.classes[0] for entry in renames)]))
    if by_folder := labels_from_folders(root, paths, names) if use_folders else {}:
        log.warning("Photos labelled by their folders' names: %s. --ignore-folders stops that.", f"{len(by_folder):,}")
    with Reader(growing(classifier.input_format, paths, by_folder)) as reader:
        answers.begin()
        learner = Learner(classifier, KeptFeatures(classifier, out), renames if is_own else None)
        reader.wait_a_little()
        review = Review(learner, answers, lambda: reader.read, by_folder, precision)
        saver = _Saver(review, out)
        if not has_classifier:
            saver.save()
        with keeping_up(review, saver.save) as changed:
            reader.notify = changed
            changed()
            yield Views(review, root, len(paths), changed)


class _Saver:
    def __init__(self, review: Review, out: Path) -> None:
        self._review, self._out, self._backbone_file = review, out, review.learner.base.backbone_file
        self._saved: Learnt | None = None

    def save(self) -> None:
        """While the heap is being read, only new answers are worth a save."""
        learnt, saved = self._review.learnt, self._saved
        if saved and saved.is_whole == learnt.is_whole and saved.standing.teaches_the_same(learnt.standing):
            return
        remove(staging := self._out / STAGING)
        storage.save(replace(learnt.classifier, backbone_file=self._backbone_file), staging)
        write_json(staging / LEARNT, {"format_version": format_versions.REVIEW, "version": learnt.standing.version})
        swap(self._out, staging, _REVIEW)
        self._saved, self._backbone_file = learnt, storage.backbone_file(self._out)
