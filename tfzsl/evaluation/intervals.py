"""95% intervals for T1 and H, and for their differences between models, over the test classes and the seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from tfzsl.evaluation.metrics import harmonic_mean

_UPPER = 0.975


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class _Group(NamedTuple):
    """The seen or the unseen classes: `[classes]` accuracies and test samples, and the metric's slope in their mean."""

    accuracy: np.ndarray
    samples: np.ndarray
    slope: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """One model's T1 or H on one dataset. An interval is None if it would rest on a single class."""

    by_seed: np.ndarray
    groups: tuple[_Group, ...]

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    def interval(self) -> Interval | None:
        parts = []
        for accuracy, samples, slope in self.groups:
            right = (accuracy * samples + 50) / (samples + 1)  # Half a sample each way, or 100% would have no noise.
            parts.append((slope * accuracy, slope**2 * right * (100 - right) / samples))
        found = _interval(self.by_seed, parts)
        return found and Interval(max(found.low, 0.0), min(found.high, 100.0))

    def interval_over(self, other: "Estimate") -> Interval | None:
        """Returns that of the difference from a model that had the same data and seeds."""
        parts = [
            # The two models disagreed on at least as many samples as their counts of right ones differ by.
            (slope * own - their_slope * theirs, slope * their_slope * 100 * np.abs(own - theirs) / samples)
            for (own, samples, slope), (theirs, _, their_slope) in zip(self.groups, other.groups, strict=True)
        ]
        return _interval(self.by_seed - other.by_seed, parts)


def estimates(runs: Sequence[Mapping[str, list[float]]], unseen: np.ndarray, seen: np.ndarray) -> dict[str, Estimate]:
    """Returns `t1` and, if seen classes were tested, `h`.

    Args:
        runs: The `class_accuracies` of one run for each seed.
        unseen: How many test samples each tested unseen class has.
        seen: The same for seen classes.
    """
    t1, u, s = (np.array([run[name] for run in runs]) for name in ("t1", "u", "s"))
    found = {"t1": Estimate(t1.mean(axis=1), (_Group(t1.mean(axis=0), unseen, 1.0),))}
    if s.size:
        total = max(u.mean() + s.mean(), 1e-12)
        groups = (
            _Group(u.mean(axis=0), unseen, 2 * (s.mean() / total) ** 2),
            _Group(s.mean(axis=0), seen, 2 * (u.mean() / total) ** 2),
        )
        found["h"] = Estimate(harmonic_mean(u.mean(axis=1), s.mean(axis=1)), groups)
    return found


def _interval(by_seed: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]]) -> Interval | None:
    """Each part has a value for each class, and the variance that the few test samples alone give that value."""
    if any(len(values) < 2 for values, _ in parts):
        return None
    # A few classes can agree by chance, so their spread counts only where it gives the wider interval.
    terms = [max(_student(values), (noise.mean() / len(noise), ndtri(_UPPER)), key=_squared) for values, noise in parts]
    variances, quantiles = np.array(terms + ([_student(by_seed)] if len(by_seed) > 1 else [])).T
    # Cochran and Cox's rule for a sum of variances. Satterthwaite's is too narrow with two or three seeds.
    half = variances @ quantiles / np.sqrt(max(variances.sum(), 1e-24))
    return Interval(*np.round([by_seed.mean() - half, by_seed.mean() + half], 9).tolist())


def _student(values: np.ndarray) -> tuple[float, float]:
    """Returns the variance of the values' mean, and the quantile that makes an interval of it."""
    return values.var(ddof=1) / len(values), stdtrit(len(values) - 1, _UPPER)


def _squared(term: tuple[float, float]) -> float:
    return term[0] * term[1] ** 2
