"""The dataset that every reader returns."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfzsl.data.classes import ClassTable


@dataclass(frozen=True, eq=False)
class Split:
    """Zero-based sample indices. Both test parts may be empty.

    Attributes:
        train: All training samples. Their classes are the seen ones.
        test_seen: Test samples of seen classes.
        test_unseen: Test samples of unseen classes.
    """

    train: np.ndarray
    test_seen: np.ndarray
    test_unseen: np.ndarray

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """The three parts, by what messages call them."""
        return {"training": self.train, "seen test": self.test_seen, "unseen test": self.test_unseen}

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([self.test_seen, self.test_unseen])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled samples, as features, images or both, with their classes and split.

    Attributes:
        name: What results and messages call it.
        classes: Every class, seen and unseen.
        labels: int64 `[samples]`, rows of `classes`.
        split: Which samples train and which test.
        features: `[samples, width]`, possibly memory-mapped, or None.
        images: The path of each sample's image, or None.
        feature_names: The name of each feature column, if they have names.
        backbone: The `name`, `weights`, `image_size` and `preprocessing` that made `features`, if known.
        backbone_file: That backbone, saved.
        source: The arguments with which `load_dataset` reads it again, as JSON values.
        notes: What the reader noticed and worked around, for `inspect`.
        remarks: What is said beside every result on it.
        fine_tuning_defaults: Settings that suit its images, in place of the recipe's, under `--deep`.
        image_digests: uint8 `[samples, 32]`, each image file's SHA-256, once they have been checked.
        has_drawn_split: Whether tfzsl chose the test samples, because the data came without a split.
        schema: How the columns of a table of samples became `features`, as JSON values. Later files are read by it.
        groups: int64 `[samples]`, equal for samples that must stay on one side of every split and fold, or None.
        untestable: Why the test samples of seen classes cannot give an honest figure, as a sentence, or None.
        validation_classes: The rows of `classes` that a benchmark sets aside for validation, or None.
        is_demo: Whether it is the built-in demo. Stored files record this.
    """

    name: str
    classes: ClassTable
    labels: np.ndarray
    split: Split
    features: np.ndarray | None = None
    images: tuple[str, ...] | None = None
    feature_names: tuple[str, ...] | None = None
    backbone: dict[str, Any] | None = None
    backbone_file: Path | None = None
    source: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    fine_tuning_defaults: dict[str, Any] = field(default_factory=dict)
    image_digests: np.ndarray | None = None
    has_drawn_split: bool = False
    schema: dict[str, Any] | None = None
    groups: np.ndarray | None = None
    untestable: str | None = None
    validation_classes: np.ndarray | None = None
    is_demo: bool = False

    @property
    def seen(self) -> np.ndarray:
        """bool `[classes]`: whether each class has training samples."""
        return np.bincount(self.labels[self.split.train], minlength=len(self.classes)) > 0

    def without(self, samples: np.ndarray) -> Self:
        """Returns the dataset less the given samples."""
        keep = np.ones(len(self.labels), bool)
        keep[samples] = False
        new_index = np.cumsum(keep) - 1
        return replace(
            self,
            labels=self.labels[keep],
            image_digests=None if self.image_digests is None else self.image_digests[keep],
            groups=None if self.groups is None else self.groups[keep],
            split=Split(*(new_index[part[keep[part]]] for part in self.split.parts.values())),
            features=None if self.features is None else self.features[keep],
            images=None if self.images is None else tuple(self.images[i] for i in np.flatnonzero(keep)),
        )
