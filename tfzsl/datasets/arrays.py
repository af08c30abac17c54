"""Makes a dataset from NumPy arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tfzsl.data import checks
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.data.copies import repeated_rows
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import NO_SPLIT, with_split
from tfzsl.errors import InputError


def from_arrays(
    features: ArrayLike,
    labels: ArrayLike,
    class_vectors: ArrayLike,
    class_names: Sequence[str] | None = None,
    *,
    attributes: Sequence[str] | None = None,
    unseen: Iterable[str | int] | None = None,
    groups: ArrayLike | None = None,
) -> Dataset:
    """Returns a checked dataset. Classes without samples are unseen.

    Args:
        features: `[samples, width]`. A float32 array, memory-mapped or not, is used without a copy.
        labels: `[samples]`, as rows of `class_vectors` counted from 0, or as class names.
        class_vectors: `[classes, dimension]`.
        class_names: One for each class. The default is "0", "1" and so on.
        attributes: A name for each column of `class_vectors`.
        unseen: Names or rows of classes to test on and not train on. A fifth of each other class is tested too.
        groups: `[samples]`, equal for those that must stay on one side of every split, as repeated rows do.

    Example:
        >>> dataset = from_arrays([[0.1], [0.9]], ["cat", "dog"], [[1, 0], [0, 1], [1, 1]], ["cat", "dog", "fox"])
        >>> dataset.seen.tolist()
        [True, True, False]
    """
    vectors, matrix = _matrix(class_vectors, "class_vectors"), _matrix(features, "features")
    names = tuple(map(str, range(len(vectors)) if class_names is None else class_names))
    columns = None if attributes is None else tuple(map(str, attributes))
    if columns is not None and not len(columns) == len(set(map(name_key, columns))) == vectors.shape[1]:
        raise InputError(f"attributes: class_vectors has {vectors.shape[1]} columns. Give each a name of its own.")
    classes = ClassTable(names, vectors, columns)
    checks.check_classes(classes, "class_vectors")
    rows = _class_rows(labels, names, "labels")
    held_out = [unseen] if isinstance(unseen, str | int) else [] if unseen is None else list(unseen)
    checks.check_feature_shape("features", matrix.shape, len(rows))
    stated = None if groups is None else _array(groups, "groups").astype(str)
    if stated is not None and stated.shape != rows.shape:
        raise InputError(f"groups: has shape {stated.shape}. Give a name or number for each of {len(rows):,} samples.")
    dataset = Dataset("arrays", classes, rows, NO_SPLIT, matrix, groups=stated)
    dataset = with_split(dataset, _class_rows(held_out, names, "unseen"), repeated_rows(matrix))
    # Whoever passes arrays to `evaluate` means the split that they asked for.
    dataset = replace(dataset, has_drawn_split=False)
    checks.check_dataset(dataset)
    return dataset


def _array(values: ArrayLike, argument: str) -> np.ndarray:
    try:
        return values if isinstance(values, np.memmap) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{argument}: has rows of different lengths. Give an array.") from error


def _matrix(values: ArrayLike, argument: str) -> np.ndarray:
    array = _array(values, argument)
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{argument}: holds {array.dtype} of shape {array.shape}. Give a 2-D array of numbers.")
    return checks.as_float32(array)


def _class_rows(values: ArrayLike, names: tuple[str, ...], argument: str) -> np.ndarray:
    array = _array(values, argument)
    if array.ndim not in (1, 2) or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{argument}: has shape {array.shape}. Give a flat list of class names or indices.")
    array = array.ravel()
    if array.dtype.kind == "O":
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        distinct, inverse = np.unique(array.astype(str), return_inverse=True)
        return ClassIndex(names, "class_names").rows(distinct.tolist(), argument)[inverse]
    if len(wrong := np.flatnonzero(~np.isin(array, np.arange(len(names))))):
        raise InputError(
            f"{argument}[{wrong[0]}] is {array[wrong[0]]}, and class_vectors has rows 0 to {len(names) - 1}. "
            "Count classes from 0, or give their names."
        )
    return array.astype(np.int64)
