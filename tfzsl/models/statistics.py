"""Sums over feature rows, accumulated in blocks so that memory does not grow with the samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from tfzsl.data.rows import BLOCK_ROWS, Rows

_MEDIAN_ROWS = 16384
Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Moments:
    """Each class's weighted count `[classes]` and sum `[classes, width]`, and if asked the sum of outer products."""

    counts: np.ndarray
    sums: np.ndarray
    outer: np.ndarray

    def means_of(self, classes: np.ndarray | slice) -> np.ndarray:
        """Returns some classes' means, and zero for a class without samples."""
        return self.sums[classes] / np.where(self.counts[classes] > 0, self.counts[classes], 1)[:, None]

    @property
    def mean_of_classes(self) -> np.ndarray:
        """As a centre, the plain mean would lie inside a class that has most samples, and leave it no direction."""
        return self.means_of(np.flatnonzero(self.counts)).mean(axis=0)

    @property
    def within_class_covariance(self) -> np.ndarray:
        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(self.counts), BLOCK_ROWS))
        return (self.outer - sum(self.sums[block].T @ self.means_of(block) for block in blocks)) / self.counts.sum()


def moments(
    rows: Rows,
    labels: np.ndarray,
    classes: int,
    with_outer: bool = False,
    transform: Transform | None = None,
    weights: np.ndarray | None = None,
) -> Moments:
    """Returns the moments of `rows`, each block passed through `transform` first if it is given."""
    sums, outer, start = None, np.zeros(()), 0
    for block in rows.blocks():
        block = transform(block) if transform else block
        present, position = np.unique(labels[start : start + len(block)], return_inverse=True)
        shares = np.ones(len(block)) if weights is None else weights[start : start + len(block)]
        membership = scipy.sparse.csr_array((shares, (position, np.arange(len(block)))))
        sums = np.zeros((classes, block.shape[1])) if sums is None else sums
        sums[present] += membership @ block
        if with_outer:
            block = block if weights is None else block * np.sqrt(shares, dtype=np.float32)[:, None]
            outer = outer + (block.T @ block).astype(np.float64)
        start += len(block)
    assert sums is not None
    return Moments(np.bincount(labels, weights, minlength=classes), sums, outer)


def column_statistics(rows: Rows) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns each column's mean and deviation, and the smallest value of all."""
    # Summing differences from the first row keeps a large offset from swamping a small deviation.
    origin = rows.read(slice(1))[0]
    total, squares, smallest = np.zeros(rows.width), np.zeros(rows.width), np.inf
    for block in rows.blocks():
        smallest = min(smallest, float(block.min()))
        offsets = (block - origin).astype(np.float64)
        total += offsets.sum(axis=0)
        squares += np.einsum("nd,nd->d", offsets, offsets)
    mean = total / len(rows)
    return origin + mean, np.sqrt(np.maximum(squares / len(rows) - mean**2, 0)), smallest


def median_and_distance(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's median and median distance from it."""
    some = rows.some(_MEDIAN_ROWS)
    median = np.median(some, axis=0)
    distances = np.abs(some - median)
    # A column that mostly holds one value has no median distance.
    typical, mean = np.median(distances, axis=0), distances.mean(axis=0)
    return median, np.where(typical > 0, typical, np.where(mean > 0, mean, 1))


def eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the eigenvalues, clipped at zero, and eigenvectors of a covariance or kernel matrix."""
    # Single precision is twice as fast, and every use adds a ridge far above its rounding error.
    values, vectors = scipy.linalg.eigh(matrix.astype(np.float32), driver="evd", overwrite_a=True)
    return np.maximum(values, 0), vectors
