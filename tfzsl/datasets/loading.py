"""Recognises the format of a dataset and reads it.

Readers are imported where they are used, so that a mistyped path is answered before SciPy or Pillow loads.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfzsl.class_vectors.class_tables import named
from tfzsl.class_vectors.sentences import encoder_source
from tfzsl.data.checks import check_dataset, some
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.data.dataset import Dataset
from tfzsl.data.splitting import NO_SPLIT
from tfzsl.datasets.options import OF_CLASSES, Options, unseen_names
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, existing, reading
from tfzsl.tables.records import RECORD_SUFFIXES
from tfzsl.tables.roles import refuse_unknown_columns
from tfzsl.tables.table import TABLE_SUFFIXES

_TFDS_PREFIX = "tfds:"
_SEEN_OR_NOT = re.compile(r"(?:^\W*|[,;] ?)((?:un)?seen)(?: ?class(?:es)?)?(?=\W*$|[,;])")
_PUBLISHERS_FILES = {
    "CUB": {"images.txt", "image_class_labels.txt"},
    "AWA2": {"classes.txt", "predicates.txt"},
    "FLO": {"imagelabels.mat"},
}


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
    copies: str | None = None,
    labels_in_names: bool = False,
    text_tower: bool = False,
    known: ClassTable | None = None,
    schema: dict[str, Any] | None = None,
    **tables: Any,
) -> Dataset:
    """Reads and checks a dataset in any format of docs/data.md.

    Args:
        path: A folder, a table of samples, a benchmark's `.mat` file, or "tfds:NAME". The default is the built-in
            demo, or with `classes` those classes alone.
        features: A benchmark's feature file, as a name inside the folder or a path.
        splits: An xlsa17 split file, likewise, or the folder that holds `att_splits.mat`.
        images: The folder of a table's images, or of a benchmark's, which then replace its features.
        classes: A class table. On a benchmark it replaces the class vectors.
        unseen: The names of the classes to hold out, or a text file with one a line.
        word_vectors: A word2vec or GloVe file in which to look the class names up.
        text_encoder: The sentence-transformers model or folder that embeds the class descriptions.
        copies: "exact" keeps only identical image files on one side of the split, and not near copies too.
        labels_in_names: Whether each photo's file name starts with its class.
        text_tower: Whether the backbone will embed the names and descriptions. No sentence encoder is loaded then,
            and a row may lack attributes or a description.
        known: The classes of a classifier that is to be scored. Samples without a class table are matched to them.
        schema: That of the table of samples on which the classifier was trained, by which this one is then read.
        **tables: `encoding`, `sheet`, `name_column`, `label_column`, `group_column`, `ignore_columns` and
            `keep_columns`, which say how to read the tables. See docs/tables.md.

    Raises:
        InputError: If the data cannot be used, or an option does not apply to its format.
    """
    is_tfds = isinstance(path, str) and path.startswith(_TFDS_PREFIX)
    folder = given = None if path is None or is_tfds else existing(path)
    table = None
    if given and given.is_file():
        folder = given.parent
        if given.suffix.lower() == ".mat":
            features, splits = (features, given) if "splits" in given.name else (given, splits)
            given = folder
        elif given.suffix.lower() not in (*TABLE_SUFFIXES, *RECORD_SUFFIXES, ".txt", ".xlsm"):
            raise InputError(f"{given}: is no table. Give --data the folder that holds it, or that it unpacks to.")
        else:
            table = given
    for key in ("ignore_columns", "keep_columns"):
        columns = tables.get(key) or ()
        tables[key] = [columns] if isinstance(columns, str) else list(map(str, columns)) or ()
    options = Options(
        table=table,
        features=existing(features, folder) if features else None,
        splits=existing(splits, folder) if splits else None,
        images=existing(images) if images else None,
        classes=existing(classes, None if Path(classes).exists() else folder) if classes else None,
        unseen=None if unseen is None else unseen_names(unseen, tables.get("encoding")),
        word_vectors=existing(word_vectors) if word_vectors else None,
        text_encoder=encoder_source(text_encoder) if text_encoder else None,
        copies=copies,
        labels_in_names=labels_in_names,
        text_tower=text_tower,
        known=known,
        schema=schema,
        **tables,
    )
    if path is not None:
        dataset = _read_folder(folder, options) if folder else _read_tfds(str(path), options)
        dataset = replace(dataset, source={"path": str(given or path)} | options.given() | dataset.source)
    elif options.classes:
        options.allow("classes without --data", *OF_CLASSES)
        alone = options.read_classes(options.classes)
        refuse_unknown_columns(options, alone.schema)
        _refuse_false_classes(alone, options.classes)
        return without_samples(options.classes.name, alone, options.given())
    else:
        from tfzsl.datasets.demo import load_demo

        options.allow("the built-in demo, which is used when --data is missing")
        dataset = load_demo()
    refuse_unknown_columns(options, dataset.classes.schema, dataset.schema)
    check_dataset(dataset, needs_training=known is None)
    if known is None and not dataset.backbone:  # Stored features open as they are.
        _refuse_false_classes(dataset.classes, options.classes or given or path)
    return replace(dataset, notes=(*dataset.classes.notes, *dataset.notes))


def without_samples(name: str, classes: ClassTable, source: dict[str, Any]) -> Dataset:
    return Dataset(name, classes, NO_SPLIT.train, NO_SPLIT, images=(), source=source, notes=classes.notes)


def _refuse_false_classes(classes: ClassTable, place: object) -> None:
    if len(classes) == 1:
        raise InputError(
            f"{place}: gives only the class {classes.names[0]!r}, and a classifier needs two. Add classes, or choose "
            "their column with --label-column or --name-column."
        )
    if {"seen", "unseen"} <= {word for name in classes.names for word in _SEEN_OR_NOT.findall(name_key(name))}:
        raise InputError(
            f"{place}: 'seen' and 'unseen' would be classes. Give --classes a plain list of classes, and name those "
            "to hold out with --unseen."
        )


def _read_folder(folder: Path, options: Options) -> Dataset:
    with reading(folder, "a folder"):
        names = set() if options.table else {entry.name for entry in folder.iterdir() if entry.name[0] != "."}
    if "dataset.json" in names:
        from tfzsl.datasets.feature_store import read_feature_dataset

        options.allow(f"{folder}, whose classes and split were fixed by 'tfzsl extract'")
        return read_feature_dataset(folder)
    if names & {"data.h5", "knn.h5"}:
        from tfzsl.datasets.ssae_hdf5 import read_ssae_hdf5

        options.allow(f"{folder}, an HDF5 benchmark", *OF_CLASSES)
        return options.with_given_vectors(read_ssae_hdf5(folder))
    matlab_files = [name for name in names if name.endswith(".mat")]
    has_split_file = any("splits" in name or name == "res101.mat" for name in matlab_files)
    # CUB's own folder may hold xlsa17's files too.
    if options.features or (has_split_file and not names >= {"images.txt", "images"}):
        return _read_xlsa17(folder, options)
    if publisher := next((name for name, files in _PUBLISHERS_FILES.items() if files <= names), None):
        return _read_publisher(publisher, folder, options)
    from tfzsl.datasets.own.layout import find_class_table

    class_file = options.classes or find_class_table(folder)
    if has_split_file or (matlab_files and (options.splits or not class_file)):
        return _read_xlsa17(folder, options)
    if not (class_file or options.table):
        _refuse_folder_of_datasets(folder)
    from tfzsl.datasets.own.folder import read_own_data

    return read_own_data(folder, replace(options, classes=class_file))


def _refuse_folder_of_datasets(folder: Path) -> None:
    signs = ("att_splits.mat", "image_class_labels.txt", "predicates.txt", "classes.csv", "dataset.json", "data.h5")
    found = {path.parent for sign in signs for depth in ("*", "data/*") for path in folder.glob(f"{depth}/{sign}")}
    if found:
        raise InputError(f"{folder}: is not a dataset itself. Choose one inside it: {some(sorted(map(str, found)))}.")


def _read_xlsa17(folder: Path, options: Options) -> Dataset:
    from tfzsl.datasets.xlsa17 import read_xlsa17

    options.allow(f"{folder}, a benchmark with its own split", "features", "splits", "images", *OF_CLASSES)
    return options.with_given_vectors(read_xlsa17(folder, options.features, options.splits, options.images))


def _read_publisher(name: str, folder: Path, options: Options) -> Dataset:
    from tfzsl.datasets import publishers
    from tfzsl.datasets.xlsa17 import with_attribute_names

    _allow_image_options(options, str(folder), "images")
    images = publishers.read_images(name, folder, options.images)
    if options.splits:
        return options.with_given_vectors(with_attribute_names(images.with_split_file(options.splits), [folder]))
    table, names = options.for_benchmark(images.class_names, folder)
    images = replace(images, class_names=names)
    classes = table or publishers.read_attributes(images, folder)
    return publishers.with_own_split(images, classes, options.classes or folder, options.unseen)


def _read_tfds(path: str, options: Options) -> Dataset:
    _allow_image_options(options, path)
    if not (options.splits or options.classes or options.word_vectors or options.text_tower):
        raise InputError(f"{path}: TFDS has no class vectors. Pass --splits, --classes or --word-vectors.")
    # A mistake in the table should not wait for a download.
    table = options.read_classes(options.classes) if options.classes and not options.splits else None

    from tfzsl.datasets.tfds import read_tfds

    images = read_tfds(path.removeprefix(_TFDS_PREFIX))
    if options.splits:
        return options.with_given_vectors(images.with_split_file(options.splits))
    classes = table or options.classes_for(images.class_names) or named(images.class_names)
    return images.with_classes(classes, options.classes or path, options.unseen)


def _allow_image_options(options: Options, place: str, *more: str) -> None:
    options.allow(f"{place}, a dataset of images", "splits", "unseen", *OF_CLASSES, *more)
    if options.splits and options.unseen is not None:
        raise InputError("--splits and --unseen each choose the unseen classes. Pass only one of them.")
