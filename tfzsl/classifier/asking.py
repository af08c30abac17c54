"""Chooses the samples whose labels would teach a classifier most."""

from dataclasses import dataclass

import numpy as np

# Added to a sample's margin for each less sure sample of its best class.
_TURN = 0.2


@dataclass(frozen=True, eq=False)
class Guesses:
    """Each sample's best classes and their probabilities, best first, and whether no class fits it."""

    classes: np.ndarray
    probabilities: np.ndarray
    is_unknown: np.ndarray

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
