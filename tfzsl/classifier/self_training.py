"""Shares a pool of unlabelled samples out among the classes. docs/methods.md gives the rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.optimize import brentq
from scipy.special import softmax

from tfzsl.classifier.blocks import samples_in_block
from tfzsl.classifier.photos import trust_and_reach
from tfzsl.data.rows import Rows

# What a class's predicted mean is worth, in samples.
PRIOR_SAMPLES = 4.0
# A sample that is as near a class's mean as its members are gains `_MATCH * (1 - _BAR)` logits, at full trust.
_MATCH, _BAR = 10.0, 0.6
# The share of the other terms that a full pool takes away, and the members with which a class is half full.
_FADE, _HALF_FULL = 0.8, 8.0
_ROUNDS = 8
# Of the answers that the pool changes, the share that becomes right less the share that becomes wrong.
_NET_GAIN = 0.35
# With training samples to whiten by, the new logits are too unsure, unless they regain some of what has faded.
_REGAINED = 0.3
_SHARPNESS_BOUNDS = (0.05, 1.5)


@dataclass(frozen=True, eq=False)
class Pool:
    """Unit `points`, and the `logits` that the classifier gives each one's `candidates`, which are its best classes."""

    points: Rows
    candidates: np.ndarray
    logits: np.ndarray


class Prior(NamedTuple):
    """What is known before the pool.

    Attributes:
        sums: Each class's sum of points: its labelled samples, and a few more at its predicted mean.
        counts: How many points each sum stands for.
        labelled: How many of those are labelled samples.
        is_listed: Whether each class competes.
        likeness: The usual cosine between two points of one class.
        is_trained: Whether the classifier had training samples.
    """

    sums: np.ndarray
    counts: np.ndarray
    labelled: np.ndarray
    is_listed: np.ndarray
    likeness: float
    is_trained: bool


class Adapted(NamedTuple):
    """The new logits of a point are `kept` times its old ones, plus its product with `vectors`, plus `offsets`.

    `logits` holds those of the pool's candidates, which are lower by `own_gains`: what a point adds to its own match.
    """

    kept: float
    vectors: np.ndarray
    offsets: np.ndarray
    logits: np.ndarray
    own_gains: np.ndarray


def adapt(pool: Pool, prior: Prior) -> Adapted:
    logits, candidates = pool.logits, pool.candidates
    old_vectors, old_offsets = _linear(prior.sums, prior.counts, prior.likeness)
    without_pool = _products(pool, old_vectors) + old_offsets[candidates]
    for _ in range(_ROUNDS):
        shares = softmax(logits, axis=1)
        sums = prior.sums + _summed(pool, shares, len(prior.sums))
        members = np.bincount(candidates.ravel(), shares.ravel(), len(sums))
        others = np.maximum(members[candidates] - shares, 0)
        kept = 1 - _FADE * float(np.mean(np.sum(shares * others / (others + _HALF_FULL), axis=1)))
        # Classes with samples would take those of the classes without, so a pool that misses many counts for less.
        weight = _MATCH * float(np.mean(1 - np.exp(-members - prior.labelled)[prior.is_listed])) ** 2
        products, squared = _products(pool, sums), np.sum(sums**2, axis=1)[candidates]
        left_out = (products - shares) / np.sqrt(np.maximum(squared - 2 * shares * products + shares**2, 1e-6))
        trust, reach = trust_and_reach(others + prior.counts[candidates], prior.likeness)
        # A trained classifier's logits already hold the match with the labelled means. One from names has only a weak
        # form of it, so taking all of it off would count against a sample that is like an example.
        counted = kept * (1 if prior.is_trained else 1 - float(np.mean(1 - np.exp(-members)[prior.is_listed])) ** 2)
        logits = kept * pool.logits + weight * (reach * left_out.clip(-1, 1) - _BAR * trust - counted * without_pool)
    vectors, offsets = _linear(sums, members + prior.counts, prior.likeness)
    vectors, offsets = weight * (vectors - counted * old_vectors), weight * (offsets - counted * old_offsets)
    own_gains = kept * pool.logits + _products(pool, vectors) + offsets[candidates] - logits
    sharpness = max(_honest_sharpness(pool.logits, logits), kept**-_REGAINED if prior.is_trained else 0)
    return Adapted(sharpness * kept, *(sharpness * each for each in (vectors, offsets, logits, own_gains)))


def _linear(sums: np.ndarray, counts: np.ndarray, likeness: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the vectors and offsets that say how far a point's match with each class is above the bar."""
    trust, reach = trust_and_reach(counts, likeness)
    return (sums * (reach / (np.linalg.norm(sums, axis=1) + 1e-6))[:, None]).astype(np.float32), -_BAR * trust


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
