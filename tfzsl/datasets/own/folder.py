"""Reads a user's folder: its classes, and its samples from class folders or from tables."""

import os
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfzsl.class_vectors.class_tables import classes_from_words, named
from tfzsl.data import copies
from tfzsl.data.checks import some
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.data.dataset import Dataset
from tfzsl.data.labelled import LabelledSamples
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import unseen_rows, with_split
from tfzsl.datasets.options import OF_CLASSES, Options
from tfzsl.datasets.originals import original_photos
from tfzsl.datasets.own.class_folders import find_class_folders, read_class_folders, read_labels_in_names
from tfzsl.datasets.own.layout import find_sample_tables, other_tables, split_parts
from tfzsl.datasets.own.listed_samples import finder_for, read_listed_samples
from tfzsl.errors import InputError
from tfzsl.tables.labels import headed_as_labels, possible_labels
from tfzsl.tables.roles import Role, Roles
from tfzsl.tables.sample_table import read_groups, sample_roles
from tfzsl.tables.table_file import is_workbook

_OPTIONS = ("unseen", "copies", "labels_in_names", *OF_CLASSES)


def read_own_data(folder: Path, options: Options) -> Dataset:
    """Without `options.classes`, the classes are those that the samples name."""
    options.allow(f"{folder}, a folder of your own data", *_OPTIONS, "label_column", "group_column", "images")
    has_workbook = any(map(is_workbook, [options.table] if options.table else find_sample_tables(folder)))
    is_sheet_of_samples = has_workbook and not (options.classes and is_workbook(options.classes))
    classes, index = None, None
    if options.classes:
        classes = (replace(options, sheet=None) if is_sheet_of_samples else options).read_classes(options.classes)
        index = ClassIndex.of(classes, options.classes)
    of_samples = options if is_sheet_of_samples else replace(options, sheet=None)
    if options.known and not options.classes:
        return _to_be_scored(folder, options.known, of_samples)
    samples = _read_samples(folder, index, of_samples)
    if not samples.labels:
        raise InputError(f"{options.table or folder}: no sample has one label. {' '.join(samples.notes)} Add some.")
    if classes is None or index is None:
        names = _class_names(samples)
        classes = classes_from_words(names, options.word_vectors) if options.word_vectors else named(names)
        index = ClassIndex(names, folder)
    unseen, (is_tested, notes) = unseen_rows(index, options.unseen), samples.test_samples()
    dataset = replace(samples, notes=samples.notes + notes).dataset(folder.name, classes, index)
    if samples.features is not None:
        return with_split(dataset, unseen, copies.repeated_rows(samples.features), is_tested)
    find_originals = copies.identical_files if options.copies == "exact" else original_photos
    return with_split(dataset, unseen, find_originals(samples.paths or ()), is_tested)


def _to_be_scored(folder: Path, known: ClassTable, options: Options) -> Dataset:
    """Reads samples that come without a class table. They may be of classes that are not `known`."""
    samples = _read_samples(folder, ClassIndex.of(known, folder), options)
    by_key = known.identifiers | {name_key(name): name for name in known.names}
    samples = replace(samples, labels=[by_key.get(name_key(label), label) for label in samples.labels])
    names = _class_names(samples)
    dataset = samples.dataset(folder.name, named(names), ClassIndex(names, folder))
    return replace(dataset, has_drawn_split=True)


def _class_names(samples: LabelledSamples) -> list[str]:
    spellings = {name_key(label): unicodedata.normalize("NFC", label) for label in dict.fromkeys(samples.labels)}
    return sorted(spellings.values())


def _read_samples(folder: Path, index: ClassIndex | None, options: Options) -> LabelledSamples:
    """Chooses between the tables and the folders as the source of the labels, by the rules of docs/data.md."""
    tables: dict[Path, str | None] = {options.table: None} if options.table else find_sample_tables(folder)
    is_stated = options.table or options.label_column or any(path.stem.lower() == "samples" for path in tables)
    homes = [] if options.labels_in_names or (tables and is_stated) else find_class_folders(folder, index)
    # Beside tables, train/ is a part of the split even if "train" is a class.
    classes = {name_key(home.label) for home in homes if home.is_known and not split_parts([home.path])}
    has_folders = len(classes) > (0 if index else 1)
    if tables and not (has_folders or options.labels_in_names):
        return read_listed_samples(folder, tables, index, options)
    about_photos = _photo_tables(folder, tables or dict.fromkeys(other_tables(folder)), options)
    is_asked_for = options.label_column or (options.group_column and any(map(headed_as_labels, about_photos)))
    if not options.labels_in_names and (is_asked_for or not (has_folders and index)):
        rivals = [roles for roles in about_photos if _may_have_labels(roles)]
        if tables and (rivals or len(about_photos) < len(tables)):
            return read_listed_samples(folder, tables, index, options)
        if paths := [roles.table.path for roles in rivals if not _has_labels(roles, classes)]:
            only = _only_table(paths, beside_folders=has_folders and not options.label_column)
            return read_listed_samples(folder, {only: None}, index, options)
    allowed = (*_OPTIONS, "group_column") if about_photos else _OPTIONS
    options.allow(f"{folder}, which has no table of samples that it fits", *allowed)
    if options.labels_in_names:
        samples = read_labels_in_names(folder, index)
    else:
        samples = read_class_folders(folder, homes, has_table=index is not None)
    return _with_groups(samples, folder, about_photos, options)


def _photo_tables(folder: Path, paths: dict[Path, str | None], options: Options) -> list[Roles]:
    found = []
    for path, part in paths.items():
        with suppress(InputError):  # It need not be a table of samples at all.
            found.append(sample_roles(path, options, finder_for(folder, part, options), None))
    return [roles for roles in found if roles.of(Role.PATH)]


def _only_table(paths: list[Path], beside_folders: bool) -> Path:
    names = some([path.name for path in paths])
    if beside_folders:
        raise InputError(
            f"{paths[0].parent}: the labels could be in {names}, or the folders' names. Give --data the table, or "
            "--classes a list of the folders' classes."
        )
    if len(paths) > 1:
        raise InputError(f"{paths[0].parent}: the labels could be in any of {names}. Give --data one of them.")
    return paths[0]


def _may_have_labels(roles: Roles) -> bool:
    return bool(roles.of(Role.LABEL) or headed_as_labels(roles) or possible_labels(roles))


def _has_labels(roles: Roles, classes: set[str]) -> bool:
    return any({*map(name_key, set(roles.table.cells(column)))} == classes for column in headed_as_labels(roles))


def _with_groups(samples: LabelledSamples, folder: Path, tables: list[Roles], options: Options) -> LabelledSamples:
    """A table may give the groups of photos whose labels it does not give."""
    group_of, notes = dict[str, str](), samples.notes
    for roles in (roles for roles in tables if roles.of(Role.GROUP)):
        names, photos = read_groups(roles), finder_for(folder, None, options).photos(roles)
        group_of |= {os.path.normpath(photo): names[row] for row, photo in photos.items()}
        notes += (f"{roles.table.path.name}: groups in {roles.table.listed(roles.of(Role.GROUP))}.",)
    schema = tables[0].schema({}) if tables and options.ignore_columns else None
    groups = [group_of.get(photo, "") for photo in samples.paths or ()]
    return replace(samples, groups=groups, notes=notes, schema=schema)
