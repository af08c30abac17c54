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


# A model has already learnt from a trained class's photos, and a class without a description has nothing else.
DESCRIBED, TRAINED, UNDESCRIBED = range(3)


def kinds_of(seen: np.ndarray, is_described: np.ndarray) -> np.ndarray:
    return np.where(is_described, np.where(seen, TRAINED, DESCRIBED), UNDESCRIBED).astype(np.int8)


class Strengths(NamedTuple):
    """With `t` for the trust in a class's mean, and `own` for what `cosine * reach` is for its own photos, its logit is

        (1 - fade * t) * description / temperature + match * (cosine * reach - own * bar)

    Attributes:
        fade, match, bar: One for each kind of class.
        offset: A class that has no description takes the best one's logit, less this.
        likeness: The cosine between two photos of one class.
    """

    temperature: float
    fade: np.ndarray = np.full(3, constants.FADE)
    match: np.ndarray = np.full(3, constants.MATCH)
    bar: np.ndarray = np.full(3, constants.BAR)
    offset: float = 0.0
    likeness: float = constants.LIKENESS

    def weights(self, counts: np.ndarray, floor: np.ndarray | float, kinds: np.ndarray) -> tuple:
        """Returns the share of each description that is kept, the weight of each cosine, and each offset."""
        fade, match, bar = np.array([self.fade, self.match, self.bar], np.float32)[:, kinds]
        trusted, offsets = trust(counts, self.likeness), np.float32(self.offset) * (kinds == UNDESCRIBED)
        return (
            1 - fade * trusted,
            match * reach(trusted),
            -match * self.own(trusted) * (floor + (1 - floor) * bar) - offsets,
        )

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
    kinds: np.ndarray
    floor: np.ndarray
    baseline: np.ndarray
    distances: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, samples: Described, photos: ClassMeans | None, kinds: np.ndarray, labels: np.ndarray | None = None
    ) -> Self:
        above, count = samples.above, len(samples.above)
        if (is_described := kinds != UNDESCRIBED).any():
            above = np.where(is_described, above, above[:, is_described].max(axis=1, keepdims=True))
        cosines, counts, floor = np.zeros_like(above), np.zeros(len(kinds), np.float32), 0.0
        far, labels = np.zeros(count), np.zeros(count, int) if labels is None else labels
        if photos:
            space, points, counts = photos.space, photos.space(samples.points), photos.counts.astype(np.float32)
            cosines, floor, far = points @ space(photos.means).T, space.centre.floor, space.distances(points)
        counts, kinds = (np.broadcast_to(each, above.shape) for each in (counts, kinds))
        floors = np.full((count, 1), floor, np.float32)
        return cls(above, cosines, counts, kinds, floors, samples.baseline, far, labels, np.ones(count))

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
        kept, match, offsets = strengths.weights(self.counts, self.floor, self.kinds)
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
    """Returns the likeliest multiple of some logits, under a prior around `start` whose heavy tails allow for none."""
    from scipy.optimize import minimize_scalar  # Late, so that answering does not wait for it.

    if not weights.any():
        return start
    some = subsample(labels, max(_SCORES_IN_FIT // logits.shape[1], 1))
    logits, labels, weights = logits[some].astype(float), labels[some], weights[some]

    def loss(step: float) -> float:
        chances = log_softmax(start * np.exp(step) * logits, axis=1)[np.arange(len(labels)), labels]
        return float(1.5 * np.log1p(step**2 / 2) - weights @ chances)

    return float(start * np.exp(minimize_scalar(loss, bounds=(-6, 6), options={"xatol": 1e-3}).x))


def fitted(start: Strengths, trial: Trial) -> Strengths:
    """Returns the likeliest strengths for its temperature and likeness, under normal priors around `start`."""
    from scipy.optimize import minimize

    trial = trial.take(np.flatnonzero(trial.weights))
    if not len(trial):
        return start
    trial = trial.take(subsample(trial.labels, max(_SCORES_IN_FIT // trial.above.shape[1], 1)))
    origin = np.concatenate([start.fade, np.log(start.match), start.bar, [start.offset]])
    deviations = np.append(
        np.repeat([constants.SHARE_DEVIATION, constants.MATCH_DEVIATION, constants.SHARE_DEVIATION], 3), 1
    )
    trusted, described = trust(trial.counts, start.likeness), trial.above / np.float32(start.temperature)
    own, is_kind = start.own(trusted), trial.kinds == np.arange(3)[:, None, None]
    plain = trusted * described, trial.cosines * reach(trusted) - trial.floor * own, (1 - trial.floor) * own
    parts = np.concatenate([*(each * is_kind for each in plain), is_kind[UNDESCRIBED:]])

    def at(steps: np.ndarray) -> Strengths:
        fade, match, bar, (offset,) = np.split(origin + deviations * steps, [3, 6, 9])
        return start._replace(fade=fade, match=np.exp(match), bar=bar, offset=float(offset))

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        _, fade, match, bar, offset, _ = at(steps)
        factors = np.concatenate([-fade, match, -match * bar, [-offset]], dtype=np.float32)
        errors = np.exp(chances := log_softmax(described + np.tensordot(factors, parts, 1), axis=1))
        errors[trial.own] -= 1
        slopes = np.split(np.tensordot(parts, errors * trial.weights[:, None].astype(np.float32), 2), [3, 6, 9])
        gradient = np.concatenate([-slopes[0], match * (slopes[1] - bar * slopes[2]), -match * slopes[2], -slopes[3]])
        return steps @ steps / 2 - trial.weights @ chances[trial.own], steps + deviations * gradient

    # A class's own photos must not count against it, so the bar stays under 1.
    limits = np.repeat([(0, 1), (-8, 8), (-np.inf, 1), (-np.inf, np.inf)], [3, 3, 3, 1], axis=0)
    bounds = (limits - origin[:, None]) / deviations[:, None]
    return at(minimize(loss_and_gradient, np.zeros(10), jac=True, bounds=bounds, options={"ftol": 1e-6}).x)
