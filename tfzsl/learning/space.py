"""What is kept of labelled photos, and the space in which a photo is compared with a class's mean."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from tfzsl.data.rows import Rows
from tfzsl.learning.constants import LIKENESS, NARROW, RIDGE, RIDGE_FOR_FEW, SPREAD
from tfzsl.models.statistics import Transform, moments

_ROUNDING = 1e-5


def trust(counts: np.ndarray, likeness: np.ndarray | float = LIKENESS) -> np.ndarray:
    """Returns, from 0 to 1, how much of the mean of so many photos is their class and not their noise."""
    return np.asarray(counts * likeness / (counts * likeness + 1 - likeness), np.float32)


def reach(trusted: np.ndarray) -> np.ndarray:
    """Returns how much a cosine with a mean counts. At the usual likeness, a class's own photos then get `trusted`."""
    return np.sqrt(trusted / LIKENESS)


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12), np.float32)


@dataclass(frozen=True, eq=False)
class ClassSums:
    """All that is kept of some samples.

    Attributes:
        counts: `[classes]`.
        means: `[classes, width]`, and zeros for a class without samples.
        scatter: `[width, width]`, the sum of each sample's outer product about its class's mean, or 0.
        freedom: The samples in `scatter`, less one for each class.
    """

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    freedom: int

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, classes: int, scaled: Transform | None = None) -> Self:
        if not len(labels):
            return cls(np.zeros(classes, int), np.zeros((classes, rows.width), "f"), np.zeros((), "f"), 0)
        measured = moments(rows, labels, classes, True, scaled)
        means, scatter = measured.means_of(slice(None)), measured.within_class_covariance * len(labels)
        freedom = len(labels) - np.count_nonzero(measured.counts)
        scatter *= np.trace(scatter) > _ROUNDING * np.trace(measured.outer)
        return cls(measured.counts, means.astype(np.float32), scatter.astype(np.float32), int(freedom))

    def __add__(self, other: Self) -> Self:
        counts = self.counts + other.counts
        share, apart = (other.counts / np.maximum(counts, 1)).astype(np.float32), other.means - self.means
        between = (apart.T * (self.counts * share).astype(np.float32)) @ apart
        freedom = self.freedom + other.freedom + np.count_nonzero(self.counts * other.counts)
        means = self.means + share[:, None] * apart
        return type(self)(counts, means, self.scatter + other.scatter + between, int(freedom))

    def less(self, points: np.ndarray, labels: np.ndarray) -> Self:
        """Takes some of its samples out of their classes' means."""
        if not len(labels):
            return self
        sums, counts = self.means * self.counts[:, None], self.counts - np.bincount(labels, minlength=len(self.counts))
        np.subtract.at(sums, labels, points)
        means = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], 0)
        return replace(self, counts=counts.clip(0), means=means.astype(np.float32))


class Centre(NamedTuple):
    """The mean of some classes' means. `height` is about how far the true centre of all classes lies from it."""

    point: np.ndarray
    height: float
    classes: int

    @property
    def floor(self) -> float:
        """The match of a photo of none of these classes, as a share of that of a class's own photo."""
        return float(1 / np.sqrt(self.classes * (self.classes + 2 * LIKENESS)))


@dataclass(frozen=True, eq=False)
class Space:
    """Centres, whitens, appends the centre's height as a column, and scales to unit length.

    With that column, a cosine still tells near from far when one class is the centre itself, or when rows are narrow.
    """

    centre: Centre
    whitener: np.ndarray

    @classmethod
    def of(cls, sums: ClassSums, centre: Centre | None = None) -> Self:
        """Whitens by the covariance within classes."""
        counts, means = sums.counts[sums.counts > 0], sums.means[sums.counts > 0]
        width = means.shape[1]
        whitener = whitener_of(sums.scatter, RIDGE + RIDGE_FOR_FEW * width / max(sums.freedom, 1), width)
        if centre is not None:
            return cls(centre, whitener)
        if len(means) > 1:
            apart = (means - means.mean(axis=0)) @ whitener
            between = np.sum(apart**2) / (len(means) - 1) * trust(1 / np.mean(1 / counts))
        else:  # The height at which this class's photos get their usual cosine.
            own, spread = LIKENESS * trust(counts[0]), np.sum(sums.scatter * np.eye(width)) / max(sums.freedom, 1)
            between = (spread or SPREAD) * (1 + 1 / counts[0]) * own / (1 - own)
        height = np.sqrt(max(between, 1e-12) * (1 / len(means) + NARROW / width))
        return cls(Centre(means.mean(axis=0), float(height), len(means)), whitener)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        whitened = (rows - self.centre.point) @ self.whitener
        return unit(np.pad(whitened, ((0, 0), (0, 1)), constant_values=self.centre.height))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Returns how far the rows that gave these points lie from the centre."""
        return self.centre.height / points[:, -1]


class ClassMeans(NamedTuple):
    """Each class's mean and number of labelled photos, and the space in which they are compared."""

    space: Space
    means: np.ndarray
    counts: np.ndarray


def whitener_of(scatter: np.ndarray, ridge: float, width: int) -> np.ndarray:
    """Shrinks the directions in which `scatter` is large, and leaves the others. `ridge` is in mean eigenvalues."""
    identity = np.eye(width, dtype=np.float32)
    if (variance := np.sum(scatter * identity) / width) < 1e-9:
        return identity
    lower = scipy.linalg.cholesky(scatter / np.float32(variance * ridge) + identity, lower=True)
    return np.asarray(scipy.linalg.lapack.strtri(lower, lower=1)[0].T)
