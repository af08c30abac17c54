"""Writes a feature dataset in the xlsa17 layout, for other zero-shot code to read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.io

from tfzsl.data.dataset import Dataset
from tfzsl.datasets.xlsa17 import SPLIT_FILE
from tfzsl.errors import InputError
from tfzsl.files import atomic

FEATURE_FILE = "features.mat"
# Larger variables need MATLAB's v7.3 format, which scipy.io.loadmat, and so most zero-shot code, cannot read.
_MAX_VARIABLE_BYTES = 2**31 - 1024


def write_xlsa17(dataset: Dataset, folder: Path) -> None:
    """Writes `features.mat` and `att_splits.mat`. Neither appears until both are whole.

    `train_loc` and `val_loc` divide `trainval_loc` by class: the benchmark's own, or else a third for validation.
    """
    if dataset.features is None:
        raise InputError(f"{dataset.name}: has no features to write. Extract them first.")
    if dataset.features.nbytes > _MAX_VARIABLE_BYTES:
        raise InputError(f"{folder / FEATURE_FILE}: the features exceed the format's 2 GB. Use tfzsl's own format.")
    samples = {"features": dataset.features.T, "labels": _from_one(dataset.labels)}
    if dataset.images is not None:
        samples["image_files"] = _cells(dataset.images)
    split, vectors = dataset.split, dataset.classes.vectors.astype(np.float64)
    seen = np.random.RandomState(0).permutation(np.flatnonzero(dataset.seen))
    held_out = seen[: round(len(seen) / 3)] if dataset.validation_classes is None else dataset.validation_classes
    is_validation = np.isin(dataset.labels[split.train], held_out)
    splits = {
        "att": (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T,
        "original_att": vectors.T,
        "allclasses_names": _cells(dataset.classes.names),
        "trainval_loc": _from_one(split.train),
        "train_loc": _from_one(split.train[~is_validation]),
        "val_loc": _from_one(split.train[is_validation]),
        "test_seen_loc": _from_one(split.test_seen),
        "test_unseen_loc": _from_one(split.test_unseen),
    }
    if dataset.classes.attributes:
        splits["attribute_names"] = _cells(dataset.classes.attributes)
    with atomic(folder / SPLIT_FILE) as split_file, atomic(folder / FEATURE_FILE) as feature_file:
        scipy.io.savemat(str(split_file), splits)
        scipy.io.savemat(str(feature_file), samples)


def _from_one(indices: np.ndarray) -> np.ndarray:
    return (indices + 1).astype(np.int32).reshape(-1, 1)


def _cells(texts: Sequence[str]) -> np.ndarray:
    return np.array(texts, dtype=object).reshape(-1, 1)
