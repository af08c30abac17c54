"""Sets the score that each class must reach as the top one. An input that reaches none is unknown."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import stdtrit

from tfzsl.learning.constants import PRIOR_PHOTOS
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
        self,
        rate: float,
        strengths: Strengths,
        floor: float,
        seen: np.ndarray,
        counts: np.ndarray,
        is_described: np.ndarray,
    ) -> np.ndarray:
        """Returns each class's threshold, on the scale of its score less the descriptions' penalty."""
        thresholds, alike = (
            np.full(len(seen), -np.inf),
            np.stack([_origins(seen, counts), counts, kinds_of(seen, is_described)]),
        )
        for origin, count, kind in np.unique(alike, axis=1).T.tolist():
            classes = np.flatnonzero(((origin, count, kind) == alike.T).all(axis=1))
            # Classes that seldom won borrow from those that have photos, and failing those from all.
            for among in (
                self.origins == origin,
                (self.origins > BY_DESCRIPTION) & (origin > BY_DESCRIPTION),
                self.origins >= 0,
            ):
                if (wins := self.take(among & (self.weights > 0))).suffice:
                    kept, match, offset = strengths.weights(np.array(count), floor, np.array(kind))
                    # Fewer photos give lower cosines.
                    now, then = (trust(each, strengths.likeness) for each in (np.array(count), wins.counts))
                    cosines = wins.cosines * np.sqrt(now / then.clip(1e-6))
                    photos = strengths.temperature * (match * cosines + offset)
                    thresholds[classes] = wins._quantiles(
                        wins.baseline + kept * wins.above * is_described.any() + photos, rate, classes
                    )
                    break
        return thresholds

    def _quantiles(self, scores: np.ndarray, rate: float, classes: np.ndarray) -> np.ndarray:
        """A class that wins with lower or more varied scores than its like gets a lower threshold. Each sample is
        judged by the others of its class.
        """
        centre, size = np.average(scores, weights=self.weights), max(classes.max(), self.classes.max()) + 2
        apart = scores - centre
        powers = (self.classes >= 0) * apart ** np.arange(3)[:, None]
        totals = np.array([np.bincount(self.classes % size, each, size) for each in powers])
        variance = np.mean(apart**2) - np.sum(totals[1] ** 2 / (totals[0] + 1)) / len(apart) + 1e-12

        def shift_and_spread(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
            mean = total / count.clip(1)
            own = (squares - total * mean + PRIOR_PHOTOS * variance) / ((count - 1).clip(0) + PRIOR_PHOTOS)
            # A mean counts as far as it stands out from its own noise.
            return mean * count * mean**2 / (count * mean**2 + variance), np.sqrt(np.maximum(own, variance))

        shift, spread = shift_and_spread(*totals[:, self.classes] - powers)
        found = _lower_quantile((apart - shift) / spread, self.weights, rate)
        shift, spread = shift_and_spread(*totals[:, classes])
        # A class whose samples are unusually alike may owe that to one sitting, so its threshold rises by only half.
        return np.asarray(centre + np.minimum(shift, shift / 2) + spread * found)


def _lower_quantile(values: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """Returns a value that about `rate` of fresh ones fall under. Few values miss the tail, so Student's t has a say."""
    count = weights.sum() ** 2 / np.sum(weights**2)
    found = np.quantile(values, max(rate - 0.5 / count, 0), weights=weights, method="inverted_cdf")
    deviation = np.sqrt(np.cov(values, aweights=weights) * (1 + 1 / count))
    modelled = np.average(values, weights=weights) + stdtrit(count - 1, rate) * deviation
    return float(found if rate * count >= 5 else min(found, modelled))
