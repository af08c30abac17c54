"""Reads a user's folder: a class table, with images in a folder a class or with a table of samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import split_by_names
from tfzsl.errors import InputError
from tfzsl.formats.tables import TABLE_SUFFIXES, Table

# Fewer rows may count up by chance.
_ROWS_TO_SUSPECT_AN_ID = 10


def find_table(folder: Path, stem: str) -> Path | None:
    """Returns `stem.csv`, `.tsv` or `.xlsx`, in any case."""
    names = {stem + suffix for suffix in TABLE_SUFFIXES}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder}: has both {found[0].name} and {found[1].name}. Keep one of them there.")
    return found[0] if found else None


def read_own_data(folder: Path, classes: ClassTable, class_file: Path, unseen: Sequence[str] | None) -> Dataset:
    index = ClassIndex(classes.names, class_file)
    features = feature_names = images = None
    if sample_file := find_table(folder, "samples"):
        table = Table(sample_file)
        (label_column,), path_column = table.require(["label"]), table.find("path")
        labels = _read_labels(table, label_column, index)
        columns = table.without_row_numbers([c for c in table.columns if c not in (label_column, path_column)])
        if path_column is None:
            features, feature_names, notes = _read_features(table, columns)
        else:
            images = tuple(_image_path(folder, cell) for cell in table.texts(path_column).values())
            ignored = some([repr(table.header[column]) for column in columns])
            notes = (f"{sample_file.name} lists images, so these columns are ignored: {ignored}.",) if ignored else ()
    else:
        images, labels, notes = _read_class_folders(folder, index)
    split = split_by_names(labels, classes.names, unseen, class_file)
    return Dataset(folder.name, classes, labels, split, features, images, feature_names, notes=notes)


def _read_labels(table: Table, column: int, index: ClassIndex) -> np.ndarray:
    cells, rows = table.texts(column), {}
    for number, name in cells.items():
        if name not in rows:
            rows[name] = index.row(name, table.place(number, column))
    return np.array([rows[name] for name in cells.values()], np.int64)


def _read_features(table: Table, columns: list[int]) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
    if not columns:
        raise InputError(f"{table.path}: has only labels. Add numeric feature columns, or a 'path' column.")
    check_limit(table.path, len(columns), limits.MAX_FEATURE_WIDTH, "features a sample")
    names, features = table.headings(columns), table.numbers(columns, ", or remove the column")
    counts_up = (np.diff(features, axis=0) == 1).all(axis=0) & (len(features) >= _ROWS_TO_SUSPECT_AN_ID)
    notes = tuple(
        f"Column {names[column]!r} of {table.path.name} counts the rows, and is used as a feature. Remove it."
        for column in np.flatnonzero(counts_up)
    )
    return features, names, notes


def _image_path(folder: Path, cell: str) -> str:
    relative = cell.replace("\\", "/")
    in_images = folder / "images" / relative
    return str(in_images if not (folder / relative).exists() and in_images.exists() else folder / relative)


def _read_class_folders(folder: Path, index: ClassIndex) -> tuple[tuple[str, ...], np.ndarray, tuple[str, ...]]:
    from tfzsl.formats.images import find_images, is_hidden

    root = next((path for path in sorted(folder.iterdir()) if path.name.lower() == "images" and path.is_dir()), folder)
    images: list[str] = []
    labels: list[int] = []
    empty: list[str] = []
    for class_folder in sorted(path for path in root.iterdir() if path.is_dir() and not is_hidden(path.name)):
        if found := find_images(class_folder):
            labels += [index.row(class_folder.name, class_folder)] * len(found)
            images += map(str, found)
        else:
            empty.append(class_folder.name)
    if not images:
        raise InputError(
            f"{root}: has no images in folders named after classes. Put JPEG, PNG or WebP files in "
            "images/<class name>/, or add a samples.csv."
        )
    notes = (f"Folders without images in a known format: {some(empty)}.",) if empty else ()
    return tuple(images), np.array(labels, np.int64), notes
