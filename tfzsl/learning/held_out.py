"""What held-out photos say: the accuracy, the labels that look wrong, and which probabilities may be called sure."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, log_softmax

from tfzsl.learning.constants import SURE_CONFIDENCE, SURE_PRECISION, SUSPECT_ODDS

KEPT_CLASSES = 5
_SURE_CANDIDATES = (0.8, 0.9, 0.95, 0.99)


class Suspect(NamedTuple):
    """A labelled photo's place, its class, the best class without that label, and its doubt."""

    place: int
    label: int
    suggested: int
    doubt: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled photos, each judged by a classifier that lacked its label.

    Attributes:
        classes, probabilities: `[photos, 5]`, best first.
        doubts, leads: The logarithm of how much likelier than the label a guess is, and the best class.
        is_fair: Whether the photo counts for the accuracy: its class had other photos, and no model trained on it.
    """

    digests: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray
    doubts: np.ndarray
    leads: np.ndarray
    is_fair: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray, digests: np.ndarray, is_fair: np.ndarray) -> Self:
        chances = log_softmax(logits, axis=1)
        classes = np.argsort(-chances, axis=1, kind="stable")[:, :KEPT_CLASSES]
        own, best = chances[np.arange(len(labels)), labels], np.take_along_axis(chances, classes, axis=1)
        return cls(digests, labels, classes, np.exp(best), -np.log(logits.shape[1]) - own, best[:, 0] - own, is_fair)

    @property
    def is_right(self) -> np.ndarray:
        return np.asarray(self.classes[:, 0] == self.labels)

    def suspects(self) -> list[Suspect]:
        """Returns the labels that are far less likely than both a guess and the best class, most doubtful first."""
        doubted = np.flatnonzero((self.doubts > np.log(SUSPECT_ODDS) / 2) & (self.leads > np.log(SUSPECT_ODDS)))
        order = doubted[np.argsort(-self.doubts[doubted], kind="stable")].tolist()
        return [Suspect(at, int(self.labels[at]), int(self.classes[at, 0]), float(self.doubts[at])) for at in order]


@dataclass(frozen=True, eq=False)
class Checks:
    """The top probability of held-out photos, whether each was right, and how many photos each counts for."""

    confidence: np.ndarray
    is_right: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        return cls(np.exp(log_softmax(logits, axis=1).max(axis=1)), logits.argmax(axis=1) == labels, weights)

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, bool), np.empty(0))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(np.append(getattr(self, each.name), getattr(other, each.name)) for each in fields(self)))

    def sure_above(self) -> float | None:
        """Returns the least probability above which the photos were shown to be right often enough, if any is."""
        for least in _SURE_CANDIDATES:
            right, wrong = (
                self.weights @ (each & (self.confidence >= least)) for each in (self.is_right, ~self.is_right)
            )
            if right and betaincinv(right, wrong + 1, 1 - SURE_CONFIDENCE) >= SURE_PRECISION:
                return least
        return None
