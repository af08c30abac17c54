"""Reads `samples.csv`: a label for each sample, with its features or the path of its image."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import name_key
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.formats.column_kinds import counting_notes, find_ticks, holds_numbers, is_identifier, is_notes
from tfzsl.formats.delimited import Block
from tfzsl.formats.reading import mentioning_encoding
from tfzsl.formats.tables import Table, open_table

_FILE_HEADINGS = frozenset(
    {"file", "filename", "file name", "filepath", "file path", "image", "image name", "image path", "img"}
)


class Samples(NamedTuple):
    labels: np.ndarray
    features: np.ndarray | None
    feature_names: tuple[str, ...] | None
    images: tuple[str, ...] | None
    notes: tuple[str, ...]


def read_sample_table(path: Path, index: ClassIndex, encoding: str | None, sheet: str | None) -> Samples:
    table = open_table(path, encoding, sheet, {"label"})
    with mentioning_encoding(table.notes):
        (label_column,), path_column = table.require(["label"]), table.find("path")
        columns = table.without_row_numbers([c for c in table.columns if c not in (label_column, path_column)])
        ticks = find_ticks(
            {c: table.first_cells(c) for c in columns if not is_notes(table.header[c], table.first_cells(c))}
        )
        left_out = {c: reason for c in columns if c not in ticks and (reason := _why_no_feature(table, c))}
        numeric = [column for column in columns if column not in left_out]
        if path_column is None and not numeric:
            path_column = _image_column(table, left_out)
        if path_column is not None:
            ignored = [column for column in columns if column != path_column]
            return _read_images(table, label_column, path_column, ignored, index)
        if not columns:
            raise InputError(f"{path}: has only labels. Add numeric feature columns, or a 'path' column.")
        if not numeric and all(reason == "identifiers" for reason in left_out.values()):
            raise InputError(f"{path}: has only labels and identifiers. Add feature columns, or the folder images/.")
        # With no feature at all, the first cell that is not a number is named.
        return _read_features(table, label_column, numeric or columns, ticks, left_out if numeric else {}, index)


def _why_no_feature(table: Table, column: int) -> str | None:
    heading, cells = table.header[column], table.first_cells(column)
    if is_identifier(heading, cells) or (name_key(heading) in _FILE_HEADINGS and not holds_numbers(cells)):
        return "identifiers"
    if is_notes(heading, cells):
        return "notes"
    # An empty top may be the start of a column of numbers, whose gaps are mistakes.
    return None if holds_numbers(cells) or not any(cells) else "not numbers"


def _image_column(table: Table, left_out: dict[int, str]) -> int | None:
    """Without features or a `path`, a column of file names or identifiers names the images."""
    named = [column for column in left_out if name_key(table.header[column]) in _FILE_HEADINGS]
    identifiers = [column for column, reason in left_out.items() if reason == "identifiers"]
    has_images = (table.path.parent / "images").is_dir()
    return next(iter(named + identifiers * has_images), None)


def _read_features(
    table: Table,
    label_column: int,
    columns: list[int],
    ticks: dict[int, dict[str, float]],
    left_out: dict[int, str],
    index: ClassIndex,
) -> Samples:
    check_limit(table.path, len(columns), limits.MAX_FEATURE_WIDTH, "features a sample")
    names, labels, parts = table.headings(columns), _Labels(table, label_column, index), []
    for block in table.blocks(columns, ", or remove the column", ticks):
        labels.add(block)
        parts.append(block.numbers)
    features = np.concatenate(parts)
    notes = [*table.notes, *counting_notes(table.path.name, names, features, "a feature")]
    if left_out or ticks:
        note = f"{table.path.name}: the features are {some([repr(name) for name in names], shown=10)}."
        if ticks:
            note += f" Ticks, read as 1 and 0: {some([table.heading(column) for column in ticks], shown=10)}."
        if left_out:
            note += f" Left out: {some([f'{table.heading(c)} ({why})' for c, why in left_out.items()], shown=20)}."
        notes.append(note)
    return Samples(labels.array(), features, tuple(map(str, names)), None, tuple(notes))


def _read_images(table: Table, label_column: int, path_column: int, ignored: list[int], index: ClassIndex) -> Samples:
    from tfzsl.datasets.own.image_paths import ImagePaths

    table.check_length(limits.MAX_LISTED_IMAGES)
    labels, paths, images = _Labels(table, label_column, index), ImagePaths(table.path.parent), []
    for block in table.blocks([]):
        labels.add(block)
        table.check_filled(path_column, block.rows, block.cells[path_column])
        for row, cell in zip(block.rows, block.cells[path_column], strict=True):
            found = paths.find(cell)
            if len(found) > 1:
                raise InputError(
                    f"{table.place(row, path_column)}: {cell!r} could be {found[0]} or {found[1]}. Give the whole path."
                )
            images.append(found[0])
    notes = list(table.notes)
    if ignored or name_key(table.header[path_column]) != "path":
        rest = f", so these columns are ignored: {some([table.heading(c) for c in ignored])}" if ignored else ""
        notes.append(f"{table.path.name} lists images in column {table.heading(path_column)}{rest}.")
    return Samples(labels.array(), None, None, tuple(images), tuple(notes))


class _Labels:
    """Collects labels as rows of the class table, so that their text is not kept."""

    def __init__(self, table: Table, column: int, index: ClassIndex) -> None:
        self._table, self._column, self._index = table, column, index
        self._rows: dict[str, int] = {}
        self._parts: list[np.ndarray] = []

    def add(self, block: Block) -> None:
        cells = block.cells[self._column]
        if new := set(cells) - self._rows.keys():
            self._table.check_filled(self._column, block.rows, cells)
            for row, name in zip(block.rows, cells, strict=True):
                if name in new and name not in self._rows:
                    self._rows[name] = self._index.row(name, self._table.place(row, self._column))
        self._parts.append(np.fromiter(map(self._rows.__getitem__, cells), np.int64, len(cells)))

    def array(self) -> np.ndarray:
        return np.concatenate(self._parts)
