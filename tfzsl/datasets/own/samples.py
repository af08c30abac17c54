"""What every layout of a user's data comes to: labelled samples, which may have a split and groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import NO_SPLIT


@dataclass(frozen=True, eq=False)
class Samples:
    """The attributes that are not described here are those of `Dataset`.

    Attributes:
        labels: Each sample's class, as the data spells it.
        place: Returns where a sample's label is written, for messages.
        parts: "train", "valid", "test" or None for each sample.
    """

    labels: Sequence[str]
    place: Callable[[int], object]
    parts: Sequence[str | None]
    notes: tuple[str, ...]
    images: tuple[str, ...] | None = None
    features: np.ndarray | None = None
    feature_names: tuple[str, ...] | None = None
    groups: np.ndarray | None = None
    schema: dict[str, Any] | None = None

    def dataset(self, name: str, classes: ClassTable, index: ClassIndex) -> Dataset:
        """Returns the samples as those of the given classes, not yet split."""
        rows: dict[str, int] = {}
        for sample, label in enumerate(self.labels):
            if label not in rows:
                rows[label] = index.row(label, self.place(sample))
        labels = np.fromiter(map(rows.__getitem__, self.labels), np.int64)
        shared = ("images", "features", "feature_names", "groups", "schema", "notes")
        return Dataset(name, classes, labels, NO_SPLIT, **{key: getattr(self, key) for key in shared})

    def test_samples(self) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """Returns which samples the layout sets apart for the test, if it has two parts or more, and a note."""
        present = set(self.parts) - {None}
        if len(present) < 2:
            return None, ()
        tested = "test" if "test" in present else "valid"
        note = {
            "test": "The validation samples are training samples, since validation holds out whole classes.",
            "valid": "There are no labelled test samples, so the validation samples are the test set.",
        }[tested]
        return np.array(self.parts) == tested, (note,) if "valid" in present else ()
