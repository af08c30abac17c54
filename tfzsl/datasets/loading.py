"""Recognises the format of a dataset and reads it.

Readers are imported where they are used, so that a mistyped path is answered before SciPy or Pillow loads.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.class_vectors.class_tables import classes_from_words, named, read_class_table
from tfzsl.class_vectors.sentences import encoder_source
from tfzsl.data.checks import check_dataset, some
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.names import ClassIndex
from tfzsl.datasets.own.folder import find_table, read_own_data
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, check_encoding, decode, entries, existing, mentioning_encoding, reading
from tfzsl.formats.workbooks import is_workbook

_TFDS_PREFIX = "tfds:"
_VECTOR_OPTIONS = ("classes", "word_vectors", "text_encoder", "sheet")


@dataclass(frozen=True)
class _Options:
    """The keywords of `load_dataset`, with paths that exist and are absolute."""

    features: Path | None
    splits: Path | None
    images: Path | None
    classes: Path | None
    unseen: list[str] | None
    word_vectors: Path | None
    text_encoder: str | None
    encoding: str | None
    sheet: str | None
    for_tower: bool

    def given(self) -> dict[str, str | list[str]]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "for_tower"}
        return {key: value if key == "unseen" else str(value) for key, value in values.items() if value is not None}

    def allow(self, what: str, *allowed: str) -> None:
        if refused := [key for key in self.given() if key not in (*allowed, "encoding")]:
            raise InputError(f"--{refused[0].replace('_', '-')} does not apply to {what}. Leave it out.")


def load_dataset(
    path: PathLike | None = None,
    *,
    features: PathLike | None = None,
    splits: PathLike | None = None,
    images: PathLike | None = None,
    classes: PathLike | None = None,
    unseen: PathLike | Iterable[str] | None = None,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    text_tower: bool = False,
) -> Dataset:
    """Reads and checks a dataset in any format of docs/data.md.

    Args:
        path: A folder, or "tfds:NAME". The default is the built-in demo, or with `classes` those classes alone.
        features: A benchmark's feature file, as a name inside the folder or a path.
        splits: An xlsa17 split file, likewise, or the folder that holds `att_splits.mat`.
        images: The folder of a benchmark's images, which then replace its features.
        classes: A class table. On a benchmark it replaces the class vectors.
        unseen: The names of the classes to hold out, or a text file with one a line.
        word_vectors: A word2vec or GloVe file in which to look the class names up.
        text_encoder: The sentence-transformers model or folder that embeds the class descriptions.
        encoding: That of the tables and lists, if they are not Unicode.
        sheet: The sheet to read of the class workbook, or else of the workbook of samples.
        text_tower: Whether the backbone will embed the names and descriptions. No sentence encoder is loaded then,
            a row may lack attributes or a description, and class folders need no table.

    Raises:
        InputError: If the data cannot be used, or an option does not apply to its format.
    """
    is_tfds = isinstance(path, str) and path.startswith(_TFDS_PREFIX)
    folder = None if path is None or is_tfds else _folder(path, "--data")
    check_encoding(encoding)
    unseen_names, notes = (None, []) if unseen is None else _unseen_names(unseen, encoding)
    options = _Options(
        features=existing(features, folder) if features else None,
        splits=existing(splits, folder) if splits else None,
        images=_folder(images, "--images") if images else None,
        classes=existing(classes, None if Path(classes).exists() else folder) if classes else None,
        unseen=unseen_names,
        word_vectors=existing(word_vectors) if word_vectors else None,
        text_encoder=encoder_source(text_encoder) if text_encoder else None,
        encoding=encoding or None,
        sheet=sheet,
        for_tower=text_tower,
    )
    if text_tower and (word_vectors or text_encoder):
        flag = "--word-vectors" if word_vectors else "--text-encoder"
        raise InputError(f"{flag}: this backbone embeds the names and descriptions itself. Leave it out.")
    source: dict[str, Any] = ({} if path is None else {"path": str(folder or path)}) | options.given()
    source |= {"text_tower": True} if text_tower else {}
    if path is None and options.classes:
        options.allow("classes without --data", *_VECTOR_OPTIONS)
        table = _read_table(options.classes, options)
        return without_samples(options.classes.name, table, source)
    with mentioning_encoding(notes):
        if folder:
            dataset = _read_folder(folder, options)
        elif is_tfds:
            dataset = _read_tfds(str(path), options)
        else:
            from tfzsl.datasets.demo import load_demo

            options.allow("the built-in demo, which is used when --data is missing")
            dataset = load_demo()
    dataset = replace(
        dataset,
        source=(source if path else {}) | dataset.source,
        notes=(*dataset.classes.notes, *dataset.notes, *notes),
    )
    check_dataset(dataset)
    return dataset


def without_samples(name: str, classes: ClassTable, source: dict[str, Any]) -> Dataset:
    none = np.empty(0, np.int64)
    return Dataset(name, classes, none, Split(none, none, none), images=(), source=source, notes=classes.notes)


def _folder(path: PathLike, flag: str) -> Path:
    folder = existing(path)
    if not folder.is_dir():
        choice = ", and choose the file with --features or --splits" if folder.suffix == ".mat" else ""
        raise InputError(f"{folder}: is a file. Give {flag} the folder that holds it, or that it unpacks to{choice}.")
    return folder


def _unseen_names(unseen: PathLike | Iterable[str], encoding: str | None) -> tuple[list[str], list[str]]:
    """Returns the names, and notes on their file."""
    names = [str(name) for name in ([unseen] if isinstance(unseen, str | os.PathLike) else unseen)]
    is_file = len(names) == 1 and (Path(names[0]).suffix.lower() in (".txt", ".csv") or Path(names[0]).is_file())
    if not is_file and not isinstance(unseen, os.PathLike):
        return names, []
    path = existing(names[0])
    text, notes = decode(path, encoding)
    if not (names := entries(text)):
        raise InputError(f"{path}: is empty. List the unseen classes in it, one a line.")
    return names, notes


def _read_folder(folder: Path, options: _Options) -> Dataset:
    with reading(folder, "a folder"):
        names = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    matlab_files = [name for name in names if name.endswith(".mat")]
    if "dataset.json" in names:
        from tfzsl.datasets.feature_store import read_feature_dataset

        options.allow(f"{folder}, whose classes and split were fixed by 'tfzsl extract'")
        return replace(read_feature_dataset(folder), source={})
    if names & {"data.h5", "knn.h5"}:
        from tfzsl.datasets.ssae_hdf5 import read_ssae_hdf5

        options.allow(f"{folder}, an HDF5 benchmark", *_VECTOR_OPTIONS)
        return _with_other_vectors(read_ssae_hdf5(folder), options)
    if options.features or any("splits" in name or name == "res101.mat" for name in matlab_files):
        if not options.features and "images.txt" in names and "images" in names:
            return _read_publisher("CUB", folder, options)
        return _read_benchmark(folder, options)
    for publisher, signs in (
        ("CUB", {"images.txt", "image_class_labels.txt"}),
        ("AWA2", {"classes.txt", "predicates.txt"}),
        ("FLO", {"imagelabels.mat"}),
    ):
        if signs <= names:
            return _read_publisher(publisher, folder, options)
    class_file = options.classes or find_table(folder, "classes")
    if matlab_files and (options.splits or not class_file):
        return _read_benchmark(folder, options)
    if not (class_file := class_file or find_table(folder, "classes", (".json", ".txt"))):
        return _read_named_by_folders(folder, options)
    options.allow(f"{folder}, a folder of your own data", "unseen", *_VECTOR_OPTIONS)
    samples = find_table(folder, "samples")
    sample_sheet = options.sheet if samples and is_workbook(samples) and not is_workbook(class_file) else None
    classes = _read_table(class_file, replace(options, sheet=None) if sample_sheet else options)
    with mentioning_encoding(classes.notes):
        return read_own_data(folder, classes, class_file, options.unseen, options.encoding, sample_sheet)


def _read_named_by_folders(folder: Path, options: _Options) -> Dataset:
    from tfzsl.datasets.own.class_folders import class_folder_names

    error = _unrecognised(folder)
    if not (options.for_tower and isinstance(error, NoClassTable) and (names := class_folder_names(folder))):
        raise error
    options.allow(f"{folder}, a folder of your own data", "unseen")
    return read_own_data(folder, named(names), folder, options.unseen, options.encoding)


class NoClassTable(InputError):
    """The folder may still be class folders, for a caller that knows the classes."""


def _unrecognised(folder: Path) -> InputError:
    signs = ("att_splits.mat", "image_class_labels.txt", "predicates.txt", "classes.csv", "dataset.json", "data.h5")
    found = {path.parent for sign in signs for depth in ("*", "data/*") for path in folder.glob(f"{depth}/{sign}")}
    if found:
        return InputError(f"{folder}: is not a dataset itself. Choose one inside it: {some(sorted(map(str, found)))}.")
    return NoClassTable(
        f"{folder}: has no classes.csv and is not a known benchmark. Add a classes.csv with a row for each class, or "
        "name one with --classes. docs/data.md lists the formats."
    )


def _read_benchmark(folder: Path, options: _Options) -> Dataset:
    from tfzsl.datasets.xlsa17 import read_xlsa17

    options.allow(f"{folder}, a benchmark with its own split", "features", "splits", "images", *_VECTOR_OPTIONS)
    return _with_other_vectors(read_xlsa17(folder, options.features, options.splits, options.images), options)


def _read_publisher(name: str, folder: Path, options: _Options) -> Dataset:
    from tfzsl.datasets import publishers
    from tfzsl.datasets.xlsa17 import with_attribute_names

    _allow_image_options(options, str(folder), "images")
    images = publishers.read_images(name, folder, options.images)
    if options.splits:
        return _with_other_vectors(with_attribute_names(images.with_split_file(options.splits), [folder]), options)
    classes, notes = _given_classes(images.class_names, options), tuple[str, ...]()
    if classes is None:
        classes, notes = publishers.read_attributes(images, folder)
    dataset = publishers.with_own_split(images, classes, options.classes or folder, options.unseen)
    return replace(dataset, notes=dataset.notes + notes)


def _read_tfds(path: str, options: _Options) -> Dataset:
    _allow_image_options(options, path)
    if not (options.splits or options.classes or options.word_vectors or options.for_tower):
        raise InputError(f"{path}: TFDS has no class vectors. Pass --splits, --classes or --word-vectors.")
    # A mistake in the table should not wait for a download.
    table = _read_table(options.classes, options) if options.classes and not options.splits else None

    from tfzsl.datasets.tfds import read_tfds

    images = read_tfds(path.removeprefix(_TFDS_PREFIX))
    if options.splits:
        return _with_other_vectors(images.with_split_file(options.splits), options)
    classes = table or _given_classes(images.class_names, options) or named(images.class_names)
    return images.with_classes(classes, options.classes or path, options.unseen)


def _allow_image_options(options: _Options, place: str, *more: str) -> None:
    options.allow(f"{place}, a dataset of images", "splits", "unseen", *_VECTOR_OPTIONS, *more)
    if options.splits and options.unseen is not None:
        raise InputError("--splits and --unseen each choose the unseen classes. Pass only one of them.")


def _read_table(path: Path, options: _Options) -> ClassTable:
    return read_class_table(
        path,
        word_vectors=options.word_vectors,
        text_encoder=options.text_encoder,
        encoding=options.encoding,
        sheet=options.sheet,
        for_tower=options.for_tower,
    )


def _given_classes(names: Iterable[str], options: _Options) -> ClassTable | None:
    """Returns the classes that the options describe, if they describe any."""
    if options.classes:
        return _read_table(options.classes, options)
    if options.sheet:
        raise InputError("--sheet chooses a sheet of the class workbook. Pass one with --classes.")
    if options.text_encoder:
        raise InputError("--text-encoder needs descriptions to embed. Pass a table of them with --classes.")
    return classes_from_words(tuple(names), options.word_vectors) if options.word_vectors else None


def _with_other_vectors(dataset: Dataset, options: _Options) -> Dataset:
    """Swaps a benchmark's class vectors for those that the options give. Its classes stay the same."""
    names = dataset.classes.names
    if (classes := _given_classes(names, options)) is None:
        return dataset
    rows = ClassIndex.of(classes, options.classes).rows(names, dataset.name)
    return replace(dataset, classes=replace(classes.take(rows), names=names))
