"""Joins labelled images that lack class vectors and a zero-shot split to a source of both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.copies import identical_files
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import NO_SPLIT, unseen_rows, with_split
from tfzsl.datasets import xlsa17
from tfzsl.datasets.options import NUMBERED_NOTE
from tfzsl.errors import InputError


@dataclass(frozen=True, eq=False)
class LabelledImages:
    """Images as a publisher or TFDS gives them.

    Attributes:
        name: The dataset's name.
        place: What messages call their source.
        paths: Where each image is.
        file_names: What the publisher calls each image.
        labels: int64 `[images]`, indices into `class_names`.
        class_names: The publisher's names.
    """

    name: str
    place: str
    paths: Sequence[str]
    file_names: Sequence[str]
    labels: np.ndarray
    class_names: Sequence[str]

    def with_split_file(self, splits: Path) -> Dataset:
        """Returns the samples, classes and split of an xlsa17 benchmark, in its order."""
        split_file = xlsa17.find_split_file(splits)
        samples = xlsa17.find_sample_file(split_file.parent, "image_files")
        dataset = xlsa17.read_labels_and_split(samples, split_file, self.name)
        dataset, found = xlsa17.with_images(dataset, samples, self.file_names, self.place)
        own_label = dict(zip(dataset.labels.tolist(), self.labels[found].tolist(), strict=True))
        pairs = np.unique(np.stack([dataset.labels, self.labels[found]]), axis=1)
        if not pairs.shape[1] == len(own_label) == len(set(own_label.values())):
            raise InputError(
                f"{samples.path}: groups the images into other classes than {self.place} does. "
                "Use the split of the same dataset."
            )
        if NUMBERED_NOTE in dataset.notes and len(own_label) == len(dataset.classes):
            names = tuple(self.class_names[own_label[row]] for row in range(len(own_label)))
            notes = tuple(note for note in dataset.notes if note != NUMBERED_NOTE)
            dataset = replace(dataset, classes=replace(dataset.classes, names=names), notes=notes)
        return replace(dataset, images=tuple(self.paths[i] for i in found), source={"splits": str(split_file)})

    def with_classes(self, classes: ClassTable, origin: object, unseen: Sequence[str] | None) -> Dataset:
        """Returns the images with the given classes, matched by name, and a split of our own."""
        used, inverse = np.unique(self.labels, return_inverse=True)
        index = ClassIndex.of(classes, origin)
        labels = index.rows((self.class_names[i] for i in used), self.place)[inverse]
        dataset = Dataset(self.name, classes, labels, NO_SPLIT, images=tuple(self.paths))
        dataset = with_split(dataset, unseen_rows(index, unseen), identical_files(self.paths))
        # A benchmark is validated and evaluated as others do it, whoever drew its test samples.
        return replace(dataset, groups=None, has_drawn_split=False)
