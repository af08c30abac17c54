"""Shares a pool of unlabelled samples out among the classes. docs/methods.md gives the rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.optimize import brentq
from scipy.special import softmax

from tfzsl.classifier.blocks import samples_in_block
from tfzsl.data.rows import Rows

# What a class's predicted mean is worth, in samples. A class with this many members is half full.
PRIOR_SAMPLES = 8.0
# The logits that a cosine of 1 is worth.
_MATCH = 20.0
_ROUNDS = 8
# Of the answers that the pool changes, the share that becomes right less the share that becomes wrong.
_NET_GAIN = 0.35
_SHARPNESS_BOUNDS = (0.05, 1.5)


@dataclass(frozen=True, eq=False)
class Pool:
    """Unit `points`, and the `logits` that the classifier gives each one's `candidates`, which are its best classes."""

    points: Rows
    candidates: np.ndarray
    logits: np.ndarray


class Sums(NamedTuple):
    """Each class's sum of points, and the length of a further part of it that is at right angles to every point."""

    vectors: np.ndarray
    unknown: np.ndarray

    @property
    def squared_lengths(self) -> np.ndarray:
        return np.sum(self.vectors**2, axis=1) + self.unknown**2 + 1e-12

    @property
    def directions(self) -> np.ndarray:
        return self.vectors / np.sqrt(self.squared_lengths)[:, None]


class Adapted(NamedTuple):
    """The new logits of a point are `kept` times its old ones, plus its product with `vectors`.

    `logits` holds those of the pool's candidates, which are lower by `own_gains`: what a point adds to its own match.
    """

    kept: float
    vectors: np.ndarray
    logits: np.ndarray
    own_gains: np.ndarray


def adapt(pool: Pool, prior: Sums) -> Adapted:
    logits, without_pool = pool.logits, _products(pool, prior.directions)
    for _ in range(_ROUNDS):
        shares = softmax(logits, axis=1)
        sums = Sums(prior.vectors + _summed(pool, shares, len(prior.vectors)), prior.unknown)
        others = np.bincount(pool.candidates.ravel(), shares.ravel())[pool.candidates] - shares
        fullness = float(np.mean(np.sum(shares * others / (others + PRIOR_SAMPLES), axis=1)))
        products, squared = _products(pool, sums.vectors), sums.squared_lengths[pool.candidates]
        left_out = (products - shares) / np.sqrt(np.maximum(squared - 2 * shares * products + shares**2, 1e-6))
        logits = (1 - fullness / 2) * pool.logits + _MATCH * (left_out - (1 - fullness) * without_pool)
    vectors = _MATCH * (sums.directions - (1 - fullness) * prior.directions)
    own_gains, sharpness = _MATCH * (products / np.sqrt(squared) - left_out), _honest_sharpness(pool.logits, logits)
    return Adapted(sharpness * (1 - fullness / 2), sharpness * vectors, sharpness * logits, sharpness * own_gains)


def _honest_sharpness(before: np.ndarray, after: np.ndarray) -> float:
    """Self-training is too sure of itself. Confidence may rise only by what the changed answers are likely to gain."""
    changed = np.mean(before.argmax(axis=1) != after.argmax(axis=1))
    wanted = softmax(before, axis=1).max(axis=1).mean() + _NET_GAIN * changed

    def excess(sharpness: float) -> float:
        return float(softmax(sharpness * after, axis=1).max(axis=1).mean() - wanted)

    low, high = _SHARPNESS_BOUNDS
    return high if excess(high) <= 0 else low if excess(low) >= 0 else float(brentq(excess, low, high, xtol=1e-3))


def _products(pool: Pool, vectors: np.ndarray) -> np.ndarray:
    size = samples_in_block(len(vectors))
    blocks = zip(pool.points.blocks(size), np.split(pool.candidates, range(size, len(pool.points), size)), strict=True)
    return np.concatenate([np.take_along_axis(points @ vectors.T, columns, axis=1) for points, columns in blocks])


def _summed(pool: Pool, shares: np.ndarray, classes: int) -> np.ndarray:
    starts = np.arange(0, shares.size + 1, shares.shape[1])
    members = scipy.sparse.csr_array((shares.ravel(), pool.candidates.ravel(), starts), (len(shares), classes))
    total, start = np.zeros((classes, pool.points.width), np.float32), 0
    for points in pool.points.blocks():
        total += members[start : (start := start + len(points))].T @ points
    return total
