"""Reads a user's folder: a class table, with images in a folder a class or with a table of samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.copies import find_originals, without_tested_copies
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import split_by_classes, unseen_rows
from tfzsl.datasets.own.sample_table import read_sample_table
from tfzsl.errors import InputError
from tfzsl.formats.tables import TABLE_SUFFIXES


def find_table(folder: Path, stem: str, suffixes: Sequence[str] = TABLE_SUFFIXES) -> Path | None:
    """Returns the file of that stem with one of the suffixes, in any case."""
    names = {stem + suffix for suffix in suffixes}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder}: has both {found[0].name} and {found[1].name}. Keep one of them there.")
    return found[0] if found else None


def read_own_data(
    folder: Path,
    classes: ClassTable,
    class_file: Path,
    unseen: Sequence[str] | None,
    encoding: str | None = None,
    sample_sheet: str | None = None,
) -> Dataset:
    index = ClassIndex.of(classes, class_file)
    is_tested = None
    if sample_file := find_table(folder, "samples"):
        samples = read_sample_table(sample_file, index, encoding, sample_sheet)
        labels, features, feature_names, images, notes = samples
    else:
        from tfzsl.datasets.own.class_folders import read_class_folders

        images, labels, is_tested, notes = read_class_folders(folder, index)
        features = feature_names = None
    held_out = unseen_rows(index, unseen)
    if images is not None and is_tested is not None:
        return _with_given_split(folder.name, classes, images, labels, is_tested, held_out, notes)
    originals = None if images is None else find_originals(images)
    split = split_by_classes(labels, held_out, originals)
    dataset = Dataset(
        folder.name, classes, labels, split, features, images, feature_names, notes=notes, has_drawn_split=True
    )
    return dataset if originals is None else without_tested_copies(dataset, originals)


def _with_given_split(
    name: str,
    classes: ClassTable,
    images: tuple[str, ...],
    labels: np.ndarray,
    is_tested: np.ndarray,
    held_out: np.ndarray,
    notes: tuple[str, ...],
) -> Dataset:
    """The test folder is the test set, so a held-out class's other images are not used at all."""
    is_unused = ~is_tested & np.isin(labels, held_out)
    is_trained = ~is_tested & ~is_unused
    is_seen = np.isin(labels, labels[is_trained])
    split = Split(*map(np.flatnonzero, (is_trained, is_tested & is_seen, is_tested & ~is_seen)))
    dataset = Dataset(name, classes, labels, split, images=images).without(np.flatnonzero(is_unused))
    if is_unused.any():
        notes += (f"Training images left out, because --unseen names their classes: {is_unused.sum():,}.",)
    if not len(split.test_unseen):
        notes += ("No test image is of an unseen class. To score the test images, hold classes out with --unseen.",)
    return without_tested_copies(replace(dataset, notes=notes), find_originals(dataset.images or ()))
