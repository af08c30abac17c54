"""Reads the benchmark layout of Xian et al. (2018): a feature file and a split file, both MATLAB."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl import limits
from tfzsl.data import checks
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset, Split
from tfzsl.datasets.benchmark_lists import find_attribute_names, join_by_file_name
from tfzsl.datasets.options import NUMBERED_NOTE
from tfzsl.errors import InputError
from tfzsl.formats.images import sort_files
from tfzsl.formats.matlab import MatFile

SPLIT_FILE = "att_splits.mat"


def read_xlsa17(folder: Path, features: Path | None, splits: Path | None, images: Path | None) -> Dataset:
    """Reads a benchmark folder. With `images`, the samples are images and the features are not read."""
    split_file = find_split_file(splits or folder)
    samples = MatFile(features) if features else find_sample_file(folder, "image_files" if images else "features")
    dataset = read_labels_and_split(samples, split_file, folder.name)
    dataset = with_attribute_names(dataset, [split_file.parent, *([images, images.parent] if images else [])])
    if images:
        paths = [str(path) for path in sort_files(images)[0]]
        return with_images(dataset, samples, paths, images)[0]
    if "features" in samples:
        return replace(dataset, features=_read_features(samples, len(dataset.labels)))
    note = f"{samples.path.name} has labels but no features. To train, add a feature file or pass --images."
    return replace(dataset, notes=(*dataset.notes, note))


def find_split_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if not (path / SPLIT_FILE).is_file():
        raise InputError(f"{path}: has no {SPLIT_FILE}. Add it, or name the split file with --splits.")
    return path / SPLIT_FILE


def find_sample_file(folder: Path, wanted: str) -> MatFile:
    """Returns `res101.mat`, or else the file with labels, preferring one that has the `wanted` variable."""
    if (folder / "res101.mat").is_file():
        return MatFile(folder / "res101.mat")
    paths = [path for path in sorted(folder.glob("*.mat")) if not path.name.startswith(".")]
    files = [MatFile(path) for path in paths if "splits" not in path.name]
    candidates = [file for file in files if wanted in file] or [file for file in files if "labels" in file]
    if not candidates:
        raise InputError(
            f"{folder}: has no .mat file with 'labels' and {wanted!r}, to which the split's row numbers refer. "
            "Put the benchmark's res101.mat beside the split file."
        )
    if wanted == "features" and len(candidates) > 1:
        names = ", ".join(file.path.name for file in candidates)
        raise InputError(f"{folder}: has several feature files ({names}). Choose one with --features.")
    return candidates[0]


def read_labels_and_split(samples: MatFile, split_path: Path, name: str) -> Dataset:
    """Returns the dataset without its features or images."""
    splits = MatFile(split_path)
    numbers = samples.numbers("labels")
    classes, notes = _read_classes(splits, numbers.max(initial=0))
    labels = checks.zero_based(numbers, len(classes), samples.path, "labels", f"classes of {split_path.name}")

    def part(key: str) -> np.ndarray:
        return checks.zero_based(splits.numbers(key), len(labels), split_path, key, f"samples of {samples.path.name}")

    seen_test, unseen_test = part("test_seen_loc"), part("test_unseen_loc")
    if "trainval_loc" in splits or "train_loc" not in splits:
        train = part("trainval_loc")
    else:
        # In most releases these two include the seen test samples.
        keys = [key for key in ("train_loc", "val_loc") if key in splits]
        train = np.setdiff1d(np.concatenate([part(key) for key in keys]), np.concatenate([seen_test, unseen_test]))
        notes += (f"{split_path.name} has no trainval_loc, so {' and '.join(keys)}, less the test samples, train.",)
    source = {"features": str(samples.path), "splits": str(split_path)}
    dataset = Dataset(name, classes, labels, Split(train, seen_test, unseen_test), source=source, notes=notes)
    if "val_loc" not in splits:
        return dataset
    is_validation = np.isin(train + 1, splits.numbers("val_loc"))
    official = np.setdiff1d(labels[train[is_validation]], labels[train[~is_validation]])
    return replace(dataset, validation_classes=official if len(official) else None)


def with_attribute_names(dataset: Dataset, folders: list[Path]) -> Dataset:
    """Names the attributes from a publisher's list, whose order xlsa17 keeps."""
    classes = dataset.classes
    attributes = classes.attributes or find_attribute_names(folders, classes.vectors.shape[1])
    return replace(dataset, classes=replace(classes, attributes=attributes))


def with_images(
    dataset: Dataset, samples: MatFile, paths: Sequence[str], place: str | Path
) -> tuple[Dataset, list[int]]:
    """Returns the dataset with the images that its sample file lists, and their indices in `paths`."""
    listed = samples.names("image_files")
    if len(listed) != len(dataset.labels):
        raise InputError(
            f"{samples.path}: has {len(listed):,} 'image_files' and {len(dataset.labels):,} 'labels'. "
            "Save one of each for every sample."
        )
    found = join_by_file_name(listed, paths, samples.path, place)
    notes = dataset.notes
    if repeats := len(found) - len(set(found)):
        notes += (f"{repeats:,} samples share an image with another, as aPY's boxes do. Whole images are used.",)
    return replace(dataset, images=tuple(paths[index] for index in found), notes=notes), found


def _read_features(samples: MatFile, count: int) -> np.ndarray:
    shape = samples.shapes["features"]
    # The official files are dimension by count. Files saved from NumPy are often the other way round.
    is_by_rows = len(shape) == 2 and shape[0] == count != shape[1]
    checks.check_feature_shape(samples.path, shape if is_by_rows else shape[::-1], count)
    features = samples.numbers("features")
    return np.ascontiguousarray(checks.as_float32(features if is_by_rows else features.T))


def _read_classes(splits: MatFile, highest_label: float) -> tuple[ClassTable, tuple[str, ...]]:
    splits.require("att")
    if len(shape := splits.shapes["att"]) != 2:
        raise InputError(f"{splits.path}: 'att' has shape {shape}. Save it as a matrix, dimension by class.")
    names = tuple(splits.names("allclasses_names")) if "allclasses_names" in splits else None
    # The official files are dimension by class. Files saved from NumPy are often the other way round.
    is_by_rows = shape[0] == (highest_label if names is None else len(names)) != shape[1]
    checks.check_limit(splits.path, shape[0 if is_by_rows else 1], limits.MAX_CLASSES, "classes")
    vectors = np.ascontiguousarray(checks.as_float32(splits.numbers("att") if is_by_rows else splits.numbers("att").T))
    transposed = f"'att' of {splits.path.name} is transposed, and was read as {shape[0]} classes of {shape[1]} numbers."
    notes: tuple[str, ...] = (transposed,) if is_by_rows else ()
    if names is None:
        names = tuple(str(number + 1) for number in range(len(vectors)))
        notes += (NUMBERED_NOTE,)
    attributes = tuple(splits.names("attribute_names")) if "attribute_names" in splits else None
    if attributes and len(attributes) != vectors.shape[1]:
        attributes = None
    classes = ClassTable(names, vectors, attributes)
    checks.check_classes(classes, splits.path)
    return classes, notes
