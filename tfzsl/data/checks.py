"""Refuses data that cannot be trained on. Messages count samples, rows and columns from 1."""

from itertools import combinations
from pathlib import Path

import numpy as np

from tfzsl import limits
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import release_pages
from tfzsl.errors import InputError

_BLOCK_VALUES = 4_000_000


def check_dataset(dataset: Dataset, needs_training: bool = True) -> None:
    """Raises `InputError` if the parts of a dataset are damaged, too large or do not fit together."""
    place, count = _place(dataset), len(dataset.labels)
    if count == 0:
        raise InputError(f"{place}: has no samples. Add some.")
    check_limit(place, count, limits.MAX_SAMPLES, "samples")
    check_classes(dataset.classes, _place(dataset, "classes", "splits"))
    _check_range(dataset.labels, len(dataset.classes), place, "the labels")
    for part, indices in dataset.split.parts.items():
        _check_range(indices, count, place, f"the {part} samples")
    if needs_training and len(dataset.split.train) == 0:
        raise InputError(f"{place}: has no training samples. Leave some classes with samples out of the unseen ones.")
    if dataset.images is not None and len(dataset.images) != count:
        raise InputError(f"{place}: has {len(dataset.images):,} images and {count:,} labels. Give one label each.")
    if dataset.features is not None:
        place = _place(dataset, "features")
        check_feature_shape(place, dataset.features.shape, count)
        check_finite(dataset.features, place, "features", dataset.feature_names)


def refuse_leaks(dataset: Dataset) -> None:
    """Raises `InputError` if the split would make the test figures wrong."""
    if leaks := find_leaks(dataset):
        raise InputError(f"{_place(dataset, 'splits')}: {leaks[0]} The test figures would be wrong. Correct the split.")


def find_leaks(dataset: Dataset) -> list[str]:
    """Returns a sentence for each way in which the split mixes training and test, or seen and unseen."""
    split, seen, leaks = dataset.split, dataset.seen, []
    for (first, ours), (second, theirs) in combinations(split.parts.items(), 2):
        # NumPy's intersect1d takes most of a minute for ten million samples.
        if len(shared := np.unique(ours[np.isin(ours, theirs)])):
            leaks.append(f"Samples in both the {first} and the {second} part: {some([str(i + 1) for i in shared])}.")
    unseen_tested, seen_tested = (np.unique(dataset.labels[part]) for part in (split.test_unseen, split.test_seen))
    for problem, classes in (
        ("Classes tested as unseen that have training samples", unseen_tested[seen[unseen_tested]]),
        ("Classes tested as seen that have no training samples", seen_tested[~seen[seen_tested]]),
    ):
        if len(classes):
            leaks.append(f"{problem}: {some([dataset.classes.names[i] for i in classes])}.")
    return leaks


def some(items: list[str], shown: int = 5) -> str:
    """Lists the first few items, and counts the rest."""
    return ", ".join(items[:shown]) + (f" and {len(items) - shown:,} more" if len(items) > shown else "")


def check_classes(classes: ClassTable, place: str | Path) -> None:
    shape = classes.vectors.shape
    if len(shape) != 2 or shape[0] != len(classes) or not shape[0] or not (shape[1] or classes.awaits_tower):
        raise InputError(
            f"{place}: has {len(classes):,} class names and class vectors of shape {shape}. Give one vector a class."
        )
    check_limit(place, shape[0], limits.MAX_CLASSES, "classes")
    check_limit(place, shape[1], limits.MAX_VECTOR_WIDTH, "numbers in a class vector")
    first_with_key: dict[str, int] = {}
    for index, name in enumerate(classes.names):
        if (first := first_with_key.setdefault(name_key(name), index)) != index:
            raise InputError(f"{place}: classes {first + 1} and {index + 1} are both named {name!r}. Rename one.")
    check_finite(classes.vectors, place, "class vectors", classes.attributes)
    if not classes.awaits_tower and len(blank := np.flatnonzero(~classes.vectors.any(axis=1))):
        raise InputError(
            f"{place}: the class vector is all zeros for {some([repr(classes.names[i]) for i in blank])}, so nothing "
            "describes the class. Give it at least one attribute, or remove it."
        )


def refuse_totals(place: str | Path, last_name: str, rows: np.ndarray) -> None:
    if name_key(last_name) in ("total", "totals", "grand total", "sum") and rows.size:
        # Columns of words and ticks are not added up.
        sums = rows[:-1].sum(axis=0, dtype=np.float64) * (rows[-1] != 0)
        if np.allclose(rows[-1], sums, 1e-3):
            raise InputError(f"{place}: its last row, {last_name!r}, adds up the others. Remove it.")


def check_limit(place: str | Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{place}: has {count:,} {what}, and the limit is {limit:,}. Use fewer.")


def check_feature_shape(place: str | Path, shape: tuple[int, ...], samples: int) -> None:
    if len(shape) != 2 or shape[0] != samples or shape[1] == 0:
        raise InputError(
            f"{place}: has {samples:,} labels and features of shape {shape}. Give one row of features a label."
        )
    check_limit(place, shape[0], limits.MAX_SAMPLES, "samples")
    check_limit(place, shape[1], limits.MAX_FEATURE_WIDTH, "features a sample")


def check_finite(matrix: np.ndarray, place: str | Path, what: str, columns: tuple[str, ...] | None = None) -> None:
    """Checks in blocks, so that a memory-mapped matrix is never in memory whole."""
    step = max(1, _BLOCK_VALUES // max(1, matrix.shape[1]))
    for start in range(0, len(matrix), step):
        finite = np.isfinite(as_float32(matrix[start : start + step]))
        release_pages(matrix)
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            value = matrix[start + row, column]
            raise InputError(
                f"{place}: the {what} hold {value} at row {start + row + 1}, column "
                f"{repr(columns[column]) if columns else column + 1}. Replace it with a finite number below 3e38."
            )


def as_float32(values: np.ndarray) -> np.ndarray:
    """Converts only if needed. What overflows becomes infinite, for `check_finite` to name."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def zero_based(values: np.ndarray, count: int, place: str | Path, key: str, counted: str) -> np.ndarray:
    """Returns 1-based indices of any numeric type as flat, zero-based int64."""
    if values.size and values.size != max(values.shape, default=1):
        raise InputError(f"{place}: {key!r} has shape {values.shape}. Save it as a single column of numbers.")
    flat = values.ravel().astype(np.float64)
    if len(wrong := np.flatnonzero(~((flat >= 1) & (flat <= count) & (flat == np.floor(flat))))):
        raise InputError(
            f"{place}: entry {wrong[0] + 1} of {key!r} is {flat[wrong[0]]:.12g}, but the {counted} are numbered 1 to "
            f"{count}. Count from 1, and check that the files belong to the same dataset."
        )
    return flat.astype(np.int64) - 1


def _check_range(indices: np.ndarray, count: int, place: str, what: str) -> None:
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise InputError(f"{place}: {what} are {indices.dtype} of shape {indices.shape}. Give a list of integers.")
    if len(wrong := np.flatnonzero((indices < 0) | (indices >= count))):
        raise InputError(
            f"{place}: entry {wrong[0] + 1} of {what} is {indices[wrong[0]]}. Use indices from 0 to {count - 1}."
        )


def _place(dataset: Dataset, *options: str) -> str:
    """Names the file that the first of the options chose, or else the dataset."""
    return next((str(dataset.source[key]) for key in (*options, "path") if key in dataset.source), dataset.name)
