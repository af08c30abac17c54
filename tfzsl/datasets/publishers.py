"""Reads CUB-200-2011, Animals with Attributes 2 and Flowers-102 as their publishers ship them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data import checks
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.datasets.benchmark_lists import find_attribute_names, join_by_file_name, read_numbered
from tfzsl.datasets.labelled_images import LabelledImages
from tfzsl.errors import InputError
from tfzsl.formats.images import sort_files
from tfzsl.formats.matlab import MatFile
from tfzsl.formats.reading import read_lines, read_text, reading

# The unseen classes of xlsa17's proposed split, by the publishers' numbers or names.
_CUB_UNSEEN = (
    *(4, 12, 23, 26, 28, 31, 33, 43, 45, 49, 52, 55, 70, 72, 77, 84, 87, 91, 94, 97, 98, 103, 104, 111, 113, 119),
    *(123, 124, 127, 130, 132, 136, 138, 139, 143, 148, 156, 157, 161, 163, 164, 165, 168, 169, 173, 180, 188),
    *(190, 191, 200),
)
_AWA2_UNSEEN = ("bat", "blue+whale", "bobcat", "dolphin", "giraffe", "horse", "rat", "seal", "sheep", "walrus")
_FLOWERS_UNSEEN = range(1, 21)
_ATTRIBUTE_FILES = {
    "CUB": ["attributes/class_attribute_labels_continuous.txt"],
    "AWA2": ["predicate-matrix-continuous.txt", "predicate-matrix-binary.txt"],
}
_UNKNOWN = -1


def read_images(name: str, folder: Path, images: Path | None) -> LabelledImages:
    """Reads the folder of "CUB", "AWA2" or "FLO". `images` is where the images are, if not in their usual place."""
    layouts = {"CUB": (_read_cub, "images"), "AWA2": (_read_awa2, "JPEGImages"), "FLO": (_read_flowers, "jpg")}
    reader, usual = layouts[name]
    root = images or folder / usual
    paths = [str(path) for path in sort_files(root)[0]]
    if not paths:
        raise InputError(f"{root}: has no images. Unpack the dataset's images there, or pass --images.")
    paths, labels, class_names = reader(folder, root, paths)
    return LabelledImages(name, str(folder), paths, paths, labels, class_names)


def read_attributes(images: LabelledImages, folder: Path) -> ClassTable:
    """Returns the publisher's class attributes, continuous ones if they are there."""
    names = _ATTRIBUTE_FILES.get(images.name, [])
    if not (path := next((folder / name for name in names if (folder / name).is_file()), None)):
        remedy = f"Add {' or '.join(names)}, or pass" if names else "Pass"
        raise InputError(f"{folder}: has no class vectors. {remedy} --splits (from xlsa17) or --classes.")
    with reading(path, "a matrix of numbers"):
        vectors = np.array([line.split() for line in read_lines(path)], np.float32, ndmin=2)
    classes = ClassTable(tuple(images.class_names), vectors, find_attribute_names([folder], vectors.shape[1]))
    checks.check_classes(classes, path)
    if not (unknown := vectors == _UNKNOWN).any():
        return classes
    means = np.where(unknown, 0, vectors).sum(axis=0) / np.maximum((~unknown).sum(axis=0), 1)
    note = f"{unknown.sum()} unknown (-1) entries of {path.name} were replaced by their attribute's mean."
    return replace(classes, vectors=np.where(unknown, means, vectors).astype(np.float32), notes=(note,))


def with_own_split(images: LabelledImages, classes: ClassTable, origin: Path, unseen: Sequence[str] | None) -> Dataset:
    """Holds out the named classes, or else those that xlsa17 does."""
    only_identifiers_match = classes.identifiers and None in ClassIndex(classes.names, "").match(images.class_names)
    if images.name == "FLO" and (all(name.isdigit() for name in classes.names) or only_identifiers_match):
        images = replace(images, class_names=_numbers(len(images.class_names)))
    # Other people's data in AwA2's layout has none of its classes.
    if unseen is not None or (images.name == "AWA2" and set(_AWA2_UNSEEN).isdisjoint(images.class_names)):
        return images.with_classes(classes, origin, unseen)
    numbers = _CUB_UNSEEN if images.name == "CUB" else _FLOWERS_UNSEEN
    numbered = [name for number, name in enumerate(images.class_names, 1) if number in numbers]
    dataset = images.with_classes(classes, origin, _AWA2_UNSEEN if images.name == "AWA2" else numbered)
    note = (
        "The unseen classes are xlsa17's, but the seen test images are a fifth chosen here, so figures differ a "
        "little from published ones. Pass --splits for xlsa17's exact split."
    )
    return replace(dataset, notes=(note, *dataset.notes))


def _read_cub(folder: Path, root: Path, paths: list[str]) -> tuple[list[str], np.ndarray, list[str]]:
    names, files = read_numbered(folder / "classes.txt"), read_numbered(folder / "images.txt")
    label_file = folder / "image_class_labels.txt"
    with reading(label_file, "a list of class numbers"):
        numbers = np.array(read_numbered(label_file), np.float64)
    if len(numbers) != len(files):
        raise InputError(
            f"{label_file}: has {len(numbers):,} labels for the {len(files):,} lines of images.txt. Download it again."
        )
    labels = checks.zero_based(numbers, len(names), label_file, "labels", "classes of classes.txt")
    return [paths[i] for i in join_by_file_name(files, paths, folder / "images.txt", root)], labels, names


def _read_awa2(folder: Path, root: Path, paths: list[str]) -> tuple[list[str], np.ndarray, list[str]]:
    names = read_numbered(folder / "classes.txt")
    labels = ClassIndex(names, folder / "classes.txt").rows((Path(path).parent.name for path in paths), root)
    return paths, labels, names


def _read_flowers(folder: Path, root: Path, paths: list[str]) -> tuple[list[str], np.ndarray, list[str]]:
    label_file, names = folder / "imagelabels.mat", _numbers(102)
    labels = checks.zero_based(MatFile(label_file).numbers("labels"), len(names), label_file, "labels", "classes")
    # The publisher gives no names, but this list of them often travels with the dataset.
    if (name_file := folder / "cat_to_name.json").is_file():
        with reading(name_file, "a JSON object of names by class number"):
            by_number = json.loads(read_text(name_file))
            names = [str(by_number[number]) for number in names]
    files = [f"image_{number + 1:05}.jpg" for number in range(len(labels))]
    return [paths[i] for i in join_by_file_name(files, paths, label_file, root)], labels, names


def _numbers(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]
