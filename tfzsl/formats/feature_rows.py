"""Reads rows of features to classify."""

from pathlib import Path

import numpy as np

from tfzsl.data.checks import as_float32, check_finite, some
from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.cells import possible_marks
from tfzsl.formats.column_kinds import find_ticks, is_identifier, is_notes
from tfzsl.formats.reading import PathLike, existing, reading
from tfzsl.formats.tables import Table, open_table
from tfzsl.progress import log


def read_feature_rows(
    path: PathLike,
    feature_names: tuple[str, ...] | None,
    width: int,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    schema: dict | None = None,
) -> np.ndarray:
    """Returns float32 `[rows, width]` from a `.npy` file or a table. A float32 `.npy` file stays memory-mapped.

    Args:
        path: The file. A table's `label` column is ignored.
        feature_names: The columns to take from a table that has a header. Otherwise they are taken in order.
        width: How many features the classifier takes.
        encoding: That of a text table.
        sheet: The sheet to read, of a workbook.
    """
    file = existing(path)
    if file.suffix.lower() == ".npy":
        return _read_array(file, width)
    table = open_table(file, encoding, sheet, {"label", *map(name_key, feature_names or ())})
    for note in table.notes:
        log.warning("%s", note)
    columns = table.columns
    if not _has_header(table, feature_names):
        table.take_header_as_data()
    else:
        label = table.find("label")
        columns = table.without_row_numbers([column for column in columns if column != label])
        chosen = table.require(feature_names) if feature_names else columns
        if len(chosen) > width:
            chosen = [column for column in columns if not _is_bookkeeping(table, column)]
        if unknown := [repr(table.header[column]) for column in sorted(set(columns) - set(chosen))]:
            log.warning("%s: columns that the classifier does not know are ignored: %s", file, some(unknown))
        columns = chosen
    _check_width(file, len(columns), width)
    return table.numbers(columns, ticks=find_ticks({column: table.first_cells(column) for column in columns}))


def _is_bookkeeping(table: Table, column: int) -> bool:
    heading, cells = table.header[column], table.first_cells(column)
    return is_identifier(heading, cells) or is_notes(heading, cells)


def _has_header(table: Table, feature_names: tuple[str, ...] | None) -> bool:
    cells = [table.header[column] for column in table.columns]
    if feature_names and set(map(name_key, feature_names)) <= set(map(name_key, cells)):
        return True
    # pandas heads unnamed columns 0, 1, 2 and so on.
    numbered = cells[1:] if not cells[0] else cells
    if len(numbered) > 2 and numbered == [str(column) for column in range(len(numbered))]:
        return True
    if "label" in map(name_key, cells):
        return True
    # A first row of numbers with one bad cell is a mistake to report, not a header to drop.
    has_digits = any(possible_marks(cell) for cell in cells if not cell.isalpha())
    return not has_digits and not all(map(possible_marks, cells))


def _read_array(path: Path, width: int) -> np.ndarray:
    with reading(path, "a NumPy array of numbers"):
        rows = np.lib.format.open_memmap(path, mode="r")
    if rows.dtype.kind not in "biuf" or rows.ndim not in (1, 2) or rows.size == 0:
        raise InputError(f"{path}: holds {rows.dtype} of shape {rows.shape}. Save numbers of shape (rows, {width}).")
    matrix = np.atleast_2d(rows)
    _check_width(path, matrix.shape[1], width)
    check_finite(matrix, path, "features")
    return as_float32(matrix)


def _check_width(path: Path, found: int, width: int) -> None:
    if found != width:
        raise InputError(
            f"{path}: has {found:,} features a row, and the classifier takes {width:,}. Give one sample a row, with "
            "the features that it was trained on."
        )
