"""Places some samples and classes in one space by their scores, for TensorBoard's projector."""

from pathlib import Path

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.reporting.projector import log_projector
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.storage import Parts
from tfzsl.serving.testing import inputs_for

_PROJECTED_CLASSES, _PROJECTED_SAMPLES = 1000, 2000


def log_score_map(logs: Path, parts: Parts, dataset: Dataset) -> None:
    random = np.random.default_rng(0)
    pool = dataset.split.tested if len(dataset.split.test_unseen) else dataset.split.train
    shown = _classes_to_show(dataset.labels[pool], parts.seen, random)
    pool = pool[np.isin(dataset.labels[pool], shown)]
    picked = np.sort(random.permutation(pool)[:_PROJECTED_SAMPLES])
    if not len(picked):
        return
    scorer = Scorer(parts.network, parts.calibration)
    classes = scorer.embed_classes(parts.classes.vectors[shown])
    scores = np.concatenate(
        [scorer.scores(block, classes) for block in scorer.embedded(inputs_for(parts, dataset, picked))]
    )
    sample_points, class_points = _joint_points(scores)
    labels = np.searchsorted(shown, dataset.labels[picked])
    log_projector(logs, sample_points, labels, class_points, parts.classes.take(shown), parts.seen[shown])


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
