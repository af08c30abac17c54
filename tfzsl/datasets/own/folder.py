"""Reads a user's folder: its classes, and its samples from class folders or from tables."""

import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.class_vectors.class_tables import named
from tfzsl.data import copies
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import unseen_rows, with_split
from tfzsl.datasets.options import OF_CLASSES, Options
from tfzsl.datasets.own.class_folders import find_class_folders, read_class_folders
from tfzsl.datasets.own.layout import find_sample_tables, split_parts
from tfzsl.datasets.own.listed_samples import read_listed_samples
from tfzsl.datasets.own.samples import Samples
from tfzsl.formats.images import thumbnails
from tfzsl.formats.workbooks import is_workbook
from tfzsl.progress import log

_OPTIONS = ("unseen", "copies", *OF_CLASSES)
_MANY_IMAGES = 2000


def read_own_data(folder: Path, options: Options) -> Dataset:
    """Without `options.classes`, the classes are those that the samples name."""
    options.allow(f"{folder}, a folder of your own data", *_OPTIONS, "label_column", "group_column")
    has_workbook = any(map(is_workbook, find_sample_tables(folder)))
    is_sheet_of_samples = has_workbook and not (options.classes and is_workbook(options.classes))
    classes, index = None, None
    if options.classes:
        classes = (replace(options, sheet=None) if is_sheet_of_samples else options).read_classes(options.classes)
        index = ClassIndex.of(classes, options.classes)
    of_samples = options if is_sheet_of_samples else replace(options, sheet=None)
    if options.known and not options.classes:
        return _to_be_scored(folder, options.known, of_samples)
    samples = _read_samples(folder, index, of_samples)
    if classes is None or index is None:
        names = _class_names(samples)
        classes = Options(word_vectors=options.word_vectors).classes_for(names) or named(names)
        index = ClassIndex(names, folder)
    unseen, (is_tested, notes) = unseen_rows(index, options.unseen), samples.test_samples()
    dataset = replace(samples, notes=samples.notes + notes).dataset(folder.name, classes, index)
    return with_split(dataset, unseen, _originals(dataset, options.copies != "exact"), is_tested)


def _to_be_scored(folder: Path, known: ClassTable, options: Options) -> Dataset:
    """Reads samples that come without a class table. They may be of classes that are not `known`."""
    samples = _read_samples(folder, ClassIndex.of(known, folder), options)
    by_key = known.identifiers | {name_key(name): name for name in known.names}
    samples = replace(samples, labels=[by_key.get(name_key(label), label) for label in samples.labels])
    names = _class_names(samples)
    dataset = samples.dataset(folder.name, named(names), ClassIndex(names, folder))
    return replace(dataset, has_drawn_split=True)


def _class_names(samples: Samples) -> list[str]:
    spellings = {name_key(label): unicodedata.normalize("NFC", label) for label in dict.fromkeys(samples.labels)}
    return sorted(spellings.values())


def _read_samples(folder: Path, index: ClassIndex | None, options: Options) -> Samples:
    """Folders that name known classes go before any table but `samples.csv`, unless a flag names a table's column."""
    tables = find_sample_tables(folder)
    is_stated = options.label_column or options.group_column or any(path.stem.lower() == "samples" for path in tables)
    class_folders = [] if tables and (is_stated or not index) else find_class_folders(folder, index)
    # Beside tables, train/ is a part of the split even if "train" is a class.
    if tables and not any(each.is_known and not split_parts([each.path]) for each in class_folders):
        return read_listed_samples(folder, tables, options, options.schema)
    options.allow(f"{folder}, which has no table of samples", *_OPTIONS)
    return read_class_folders(folder, class_folders, has_table=index is not None)


def _originals(dataset: Dataset, with_near_copies: bool) -> np.ndarray:
    if dataset.features is not None:
        return copies.repeated_rows(dataset.features)
    images = dataset.images or ()
    originals = copies.identical_files(images)
    distinct, inverse = np.unique(originals, return_inverse=True)
    if not with_near_copies or len(distinct) < 2:
        return originals
    if len(distinct) > _MANY_IMAGES:
        log.info("Looking for near copies among %s images. `--copies exact` skips this.", f"{len(distinct):,}")
    return distinct[copies.near_copies(thumbnails([images[index] for index in distinct]))][inverse]
