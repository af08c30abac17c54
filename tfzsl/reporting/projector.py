"""Writes class prototypes and samples for TensorBoard's projector."""

from pathlib import Path

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.files import atomic, write_text
from tfzsl.reporting.events import append_events

MAX_WIDTH = 64
# The paths are relative so that a run can be moved.
_CONFIG = """embeddings {
  tensor_name: "prototypes and samples"
  tensor_path: "projector/points.tsv"
  metadata_path: "projector/labels.tsv"
}
"""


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
