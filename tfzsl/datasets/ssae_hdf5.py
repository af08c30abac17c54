"""Reads the HDF5 layout of Felix et al. (2018), in which SSAE's data came: `data.h5` and `knn.h5`."""

from pathlib import Path

import h5py
import numpy as np

from tfzsl import limits
from tfzsl.data import checks
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset, Split
from tfzsl.errors import InputError
from tfzsl.formats.reading import reading

_GROUPS = ("train", "test/seen", "test/unseen")


def read_ssae_hdf5(folder: Path) -> Dataset:
    classes, ids = _read_classes(folder / "knn.h5")
    path = folder / "data.h5"
    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        labels = [_read_labels(_member(file, f"{group}/Y"), ids, path) for group in _GROUPS]
        parts = [_member(file, f"{group}/X") for group in _GROUPS]
        for group, part, part_labels in zip(_GROUPS, parts, labels, strict=True):
            checks.check_feature_shape(f"{path}, {group}/X", part.shape, len(part_labels))
            if part.shape[1] != parts[0].shape[1]:
                raise InputError(
                    f"{path}: {group}/X has {part.shape[1]} columns and train/X has {parts[0].shape[1]}. "
                    "Use the same features in every group."
                )
        bounds = np.cumsum([0, *map(len, labels)])
        features = np.empty((bounds[-1], parts[0].shape[1]), np.float32)
        for group, part, start, stop in zip(_GROUPS, parts, bounds, bounds[1:], strict=False):
            features[start:stop] = part.astype(np.float32)[()]
            checks.check_finite(features[start:stop], f"{path}, {group}/X", "features")
        official = np.unique(_read_labels(file["val/Y"], ids, path)) if "val/Y" in file else None
    split = Split(*np.split(np.arange(bounds[-1]), bounds[1:-1]))
    return Dataset(folder.name, classes, np.concatenate(labels), split, features, validation_classes=official)


def _member(file: h5py.File, key: str) -> h5py.Dataset:
    if key not in file:
        raise InputError(f"{file.filename}: has no {key!r}. Add it, or download the file again.")
    checks.check_limit(f"{file.filename}, {key}", max(file[key].shape, default=0), limits.MAX_SAMPLES, "rows")
    return file[key]


def _read_classes(path: Path) -> tuple[ClassTable, list[int]]:
    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        vectors = checks.as_float32(_member(file, "openset/data")[()])
        ids = [int(number) for number in _member(file, "openset/ids")[()].ravel()]
        labels = file.get("openset/labels")
        has_names = labels is not None and h5py.check_string_dtype(labels.dtype)
        names = labels.asstr("utf-8", "replace")[()].ravel() if has_names else ids
    if not len(ids) == len(set(ids)) == len(names):
        raise InputError(f"{path}: 'openset/ids' does not number each class once. Give each class its own id.")
    classes = ClassTable(tuple(map(str, names)), vectors)
    checks.check_classes(classes, path)
    return classes, ids


def _read_labels(member: h5py.Dataset, ids: list[int], path: Path) -> np.ndarray:
    rows, labels = {number: row for row, number in enumerate(ids)}, member[()].ravel().tolist()
    for position, label in enumerate(labels, 1):
        if label not in rows:
            raise InputError(
                f"{path}: entry {position} of {member.name!r} is {label}, which is not among knn.h5's 'openset/ids'. "
                "Check that the two files belong to the same dataset."
            )
    return np.array([rows[label] for label in labels], np.int64)
