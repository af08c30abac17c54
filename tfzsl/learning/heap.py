"""Shares a heap of unlabelled photos out among the classes. docs/classifying.md gives the rule."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, softmax

from tfzsl.learning import constants
from tfzsl.learning.space import Centre, ClassSums, Space, reach, trust, unit, whitener_of


class HeapWeights(NamedTuple):
    """The classes that are `listed` are ranked anew by `kept * logit + point @ vector + offset`."""

    kept: float
    vectors: np.ndarray
    offsets: np.ndarray
    listed: np.ndarray

    def logits(self, points: np.ndarray, before: np.ndarray, own_gains: np.ndarray | float = 0.0) -> np.ndarray:
        """The best listed class gets the logit that the best had, so that the other classes compete as before."""
        after = self.kept * before + points @ self.vectors.T + self.offsets - own_gains
        old, new = (each.max(axis=1, keepdims=True, where=self.listed, initial=-1e30) for each in (before, after))
        return np.where(self.listed, after - new + old, before)


@dataclass(frozen=True, eq=False)
class HeapSums:
    """All that is kept of a heap.

    Attributes:
        sums, counts: Each class's share of the heap's points, added up.
        level: The members' match with their classes, as a share of the usual one.
        use: From 0 to 1, how much the heap counts.
        sharpness: Multiplies the new logits.
    """

    space: Space
    sums: np.ndarray
    counts: np.ndarray
    level: float
    use: float
    sharpness: float = 1.0

    @classmethod
    def of(
        cls, space: Space, points: np.ndarray, before: np.ndarray, labelled: ClassSums, most_use: float = 1.0
    ) -> tuple[Self, np.ndarray]:
        """Also returns what each member adds to its own logits. Without that, it does not vouch for itself."""
        logits, (own_sums, own_counts) = before, _anchors(space, labelled)
        use = most_use * _use(before, labelled.counts)
        for _ in range(constants.HEAP_ROUNDS if use else 1):
            shares = softmax(logits, axis=1)
            sums, counts = shares.T @ points, shares.sum(axis=0)
            products, squared = points @ (sums + own_sums).T, np.sum((sums + own_sums) ** 2, axis=1)
            cosines = (products - shares) / np.sqrt(np.maximum(squared - 2 * shares * products + shares**2, 1e-6))
            trusted = trust(np.maximum(counts + own_counts - shares, 0))
            matches = cosines.clip(-1, 1) * reach(trusted)
            # A level near zero is noise, and must not be magnified.
            level = max(float(np.sum(shares * matches) / max(np.sum(shares * trusted), 1e-6)), constants.LIKENESS / 2)
            heap = cls(space, sums, counts, level, use)
            left_out = heap.match * (matches - constants.BAR * level * trusted)
            logits = heap.kept * before + left_out
        weights = heap.weights(labelled)
        own_gains = points @ weights.vectors.T + weights.offsets - left_out
        sharpness = _honest_sharpness(before, logits) if use else 1.0
        return replace(heap, sharpness=sharpness), sharpness * own_gains

    @property
    def kept(self) -> float:
        return 1 - self.use * (1 - constants.HEAP_KEPT)

    @property
    def match(self) -> float:
        return self.use * constants.MATCH / self.level

    def weights(self, labelled: ClassSums) -> HeapWeights:
        own_sums, own_counts = _anchors(self.space, labelled)
        trusted, match = trust(counts := self.counts + own_counts), self.sharpness * self.match
        vectors = match * reach(trusted)[:, None] * unit(self.sums + own_sums)
        offsets = -match * constants.BAR * self.level * trusted
        return HeapWeights(self.sharpness * self.kept, vectors, offsets, counts.round() > 0)


def heap_space(points: np.ndarray, labelled: ClassSums) -> Space:
    """Whitens by the covariance of the heap and that within labelled classes. The more heap, the more mildly."""
    count, width = len(points) + labelled.counts.sum(), points.shape[1]
    centre = (points.sum(axis=0) + labelled.counts @ labelled.means) / count
    apart, freedom = points - centre.astype(np.float32), len(points) + labelled.freedom
    ridge = constants.RIDGE + (len(points) + width) / freedom
    whitener = whitener_of(apart.T @ apart + labelled.scatter, ridge, width)
    height = np.sqrt(np.mean((apart[:: 1 + len(apart) // width] @ whitener) ** 2) * constants.NARROW)
    return Space(Centre(centre.astype(np.float32), float(height), len(labelled.counts)), whitener)


def _anchors(space: Space, labelled: ClassSums) -> tuple[np.ndarray, np.ndarray]:
    """Returns about what the labelled photos' unit points add up to, and their counts."""
    lengths = labelled.counts / reach(trust(labelled.counts.clip(1)))
    return space(labelled.means) * lengths[:, None].astype(np.float32), labelled.counts.astype(np.float32)


def _use(logits: np.ndarray, labelled: np.ndarray) -> float:
    """A class that the heap lacks would take part of one that it has, so the classes' shares must look even."""
    shares = np.bincount(logits.argmax(axis=1), minlength=len(labelled)) + labelled
    evenness = np.exp(entr(shares / shares.sum()).sum()) / len(shares)
    return float(np.interp(evenness, (constants.UNEVEN, constants.EVEN), (0, 1)))


def _honest_sharpness(before: np.ndarray, after: np.ndarray) -> float:
    """Self-training is too sure of itself. Confidence may rise only by what the changed answers are likely to gain."""
    step = 1 + before.size // 500_000
    before, after, tried = before[::step], after[::step], np.geomspace(1 / 16, 2, 11)
    changed = np.mean(before.argmax(axis=1) != after.argmax(axis=1))
    wanted = softmax(before, axis=1).max(axis=1).mean() + constants.NET_GAIN * changed
    confidences = [softmax(np.float32(each) * after, axis=1).max(axis=1).mean() for each in tried]
    return float(np.interp(wanted, confidences, tried))
