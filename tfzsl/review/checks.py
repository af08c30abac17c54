"""Random checks: the fixed order in which they are drawn, and how each is judged without its own label.

Questions take the hard photos out of a heap, and the checks must go on standing for what is left. So a check is judged
like an unanswered photo, and once a question comes to it, it is left out like one.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.classifier import Classifier
from tfzsl.review.answers.standing import Standing
from tfzsl.review.answers.stored import Answers
from tfzsl.review.heap import Heap

FOLDS = 5
_SAMPLED_BYTES = 4096
# A check stops counting toward a precision once this share of the unanswered photos was picked over after it.
_MOST_PICKED = 0.1


class Blind(NamedTuple):
    """For each photo, what a classifier that lacked its label made of it.

    Attributes:
        names: The best class, or None until the photo has been judged.
        probabilities: `[photos, 2]`, of the two best classes.
    """

    names: np.ndarray
    probabilities: np.ndarray
    is_unknown: np.ndarray

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.full(count, None), np.zeros((count, 2)), np.zeros(count, bool))

    @classmethod
    def of(cls, classifier: Classifier, guesses: Guesses) -> Self:
        names = np.array(classifier.classes.names, object)[guesses.classes[:, 0]]
        return cls(names, np.pad(guesses.probabilities, ((0, 0), (0, 1)))[:, :2], guesses.is_unknown)

    def take(self, photos: np.ndarray) -> Self:
        return type(self)(*(each[photos] for each in self))

    def replacing(self, photos: np.ndarray, new: "Blind") -> Self:
        copy = type(self)(*map(np.copy, self))
        for mine, theirs in zip(copy, new, strict=True):
            mine[photos] = theirs
        return copy


class Checks(NamedTuple):
    """A random sample of a heap's unanswered photos. One that was skipped, or is of no class, is not `right`."""

    digests: np.ndarray
    probabilities: np.ndarray
    right: np.ndarray
    is_unknown: np.ndarray


def rank(path: Path) -> bytes:
    """A photo's place in the order of checks. It follows from a little of the content, so it is known at once."""
    digest = hashlib.sha256()
    with suppress(OSError), path.open("rb") as file:
        digest.update(str(size := file.seek(0, os.SEEK_END)).encode())
        for start in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
            file.seek(start)
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.digest()


def drawn(heap: Heap, standing: Standing) -> list[int]:
    """Returns the random sample of a heap that is in the order of checks: all before the first untouched photo."""
    touched = standing.answers.keys() | standing.skipped
    sample = list(takewhile(lambda photo: heap.keys[photo] in touched, range(len(heap))))
    if others := {key: entry.drawn_from for key, entry in standing.checks.items() if entry.drawn_from}:
        identity = hashlib.sha256(np.sort(heap.digests).tobytes()).hexdigest()[:16]
        sample += [heap.places[key] for key, origin in others.items() if origin == identity]
    return sorted(set(sample))


def folds(heap: Heap, standing: Standing) -> list[np.ndarray]:
    """Splits the answered photos that no question has come to. Those that came with a label are judged by that."""
    keys = (key for key in standing.answered - standing.asked if not isinstance(standing.given.get(key), str))
    photos = np.array(sorted(heap.places[key] for key in keys if key in heap.places), int)
    return [photos[heap.digests[photos] % np.uint64(FOLDS) == fold] for fold in range(FOLDS)]


def judged(classifier: Classifier, heap: Heap, photos: np.ndarray) -> Blind:
    """Learns again without what was said of these photos, and guesses their classes."""
    digests = heap.digests[photos]
    left_out = set(digests.tolist())
    if not left_out.isdisjoint(of_no_class := classifier.of_no_class):
        classifier = classifier.with_no_class({each: of_no_class[each] for each in of_no_class.keys() - left_out})
    classifier = classifier.without_examples(digests).with_heap(heap.rows, heap.digests)
    return Blind.of(classifier, classifier.guesses(heap.rows.take(photos)))


def for_precision(heap: Heap, standing: Standing) -> np.ndarray:
    """Returns the checks that stand for the photos without a label, now that others were picked from among those."""
    most_picked = _MOST_PICKED * (len(heap) - len(standing.known.keys() & heap.places.keys()))

    def stands(key: str) -> bool:
        if key in standing.asked or key in standing.picked or standing.given.get(key):
            return False
        return len(standing.picked) - standing.picked_before.get(key, 0) <= most_picked

    return np.array([photo for photo in drawn(heap, standing) if stands(heap.keys[photo])], int)


def outcomes(heap: Heap, standing: Standing, blind: Blind, photos: Sequence[int] | np.ndarray) -> Checks:
    right = [standing.labels.get(heap.keys[photo]) == blind.names[photo] for photo in photos]
    return Checks(heap.digests[photos], blind.probabilities[photos, 0], np.array(right, bool), blind.is_unknown[photos])


def random_checks(classifier: Classifier, run: Path, heap: Heap) -> Checks:
    """Returns the checks that the review in `run` made of this heap, if any."""
    standing, heap = Answers(run, classifier.classes.names).standing, heap.distinct()
    if not standing.checks:
        return outcomes(heap, standing, Blind.empty(0), np.empty(0, int))
    order = np.array(sorted(range(len(heap)), key=lambda photo: rank(heap.paths[photo])))
    heap = Heap([heap.paths[photo] for photo in order], heap.rows.take(order), heap.digests[order])
    photos, blind = for_precision(heap, standing), Blind.empty(len(heap))
    skipped = np.array([photo for photo in photos if heap.keys[photo] not in standing.answered], int)
    for some in (*folds(heap, standing), skipped):
        if np.isin(some, photos).any():
            blind = blind.replacing(some, judged(classifier, heap, some))
    return outcomes(heap, standing, blind, photos)
