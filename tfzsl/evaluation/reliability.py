"""Measures how far probabilities and rejection can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from tfzsl.evaluation.rejection import Evidence

BINS = 10
RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Labelled samples' scores for every class.

    Attributes:
        scores: `[samples, classes]`, before the penalty.
        baseline: `[samples]`, the score for an average class.
        labels: `[samples]`, each sample's column.
        seen: bool `[classes]`.
    """

    scores: np.ndarray
    baseline: np.ndarray
    labels: np.ndarray
    seen: np.ndarray

    @property
    def is_seen(self) -> np.ndarray:
        return self.seen[self.labels]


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


def measure(table: ScoreTable, penalty: float, temperature: float, evidence: Evidence) -> Reliability:
    scores, seen = table.scores - penalty * table.seen, table.seen
    is_right = scores.argmax(axis=1) == table.labels
    unlisted = np.unique(table.labels[~table.is_seen])[1::2]

    def unknown(scores: np.ndarray) -> np.ndarray:
        thresholds = np.array([evidence.thresholds(rate, penalty, True, True) for rate in RATES])
        return scores.max(axis=1) < thresholds[:, np.where(seen[scores.argmax(axis=1)], 0, 1)]

    lost, strange = unknown(scores), unknown(np.where(np.isin(np.arange(len(seen)), unlisted), -np.inf, scores))
    return Reliability(
        softmax(scores / temperature, axis=1).max(axis=1),
        is_right,
        _percent(lost, table.is_seen),
        _percent(lost, ~table.is_seen),
        _percent(is_right, ~lost),
        _percent(strange, np.isin(table.labels, unlisted)),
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
    high, low = values[is_positive], values[~is_positive]
    return (
        float(mannwhitneyu(high, low, method="asymptotic").statistic / len(high) / len(low))
        if len(high) and len(low)
        else None
    )


def _percent(marked: np.ndarray, among: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to count."""
    marked, among = np.broadcast_arrays(marked, among)
    with np.errstate(invalid="ignore"):
        return 100 * (marked & among).sum(axis=1) / among.sum(axis=1)
