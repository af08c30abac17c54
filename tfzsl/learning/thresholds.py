"""Sets the score that each class must reach as the top one. An input whose top class falls short is unknown."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import stdtrit

from tfzsl.learning.constants import CAUTION, PRIOR_PHOTOS
from tfzsl.learning.space import trust
from tfzsl.learning.strengths import Strengths, Trial, kinds_of

# Classes win with different scores, by what they are known from.
BY_DESCRIPTION, BY_TRAINING, BY_EXAMPLES = range(3)
_FEWEST = 3


def _origins(seen: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.where(seen, BY_TRAINING, np.where(counts > 0, BY_EXAMPLES, BY_DESCRIPTION))


@dataclass(frozen=True, eq=False)
class Wins:
    """The parts of the top score of held-out samples. Any later rule, and any number of photos, can score them again.

    Attributes:
        above, baseline: As in `Described`.
        cosines, counts: As in `Trial`.
        distances: As in `Trial`, or 0 if the top class had no photos.
        classes: The top class, or -1 where it only stood in for one of its like.
        weights: How many samples each one counts for.
    """

    above: np.ndarray
    baseline: np.ndarray
    cosines: np.ndarray
    counts: np.ndarray
    distances: np.ndarray
    origins: np.ndarray
    classes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, trial: Trial, logits: np.ndarray, seen: np.ndarray) -> Self:
        top = np.arange(len(trial)), (classes := logits.argmax(axis=1))
        above, cosines, counts = trial.above[top], trial.cosines[top], trial.counts[top]
        far, origins = trial.distances * (counts > 0), _origins(seen[classes], counts)
        return cls(above, trial.baseline[:, 0], cosines * (counts > 0), counts, far, origins, classes, trial.weights)

    @classmethod
    def described(cls, scores: np.ndarray, weights: np.ndarray) -> Self:
        """For scores of which nothing more is known."""
        zeros = np.zeros(len(scores))
        return cls(
            zeros, scores, zeros, zeros, zeros, np.full(len(scores), BY_DESCRIPTION), np.full(len(scores), -1), weights
        )

    @classmethod
    def none(cls) -> Self:
        return cls.described(np.empty(0), np.empty(0))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(np.append(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @property
    def suffice(self) -> bool:
        return bool(np.count_nonzero(self.weights) >= _FEWEST)

    def farthest(self, rate: float) -> float:
        """Returns the distance that about `rate` of fresh photos pass, if their top class has photos."""
        wins = self.take((self.distances > 0) & (self.weights > 0))
        return -_lower_quantile(-wins.distances, wins.weights, rate) if wins.suffice else np.inf

    def thresholds(
        self, rate: float, strengths: Strengths, floor: float, classes: tuple[np.ndarray, ...], of_photos: bool
    ) -> np.ndarray:
        """Returns each class's threshold, on the scale of its score less the descriptions' penalty.

        `classes` has whether each is seen, its number of photos, and whether it is described.
        """
        seen, counts, is_described = classes
        alike = np.stack([_origins(seen, counts), counts, kinds_of(seen, is_described)], axis=1)
        thresholds, has_photos = np.full(len(seen), -np.inf), self.origins > BY_DESCRIPTION
        for origin, count, kind in np.unique(alike, axis=0):
            # Classes that seldom won borrow from those that have photos, and failing those from all.
            pools = self.origins == origin, has_photos & (origin > BY_DESCRIPTION), True
            if wins := next(
                (each for each in (self.take(pool & (self.weights > 0)) for pool in pools) if each.suffice), None
            ):
                kept, match, offset = strengths.weights(count, floor, kind)
                now, then = (trust(each, strengths.likeness) for each in (count, wins.counts))
                photos = match * wins.cosines * np.sqrt(now / then.clip(1e-6)) + offset
                scores = wins.baseline + kept * wins.above * is_described.any() + strengths.temperature * photos
                chosen = np.flatnonzero((alike == (origin, count, kind)).all(axis=1))
                thresholds[chosen] = wins._quantiles(scores, rate, chosen, of_photos)
        return thresholds

    def _quantiles(self, scores: np.ndarray, rate: float, classes: np.ndarray, of_photos: bool) -> np.ndarray:
        """Each class gets its own mean and spread, and all share the shape of the tail.

        Labelled photos often come from few sittings, so fresh ones match less well and vary more.
        """
        centre, size = np.average(scores, weights=self.weights), max(classes.max(), self.classes.max()) + 2
        apart = scores - centre
        powers = (self.classes >= 0) * apart ** np.arange(3)[:, None]
        totals = np.array([np.bincount(self.classes % size, each, size) for each in powers])
        variance = np.mean(apart**2) - np.sum(totals[1] ** 2 / (totals[0] + 1)) / len(apart) + 1e-12

        between = max(np.mean(apart**2) - variance, 0)

        def shift_and_spread(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
            mean = total / count.clip(1)
            own = (squares - total * mean + PRIOR_PHOTOS * variance) / ((count - 1).clip(0) + PRIOR_PHOTOS)
            # A mean counts as far as it stands out from its own noise, and what is unknown of it widens the spread.
            shift, doubt = (
                mean * count * mean**2 / (count * mean**2 + variance),
                between / (1 + count * between / variance),
            )
            return shift, np.sqrt(own.clip(variance * of_photos) + doubt)

        shift, spread = shift_and_spread(*totals[:, self.classes] - powers)  # Each sample is judged by the others.
        share = CAUTION if of_photos else 1
        found = _lower_quantile((apart - shift) / spread, self.weights, share * rate)
        shift, spread = shift_and_spread(*totals[:, classes])
        return np.asarray(centre + np.minimum(shift, share * shift) + spread * found)


def _lower_quantile(values: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """Returns a value that about `rate` of fresh ones fall under. Few values miss the tail, so Student's t helps."""
    count = weights.sum() ** 2 / np.sum(weights**2)
    found = np.quantile(values, max(rate - 0.5 / count, 0), weights=weights, method="inverted_cdf")
    deviation = np.sqrt(np.cov(values, aweights=weights) * (1 + 1 / count))
    modelled = np.average(values, weights=weights) + stdtrit(count - 1, rate) * deviation
    return float(found if rate * count >= 5 else min(found, modelled))
