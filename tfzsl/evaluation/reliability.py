"""Measures how far probabilities and rejection can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

BINS = 10
RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True, eq=False)
class Reliability:
    """Each sample's top probability and whether it was right, and what each of `RATES` does, in percent.

    Attributes:
        lost_seen: Of the seen classes' samples, those called unknown.
        lost_unseen: The same for the unseen classes.
        right_when_kept: The accuracy on the other samples.
        caught: With every other unseen class taken off the list, those of their samples that are called unknown.
    """

    confidence: np.ndarray
    is_right: np.ndarray
    lost_seen: np.ndarray
    lost_unseen: np.ndarray
    right_when_kept: np.ndarray
    caught: np.ndarray


def measure(
    scores: np.ndarray, labels: np.ndarray, seen: np.ndarray, temperature: float, is_unknown: Callable[..., np.ndarray]
) -> Reliability:
    """`scores` are `[samples, classes]`, after the penalty. `is_unknown` takes a rate, and the classes to leave out."""
    is_seen, is_right = seen[labels], scores.argmax(axis=1) == labels
    unlisted = np.unique(labels[~is_seen])[1::2]
    lost, strange = (np.array([is_unknown(rate, gone) for rate in RATES]) for gone in (unlisted[:0], unlisted))
    return Reliability(
        softmax(scores / temperature, axis=1).max(axis=1),
        is_right,
        _percent(lost, is_seen),
        _percent(lost, ~is_seen),
        _percent(is_right, ~lost),
        _percent(strange, np.isin(labels, unlisted)),
    )


def binned(confidence: np.ndarray, is_right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the count, mean confidence and accuracy of each tenth of the range that has samples."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    counts, stated, right = (np.bincount(bins, values, BINS) for values in (None, confidence, is_right))
    filled = counts > 0
    return counts[filled], stated[filled] / counts[filled], right[filled] / counts[filled]


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """Returns the expected calibration error, from 0 to 1."""
    counts, stated, right = binned(confidence, is_right)
    return float(np.average(np.abs(stated - right), weights=counts))


def auroc(values: np.ndarray, is_positive: np.ndarray) -> float | None:
    """Returns the chance that a positive sample has the higher value, or None without both kinds."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(is_positive, values)) if 0 < is_positive.sum() < len(values) else None


def _percent(marked: np.ndarray, among: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to count."""
    marked, among = np.broadcast_arrays(marked, among)
    with np.errstate(invalid="ignore"):
        return 100 * (marked & among).sum(axis=1) / among.sum(axis=1)
