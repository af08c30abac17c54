"""Intervals for T1 and H, and for their differences between models, by drawing the test classes again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfzsl.evaluation.metrics import harmonic_mean

DRAWS = 2000
ClassAccuracies = dict[str, list[float]]


class Interval(NamedTuple):
    """The central 95% of the draws."""

    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def redrawn(runs: Sequence[ClassAccuracies]) -> dict[str, np.ndarray]:
    """Returns `[DRAWS]` values of a model's mean `t1` and `h`, from the `class_accuracies` of one run for each seed.

    Each draw takes seeds, unseen classes and seen classes with replacement. Models that ran on the same data and
    seeds get the same draws, so the difference of their values is a paired bootstrap.
    """
    random = np.random.default_rng(0)

    def shares(count: int) -> np.ndarray:
        return random.multinomial(count, np.full(count, 1 / count), DRAWS) / count

    t1, u, s = (np.array([run[name] for run in runs]) for name in ("t1", "u", "s"))
    seeds, unseen = shares(len(runs)), shares(t1.shape[1])
    by_seed = {"t1": unseen @ t1.T} | ({"h": harmonic_mean(unseen @ u.T, shares(s.shape[1]) @ s.T)} if s.size else {})
    return {name: np.sum(values * seeds, axis=1) for name, values in by_seed.items()}


def interval(draws: np.ndarray) -> Interval:
    return Interval(*np.percentile(draws, [2.5, 97.5]).round(9).tolist())
