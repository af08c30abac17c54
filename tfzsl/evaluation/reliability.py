"""Measures how far probabilities and rejection can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tfzsl.evaluation.calibration import Calibration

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


def measure(scores: np.ndarray, labels: np.ndarray, seen: np.ndarray, calibration: Calibration) -> Reliability:
    """`scores` are `[samples, classes]`, before the penalty."""
    evidence, penalty, temperature, is_seen = (
        calibration.evidence,
        calibration.penalty,
        calibration.temperature,
        seen[labels],
    )
    assert evidence is not None
    scores = scores - penalty * seen
    is_right, unlisted = scores.argmax(axis=1) == labels, np.unique(labels[~is_seen])[1::2]

    def unknown(scores: np.ndarray) -> np.ndarray:
        thresholds = np.array([evidence.thresholds(rate, penalty, True, not seen.all()) for rate in RATES])
        return scores.max(axis=1) < thresholds[:, np.where(seen[scores.argmax(axis=1)], 0, 1)]

    lost, strange = unknown(scores), unknown(np.where(np.isin(np.arange(len(seen)), unlisted), -np.inf, scores))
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
