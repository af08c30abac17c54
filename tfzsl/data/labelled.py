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
class LabelledSamples:
    """The attributes that are not described here are those of `Dataset`.

    Attributes:
        labels: Each sample's class, as the data spells it.
        place: Returns where a sample's label is written, for messages.
        splits: "train", "valid", "test" or None for each sample.
        paths: Each sample's image, unless there are `features`.
        groups: The name of each sample's group, or "" if it is in none.
    """

    labels: Sequence[str]
    place: Callable[[int], object]
    splits: Sequence[str | None]
    notes: tuple[str, ...]
    paths: list[str] | None = None
    features: np.ndarray | None = None
    feature_names: tuple[str, ...] | None = None
    groups: Sequence[str] = ()
    schema: dict[str, Any] | None = None

    def dataset(self, name: str, classes: ClassTable, index: ClassIndex) -> Dataset:
        """Returns the samples as those of the given classes, not yet split."""
        rows: dict[str, int] = {}
        for sample, label in enumerate(self.labels):
            if label not in rows:
                rows[label] = index.row(label, self.place(sample))
        labels = np.fromiter(map(rows.__getitem__, self.labels), np.int64)
        images = None if self.paths is None else tuple(self.paths)
        # A sample with no group is alone in one.
        groups = np.array([group or f" {i}" for i, group in enumerate(self.groups)]) if any(self.groups) else None
        shared = {key: getattr(self, key) for key in ("features", "feature_names", "schema", "notes")}
        return Dataset(name, classes, labels, NO_SPLIT, images=images, groups=groups, **shared)

    def test_samples(self) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """Returns which samples the layout sets apart for the test, if it has two parts or more, and a note."""
        present = set(self.splits) - {None}
        if len(present) < 2:
            return None, ()
        tested, note = "test", "The validation samples are training samples, since validation holds out whole classes."
        if tested not in present:
            tested, note = "valid", "There are no labelled test samples, so the validation samples are the test set."
        return np.array(self.splits) == tested, (note,) if "valid" in present else ()
