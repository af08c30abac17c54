"""Chooses the samples whose labels would teach a classifier most."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from tfzsl.classifier.state import ClassifierState
from tfzsl.classifier.unlabelled import best_classes
from tfzsl.data.rows import Rows

_KEPT_CLASSES = 5
# Added to a sample's margin for each less sure sample of its best class.
_TURN = 0.2


@dataclass(frozen=True, eq=False)
class Guesses:
    """Each sample's best classes and their probabilities, best first, and whether no class fits it."""

    classes: np.ndarray
    probabilities: np.ndarray
    is_unknown: np.ndarray

    @classmethod
    def of(cls, state: ClassifierState, rows: Rows) -> Self:
        classes, logits, is_known = best_classes(state, rows, np.ones(len(state.classes), bool))
        order = np.argsort(-logits, axis=1, kind="stable")[:, :_KEPT_CLASSES]
        classes, chances = (np.take_along_axis(each, order, 1) for each in (classes, softmax(logits, axis=1)))
        return cls(classes, chances, ~is_known)

    def most_telling(self, candidates: np.ndarray, count: int) -> list[int]:
        """Returns the candidates whose two best classes are closest, taking each best class in turn.

        An answer settles others of its class, so one of each teaches more than several of one. Samples of no listed
        class come last, since they are unsure too and would take every question.
        """
        two = np.pad(self.probabilities[candidates], ((0, 0), (0, 1)))[:, :2]
        candidates = candidates[np.argsort(two[:, 0] - two[:, 1], kind="stable")]
        margins, turns, best = np.sort(two[:, 0] - two[:, 1]), np.empty(len(candidates)), self.classes[candidates, 0]
        by_class = np.argsort(best, kind="stable")
        turns[by_class] = np.arange(len(best)) - np.searchsorted(best[by_class], best[by_class])
        order = np.lexsort((margins + _TURN * turns, self.is_unknown[candidates]))
        return list(candidates[order[:count]].tolist())


def to_label(state: ClassifierState, rows: Rows, digests: np.ndarray, count: int) -> list[int]:
    """A sample that is given twice is chosen once, and one that the classifier has a label of is not chosen."""
    return Guesses.of(state, rows).most_telling(state.without_label(digests), count)
