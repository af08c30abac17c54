"""Places some samples and classes in one space by their scores, for TensorBoard's projector."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.rows import Rows
from tfzsl.files import atomic, write_text
from tfzsl.reporting.boards import append_events

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

_PROJECTED_CLASSES, _PROJECTED_SAMPLES = 1000, 2000
MAX_WIDTH = 64
# The paths are relative so that a run can be moved.
_CONFIG = """embeddings {
  tensor_name: "prototypes and samples"
  tensor_path: "projector/points.tsv"
  metadata_path: "projector/labels.tsv"
}
"""


def log_score_map(logs: Path, classifier: "Classifier", rows: Rows, labels: np.ndarray) -> None:
    random = np.random.default_rng(0)
    shown = _classes_to_show(labels, classifier.seen, random)
    picked = np.sort(random.permutation(np.flatnonzero(np.isin(labels, shown)))[:_PROJECTED_SAMPLES])
    if len(picked):
        samples, classes = _joint_points(classifier.scorer.take(shown).scores(rows.take(picked)))
        labels = np.searchsorted(shown, labels[picked])
        log_projector(logs, samples, labels, classes, classifier.classes.take(shown), classifier.seen[shown])


def log_projector(
    folder: Path,
    sample_points: np.ndarray,
    sample_labels: np.ndarray,
    class_points: np.ndarray,
    classes: ClassTable,
    seen: np.ndarray,
) -> None:
    """Writes prototypes and samples as one embedding, narrowed until a browser handles it easily.

    Args:
        folder: The run's log folder.
        sample_points: `[samples, width]`.
        sample_labels: `[samples]`, rows of `classes`.
        class_points: `[classes, width]`, in the same space as the samples.
        classes: The classes to show.
        seen: bool `[classes]`.
    """
    points = np.concatenate([class_points, sample_points], dtype=np.float64)
    labels = np.concatenate([np.arange(len(classes)), sample_labels])
    kinds = np.repeat(["prototype", "sample"], [len(classes), len(sample_labels)])
    # One NaN would blank the whole view.
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        return
    rows = ["name\tseen/unseen\tprototype/sample"] + [
        f"{_one_cell(classes.names[label])}\t{'seen' if seen[label] else 'unseen'}\t{kind}"
        for label, kind in zip(labels[finite], kinds[finite], strict=True)
    ]
    with atomic(folder / "projector" / "points.tsv") as partial:
        np.savetxt(partial, _narrow(points[finite]), fmt="%.5g", delimiter="\t")
    write_text(folder / "projector" / "labels.tsv", "\n".join(rows) + "\n")
    write_text(folder / "projector_config.pbtxt", _CONFIG)
    # From a parent folder, TensorBoard finds the config only beside an event file.
    append_events(folder)


def _narrow(points: np.ndarray) -> np.ndarray:
    """Projects onto about the leading singular directions. They are not centred, to keep dot products."""
    if points.shape[1] <= MAX_WIDTH:
        return np.pad(points, ((0, 0), (0, max(0, 3 - points.shape[1]))))  # The view has three axes.
    basis = np.random.default_rng(0).standard_normal((points.shape[1], MAX_WIDTH))
    for _ in range(2):
        basis = np.linalg.qr(points.T @ (points @ basis)).Q
    return points @ basis


def _one_cell(name: str) -> str:
    return " ".join(name.encode(errors="replace").decode().split())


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
