"""Reads a table of samples: a label for each, with its features or the path of its image."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit
from tfzsl.data.classes import name_key
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.formats.cells import is_whole
from tfzsl.formats.csv_output import from_text
from tfzsl.formats.false_features import leave_out_false_features
from tfzsl.formats.roles import VALUES, Role, Roles
from tfzsl.formats.sources import open_source
from tfzsl.formats.table_options import TableOptions
from tfzsl.formats.tables import Table
from tfzsl.formats.values import read_numbers

# The first set that a table has a heading from gives its labels.
_LABEL_HEADINGS = ({"label"}, NAME_HEADINGS - {"name", "names"}, {"target", "class id", "label id", "category id"})
_FILE_HEADING = re.compile(r"(file|image|img|photo) ?(name|path|file)?|path")
_BOOKKEEPING_HEADING = re.compile(r"split|is (train|test|val).*|group|patient|subject|participant|session|recording")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "valid")
# Beside images, fewer columns of numbers than this are facts about them, such as an age.
_FEWEST_FEATURES_BESIDE_IMAGES = 10


class NoLabels(InputError):
    """The table does not say which class its samples are of."""


@dataclass(frozen=True, eq=False)
class SampleTable:
    """One entry a sample in each list and array.

    Attributes:
        rows: Each sample's row in the file.
        features: float32 `[samples, width]`, unless the table lists images in `paths`.
        groups: int64 indices into `group_names`, with `--group-column`.
        splits: "train", "valid" or "test", if a column says so.
        schema: The columns' roles and how their numbers were spelt, as JSON values.
    """

    path: Path
    rows: np.ndarray
    labels: list[str]
    features: np.ndarray | None
    feature_names: tuple[str, ...] | None
    paths: list[str] | None
    groups: np.ndarray | None
    group_names: tuple[str, ...] | None
    splits: list[str] | None
    schema: dict[str, Any]
    notes: tuple[str, ...]

    def place(self, sample: int) -> str:
        return f"{self.path}, row {self.rows[sample]}"


def read_sample_table(
    path: Path,
    options: TableOptions | None = None,
    *,
    is_image: Callable[[str], bool] | None = None,
    schema: dict[str, Any] | None = None,
) -> SampleTable:
    """Reads a table of samples, without knowing the classes.

    `is_image` tells whether a cell names an image that exists. `schema` is that of the dataset's first table.
    """
    options = options or TableOptions()
    headings = {"path", "filename", "file name", name_key(options.label_column or "label")}.union(*_LABEL_HEADINGS)
    table = Table(open_source(path, options, headings))
    roles = _sample_roles(table, options, schema)
    image_column = None if roles.saved_headings(*VALUES) else _image_column(roles, is_image)
    labels = _labels(roles, image_column is not None)
    features, names, paths, spelling = None, None, None, dict[str, Any]()
    if image_column is None:
        features, names, spelling = _features(roles, labels)
    else:
        check_limit(path, len(labels), limits.MAX_LISTED_IMAGES, "rows")
        roles.give(Role.IGNORED, roles.of(*VALUES))
        roles[image_column], paths = Role.PATH, table.filled_cells(image_column)
    groups = group_names = None
    for column in roles.of(Role.GROUP):
        cells = [re.sub(r"^(\d+)\.0+$", r"\1", name_key(cell)) for cell in table.filled_cells(column)]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(cells))}
        groups, group_names = np.array([numbers[cell] for cell in cells], np.int64), tuple(numbers)
    splits = next((_splits(table, column) for column in roles.of(Role.SPLIT)), None)
    notes = (roles.note(), *table.notes)
    if len(roles.of(Role.LABEL)) > 1:  # One-hot headings are classes, which a schema must not pass on.
        for column in roles.of(Role.LABEL):
            del roles[column]
    schema = roles.schema(spelling)
    return SampleTable(path, table.rows, labels, features, names, paths, groups, group_names, splits, schema, notes)


def _sample_roles(table: Table, options: TableOptions, schema: dict[str, Any] | None) -> Roles:
    roles = Roles(table, options, schema)
    stated = [table.stated("--label-column", options.label_column)] if options.label_column else []
    found = ([column for column, key in roles.headings.items() if key in keys] for keys in _LABEL_HEADINGS)
    labels = stated or table.find(roles.saved_headings(Role.LABEL)) or next(filter(None, found), [])
    if len(labels) > 1:
        raise InputError(f"{table.path}: the labels may be any of {table.listed(labels)}. Choose with --label-column.")
    for column in sorted(roles.headings.keys() - labels):
        cells, heading = table.top(column), roles.headings[column]
        if roles[column] == Role.WORDS:
            is_split = not roles.of(Role.SPLIT) and (heading == "split" or all(c.lower() in _SPLITS for c in cells))
            roles[column] = Role.NUMBERS if column in roles.kept else Role.SPLIT if is_split else Role.TEXT
        elif _BOOKKEEPING_HEADING.fullmatch(heading) and column not in roles.kept:
            roles[column] = Role.IDENTIFIER if all(is_whole(c) or c.isalpha() for c in cells) else roles[column]
    if options.group_column:
        if (column := table.stated("--group-column", options.group_column)) in labels:
            raise InputError(f"--group-column: {table.key(column)!r} has the labels of {table.path}. Give another.")
        roles[column] = Role.GROUP
    roles.give(Role.LABEL, labels)
    return roles


def _image_column(roles: Roles, is_image: Callable[[str], bool] | None) -> int | None:
    table, others = roles.table, [column for column in roles.of(Role.IDENTIFIER, Role.TEXT) if roles.headings[column]]
    for column in table.find([*roles.saved_headings(Role.PATH), "path"]):
        if roles[column] != Role.IGNORED:
            return column
    headed = [column for column in others + roles.of(Role.NUMBERS) if _FILE_HEADING.fullmatch(roles.headings[column])]
    found = [column for column in headed + others if is_image and any(map(is_image, table.cells(column, 5)))]
    numeric = set(roles.of(*VALUES)) - set(found[:1] if roles.of(Role.LABEL) else _binary_columns(roles))
    if found and len(numeric) >= _FEWEST_FEATURES_BESIDE_IMAGES:
        raise InputError(
            f"{table.path}: has {len(numeric):,} columns of numbers, and images in {table.key(found[0])!r}. To use the "
            f"numbers, pass --ignore-columns {table.key(found[0])}. To use the images, head that column 'path'."
        )
    # Images that are missing are named later, by the check of the images.
    return next(iter(found if numeric else found + headed), None)


def _binary_columns(roles: Roles) -> list[int]:
    binary = {"0", "1", "0.0", "1.0", "true", "false"}
    numeric = [column for column in roles.of(Role.NUMBERS) if {*map(str.lower, roles.table.top(column))} <= binary]
    return sorted(numeric + roles.of(Role.TICKS))


def _labels(roles: Roles, has_images: bool) -> list[str]:
    """Without a column of labels, a 1 in one of several columns makes its heading the label."""
    table = roles.table
    for column in roles.of(Role.LABEL):
        return list(map(from_text, table.filled_cells(column)))
    values = read_numbers(table, columns := _binary_columns(roles))[0]
    wrong = np.flatnonzero(((values != 0).sum(axis=0) != 1) | (values.sum(axis=0) != 1))
    if len(columns) < 2 or (len(wrong) and not has_images):
        raise NoLabels(f"{table.path}: has no column 'label'. Add one, or name the labels' column with --label-column.")
    if len(wrong):
        raise InputError(
            f"{table.path}, {table.row_name(wrong[0])}: marks {np.count_nonzero(values[:, wrong[0]])} classes, and a "
            f"sample has exactly one. Correct or remove such rows ({len(wrong):,} in all), or pass --label-column."
        )
    roles.give(Role.LABEL, columns)
    return [table.key(columns[index]) for index in values.argmax(axis=0)]


def _features(roles: Roles, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...], dict[str, Any]]:
    """Returns the features, their names, and how they were spelt."""
    table, saved = roles.table, roles.saved_headings(*VALUES)
    columns = table.require(saved or [table.key(column) for column in roles.of(*VALUES)])
    check_limit(table.path, len(columns), limits.MAX_FEATURE_WIDTH, "features a sample")
    values, spelling = read_numbers(table, columns, roles.saved)
    if saved:
        roles.give(Role.IGNORED, set(roles.of(*VALUES)) - set(columns))
        roles.give(Role.NUMBERS, set(columns) - set(roles.of(*VALUES)))
    else:
        leave_out_false_features(roles, dict(zip(columns, values, strict=True)), labels)
    used = [index for index, column in enumerate(columns) if roles[column] in VALUES]
    if not used:
        raise InputError(
            f"{table.path.parent}/{roles.note()} That leaves no features. Add columns of numbers or a 'path' column, "
            "or name features with --keep-columns."
        )
    features = np.ascontiguousarray((values if len(used) == len(values) else values[used]).T, np.float32)
    return features, tuple(table.key(columns[index]) for index in used), spelling


def _splits(table: Table, column: int) -> list[str]:
    cells = [cell.lower() for cell in table.filled_cells(column)]
    if odd := next((cell for cell in cells if cell not in _SPLITS), None):
        place = table.place(cells.index(odd), column)
        raise InputError(f"{place}: {odd!r} is not train, valid or test. Correct it, or use --ignore-columns.")
    return [_SPLITS[cell] for cell in cells]
