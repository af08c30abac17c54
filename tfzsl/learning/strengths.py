"""The rule that weighs a class's description against its photos, and its fit to held-out photos."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from tfzsl.data.rows import subsample
from tfzsl.learning import constants
from tfzsl.learning.space import ClassMeans, reach, trust

_SCORES_IN_FIT = 2_000_000


class Described(NamedTuple):
    """Some samples, as the learner takes them.

    Attributes:
        points: `[samples, width]`, the features after their fixed scaling.
        above: `[samples, classes]`, each description's score above the baseline, less any penalty.
        baseline: `[samples, 1]`, the score of the average description.
    """

    points: np.ndarray
    above: np.ndarray
    baseline: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(each[places] for each in self))


class Strengths(NamedTuple):
    """With `t` for the trust in a class's mean, its logit is

        (1 - fade * t) * description / temperature + match * (cosine * reach - level * t * bar)

    Attributes:
        level: What `cosine * reach / t` is for a class's own photos.
        undescribed: A class that has no description takes the best one's score, less this many logits.
    """

    temperature: float
    fade: float = constants.FADE
    match: float = constants.MATCH
    bar: float = constants.BAR
    undescribed: float = 0.0
    level: float = 1.0

    def weights(self, trusted: np.ndarray, floor: np.ndarray | float, is_described: np.ndarray) -> tuple:
        """Returns the share of each description that is kept, the weight of each cosine, and each offset."""
        bar = self.match * self.level * trusted * (floor + (1 - floor) * self.bar)
        return 1 - self.fade * trusted, self.match * reach(trusted), -bar - self.undescribed * ~is_described


@dataclass(frozen=True, eq=False)
class Trial:
    """Samples that choose among classes. The first four arrays are `[samples, classes]`, since folds differ.

    Attributes:
        floor, baseline: `[samples, 1]`.
        distances: From the centre of the labelled photos.
        weights: How many samples each one counts for.
    """

    above: np.ndarray
    cosines: np.ndarray
    trusted: np.ndarray
    is_described: np.ndarray
    floor: np.ndarray
    baseline: np.ndarray
    distances: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, samples: Described, photos: ClassMeans | None, is_described: np.ndarray, labels: np.ndarray | None = None
    ) -> Self:
        above, count = samples.above, len(samples.above)
        if is_described.any():
            above = np.where(is_described, above, above[:, is_described].max(axis=1, keepdims=True))
        cosines, trusted, floor = np.zeros_like(above), np.zeros(len(is_described), np.float32), 0.0
        far, labels = np.zeros(count), np.zeros(count, int) if labels is None else labels
        if photos:
            space, points, trusted = photos.space, photos.space(samples.points), trust(photos.counts)
            cosines, floor, far = points @ space(photos.means).T, space.centre.floor, space.distances(points)
        trusted, is_described = (np.broadcast_to(each, above.shape) for each in (trusted, is_described))
        floors = np.full((count, 1), floor, np.float32)
        return cls(above, cosines, trusted, is_described, floors, samples.baseline, far, labels, np.ones(count))

    @classmethod
    def joined(cls, trials: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(trial, each.name) for trial in trials]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[places] for each in fields(self)))

    @cached_property
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """Indexes each sample's own class."""
        return np.arange(len(self)), self.labels

    def without_own_photos(self) -> Self:
        """Returns the trial as if each sample's class had no photos."""
        trusted = self.trusted.copy()
        trusted[self.own] = 0
        return replace(self, trusted=trusted)

    def logits(self, strengths: Strengths) -> np.ndarray:
        kept, match, offsets = strengths.weights(self.trusted, self.floor, self.is_described)
        return np.asarray(kept * self.above / strengths.temperature + match * self.cosines + offsets, np.float32)


def with_level(start: Strengths, trial: Trial, earlier: float) -> Strengths:
    """Measures how near held-out photos are to their class's mean. The `start` counts for `earlier` photos."""
    trusted = trial.trusted[trial.own]
    levels = (trial.cosines[trial.own] * reach(trusted))[trusted > 0] / trusted[trusted > 0]
    return start._replace(level=float(max((levels.sum() + earlier * start.level) / (len(levels) + earlier), 0)))


def sharpness(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, start: float = 1.0) -> float:
    """Returns the likeliest multiple of some logits, under a log-normal prior around `start`."""
    from scipy.optimize import minimize_scalar  # Late, so that answering does not wait for it.

    if not weights.any():
        return start
    some = subsample(labels, max(_SCORES_IN_FIT // logits.shape[1], 1))
    logits, labels, weights = logits[some].astype(float), labels[some], weights[some]

    def loss(step: float) -> float:
        chances = log_softmax(start * np.exp(step) * logits, axis=1)[np.arange(len(labels)), labels]
        return float(step**2 / 2 - weights @ chances)

    return float(start * np.exp(minimize_scalar(loss, bounds=(-6, 6), options={"xatol": 1e-3}).x))


def fitted(start: Strengths, trial: Trial) -> Strengths:
    """Returns the likeliest `fade`, `match`, `bar` and `undescribed`, under normal priors around `start`."""
    from scipy.optimize import minimize

    trial = trial.take(np.flatnonzero(trial.weights))
    if not len(trial):
        return start
    trial = trial.take(subsample(trial.labels, max(_SCORES_IN_FIT // trial.above.shape[1], 1)))
    share = constants.SHARE_DEVIATION
    origin = np.array([start.fade, np.log(start.match), start.bar, start.undescribed])
    deviations = np.array([share, constants.MATCH_DEVIATION, share, 1.0])
    described, own_match = trial.above / np.float32(start.temperature), start.level * trial.trusted
    matches = trial.cosines * reach(trial.trusted) - trial.floor * own_match
    parts = np.stack([trial.trusted * described, matches, (1 - trial.floor) * own_match, ~trial.is_described])

    def at(steps: np.ndarray) -> Strengths:
        fade, log_match, bar, undescribed = (origin + deviations * steps).tolist()
        return start._replace(fade=fade, match=float(np.exp(log_match)), bar=bar, undescribed=undescribed)

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        _, fade, match, bar, undescribed, _ = at(steps)
        logits = described + np.tensordot(np.float32([-fade, match, -match * bar, -undescribed]), parts, 1)
        errors = np.exp(chances := log_softmax(logits, axis=1))
        errors[trial.own] -= 1
        slopes = np.tensordot(parts, errors * trial.weights[:, None].astype(np.float32), 2)
        gradient = np.array([-slopes[0], match * (slopes[1] - bar * slopes[2]), -match * slopes[2], -slopes[3]])
        return steps @ steps / 2 - trial.weights @ chances[trial.own], steps + deviations * gradient

    bounds = [(-start.fade / share, (1 - start.fade) / share), (-12, 12), (None, None), (None, None)]
    return at(minimize(loss_and_gradient, np.zeros(4), jac=True, bounds=bounds, options={"ftol": 1e-7}).x)
