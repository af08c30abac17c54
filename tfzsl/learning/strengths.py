"""The rule that weighs a class's description against its photos, and its fit to held-out photos."""

import math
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

        (1 - fade * t) * description / temperature + match * (cosine * reach - own * bar)

    where `own` is what `cosine * reach` is for the class's own photos.

    Attributes:
        match_alone, offset_alone: A class that has no description takes the best one's logit less this offset.
        likeness: The cosine between two photos of one class.
    """

    temperature: float
    fade: float = constants.FADE
    match: float = constants.MATCH
    bar: float = constants.BAR
    match_alone: float = constants.MATCH
    offset_alone: float = 0.0
    likeness: float = constants.LIKENESS

    def weights(self, counts: np.ndarray, floor: np.ndarray | float, is_described: np.ndarray) -> tuple:
        """Returns the share of each description that is kept, the weight of each cosine, and each offset."""
        trusted, match = trust(counts, self.likeness), np.where(is_described, self.match, self.match_alone).astype("f")
        bar = match * self.own(trusted) * (floor + (1 - floor) * self.bar)
        return 1 - self.fade * trusted, match * reach(trusted), -bar - np.float32(self.offset_alone) * ~is_described

    def own(self, trusted: np.ndarray) -> np.ndarray:
        return trusted * np.float32(np.sqrt(self.likeness / constants.LIKENESS))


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
    counts: np.ndarray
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
        cosines, counts, floor = np.zeros_like(above), np.zeros(len(is_described), np.float32), 0.0
        far, labels = np.zeros(count), np.zeros(count, int) if labels is None else labels
        if photos:
            space, points, counts = photos.space, photos.space(samples.points), photos.counts.astype(np.float32)
            cosines, floor, far = points @ space(photos.means).T, space.centre.floor, space.distances(points)
        counts, is_described = (np.broadcast_to(each, above.shape) for each in (counts, is_described))
        floors = np.full((count, 1), floor, np.float32)
        return cls(above, cosines, counts, is_described, floors, samples.baseline, far, labels, np.ones(count))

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
        counts = self.counts.copy()
        counts[self.own] = 0
        return replace(self, counts=counts)

    def logits(self, strengths: Strengths) -> np.ndarray:
        kept, match, offsets = strengths.weights(self.counts, self.floor, self.is_described)
        return np.asarray(kept * self.above / strengths.temperature + match * self.cosines + offsets, np.float32)


def with_likeness(start: Strengths, trial: Trial, earlier: float) -> Strengths:
    """Measures it by held-out photos' cosines with their class's mean. The `start` counts for `earlier` photos."""
    counts, cosines = (each[trial.own][trial.counts[trial.own] > 0] for each in (trial.counts, trial.cosines))
    if not len(counts):
        return start
    tried = np.linspace(0.02, 0.999, 200)
    expected = np.sqrt(tried[:, None] * trust(counts[None], tried[:, None])).mean(axis=1)
    found = np.interp(cosines.mean(), expected, tried)
    return start._replace(likeness=float(np.average([found, start.likeness], weights=[len(counts), earlier])))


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
    """Returns the likeliest strengths for its temperature and likeness, under normal priors around `start`."""
    from scipy.optimize import minimize

    trial = trial.take(np.flatnonzero(trial.weights))
    if not len(trial):
        return start
    trial = trial.take(subsample(trial.labels, max(_SCORES_IN_FIT // trial.above.shape[1], 1)))
    share, ratio = constants.SHARE_DEVIATION, constants.MATCH_DEVIATION
    origin = np.array([start.fade, np.log(start.match), start.bar, np.log(start.match_alone), start.offset_alone])
    deviations, trusted = np.array([share, ratio, share, ratio, 1.0]), trust(trial.counts, start.likeness)
    described, own = trial.above / np.float32(start.temperature), start.own(trusted)
    matches, bars = trial.cosines * reach(trusted) - trial.floor * own, (1 - trial.floor) * own
    by_kind = [each * kind for kind in (trial.is_described, ~trial.is_described) for each in (matches, bars)]
    parts = np.stack([trusted * described, *by_kind, ~trial.is_described])

    def at(steps: np.ndarray) -> Strengths:
        fade, match, bar, alone, offset = (origin + deviations * steps).tolist()
        return Strengths(start.temperature, fade, math.exp(match), bar, math.exp(alone), offset, start.likeness)

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        _, fade, match, bar, alone, offset, _ = at(steps)
        factors = np.array([-fade, match, -match * bar, alone, -alone * bar, -offset])
        errors = np.exp(chances := log_softmax(described + np.tensordot(factors.astype("f"), parts, 1), axis=1))
        errors[trial.own] -= 1
        slopes = np.tensordot(parts, errors * trial.weights[:, None].astype("f"), 2)
        terms, by_bar = factors * slopes, -match * slopes[2] - alone * slopes[4]
        gradient = np.array([-slopes[0], terms[1] + terms[2], by_bar, terms[3] + terms[4], -slopes[5]])
        return steps @ steps / 2 - trial.weights @ chances[trial.own], steps + deviations * gradient

    limits = np.array([(0, 1), (-8, 8), (-np.inf, 1), (-8, 8), (-np.inf, np.inf)])
    bounds = (limits - origin[:, None]) / deviations[:, None]
    return at(minimize(loss_and_gradient, np.zeros(5), jac=True, bounds=bounds, options={"ftol": 1e-7}).x)
