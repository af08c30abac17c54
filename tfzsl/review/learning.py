"""Learns from a review's answers and its heap, one step at a time, and keeps what the page needs of the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.classifier import Classifier
from tfzsl.review.answers.log import Entry
from tfzsl.review.answers.standing import Standing, renamed, renaming
from tfzsl.review.checks import FOLDS, Blind, folds, judged
from tfzsl.review.heap import Heap
from tfzsl.review.teaching import KeptFeatures, with_answers, with_names


@dataclass(frozen=True, eq=False)
class Learnt:
    """What a classifier made of a heap. Photos go by their places in it.

    Attributes:
        standing: What it was taught.
        is_whole: Whether all of the heap had been read.
        blind: As `guesses`, but an answered photo has the latest guess that was made without its label.
        stale: The folds whose `blind` guesses are older than this classifier, oldest first.
    """

    classifier: Classifier
    standing: Standing
    heap: Heap
    is_whole: bool
    guesses: Guesses
    blind: Blind
    stale: tuple[int, ...]

    def best(self, photo: int) -> str | None:
        return None if self.guesses.is_unknown[photo] else self.classifier.classes.names[self.guesses.classes[photo, 0]]

    @cached_property
    def queue(self) -> list[int]:
        """All photos, those whose labels would teach most first, as if the checks had no labels yet."""
        standing, blind = self.standing, self.blind
        passed = {key for key, each in standing.given.items() if each} | (
            standing.asked & (standing.answered | standing.skipped)
        )
        photos = [photo for photo, key in enumerate(self.heap.keys) if key not in passed and blind.names[photo]]
        classes = np.unique(blind.names.astype(str), return_inverse=True)[1][:, None]
        return Guesses(classes, blind.probabilities, blind.is_unknown).most_telling(np.array(photos, int), len(photos))

    @cached_property
    def suspects(self) -> list[tuple[int, str, str]]:
        """Each doubted photo of the heap, with its label and the suggested class, most doubtful first."""
        held_out, names, places = self.classifier.held_out, self.classifier.classes.names, self.heap.places
        found = [(f"{held_out.digests[each.place]:016x}", each) for each in held_out.suspects()] if held_out else []
        return [(places[key], names[each.label], names[each.suggested]) for key, each in found if key in places]


class Learner:
    """Always starts from the same classifier, so the result depends on the answers and not on their history.

    Args:
        had: The renaming that `base` has been through, if it is this review's own classifier.
    """

    def __init__(self, base: Classifier, kept: KeptFeatures, had: Sequence[Entry] | None = None) -> None:
        self.base, self.kept, self.is_own, self._had = base, kept, had is not None, had or ()
        self._named: tuple[object, Classifier] = (None, base)

    def learn(self, standing: Standing, heap: Heap, is_whole: bool, before: Learnt | None) -> Learnt:
        naming = standing.renames, set(standing.labels.values()).difference(self.names(standing))
        if self._named[0] != naming:
            self._named = naming, with_names(self.base, standing, self._had)
        classifier = with_answers(self._named[1], standing, self.kept).with_heap(heap.rows, heap.digests)
        guesses = classifier.guesses(heap.rows)
        blind, answered = Blind.of(classifier, guesses), np.concatenate(folds(heap, standing))
        blind = blind.replacing(answered, Blind.empty(len(answered)))
        if before and before.standing.renames == standing.renames:
            answered = answered[answered < len(before.heap)]
            blind = blind.replacing(answered, before.blind.take(answered))
        stale = tuple(dict.fromkeys([*(before.stale if before else ()), *range(FOLDS)]))
        return Learnt(classifier, standing, heap, is_whole, guesses, blind, stale)

    def names(self, standing: Standing) -> list[str]:
        """The classes that the review began with, as they are called now."""
        renames = renaming(self._had, standing.renames)
        return list(dict.fromkeys(renamed(name, renames) for name in self.base.classes.names))


def with_next_fold(learnt: Learnt) -> Learnt:
    photos = folds(learnt.heap, learnt.standing)[learnt.stale[0]]
    blind = (
        learnt.blind.replacing(photos, judged(learnt.classifier, learnt.heap, photos)) if len(photos) else learnt.blind
    )
    return replace(learnt, blind=blind, stale=learnt.stale[1:])
