"""Places some samples and classes in one space by their scores, for TensorBoard's projector."""

from pathlib import Path

import numpy as np

from tfzsl.classifier.state import ClassifierState
from tfzsl.data.rows import Rows
from tfzsl.reporting.projector import log_projector

_PROJECTED_CLASSES, _PROJECTED_SAMPLES = 1000, 2000


def log_score_map(logs: Path, state: ClassifierState, rows: Rows, labels: np.ndarray) -> None:
    random = np.random.default_rng(0)
    shown = _classes_to_show(labels, state.seen, random)
    picked = np.sort(random.permutation(np.flatnonzero(np.isin(labels, shown)))[:_PROJECTED_SAMPLES])
    if len(picked):
        samples, classes = _joint_points(state.scorer.take(shown).scores(rows.take(picked)))
        labels = np.searchsorted(shown, labels[picked])
        log_projector(logs, samples, labels, classes, state.classes.take(shown), state.seen[shown])


def _classes_to_show(labels: np.ndarray, seen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Seen and unseen classes take turns, so that the smaller group is not crowded out. Those with samples lead."""
    has_samples = np.bincount(labels, minlength=len(seen)) > 0
    turn = np.empty(len(seen), int)
    for group in (seen, ~seen):
        members = random.permutation(np.flatnonzero(group))
        turn[members[np.argsort(~has_samples[members], kind="stable")]] = np.arange(len(members))
    return np.sort(np.argsort(turn, kind="stable")[:_PROJECTED_CLASSES])


def _joint_points(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors scores into unit points for samples and classes, so that a class lies near the samples it scores high.

    A model's own embeddings would not do: ICINESS adds its two, and distances between them mean nothing.
    """
    centred = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    left, singular, right = np.linalg.svd(centred, full_matrices=False)
    samples, classes = left * np.sqrt(singular), right.T * np.sqrt(singular)
    return tuple(
        points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12) for points in (samples, classes)
    )
