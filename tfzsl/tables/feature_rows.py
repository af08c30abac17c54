"""Reads rows of features to classify."""

from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.data.checks import as_float32, check_finite
from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, existing, reading
from tfzsl.tables.cells import is_number, is_numeral
from tfzsl.tables.roles import VALUES, Roles, log_passed_over
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableFile, TableOptions, open_table_file
from tfzsl.tables.values import is_tick, read_numbers


def read_feature_rows(
    path: PathLike,
    feature_names: tuple[str, ...] | None,
    width: int,
    encoding: str | None = None,
    schema: dict[str, Any] | None = None,
) -> np.ndarray:
    """Returns float32 `[rows, width]` from a `.npy` file or a table. A float32 `.npy` file stays memory-mapped.

    A table with a header gives the columns in `feature_names`, read by the `schema` of the training samples.
    Without either, the columns are taken in order, apart from a `label` and identifiers.
    """
    file, options = existing(path), TableOptions(encoding)
    if file.suffix.lower() == ".npy":
        return _read_array(file, width)
    names = list(feature_names or ())
    source = open_table_file(file, options, ["label", *names])
    table = Table(source, _has_header(source, names))
    labels = table.find(["label"])
    columns = [column for column in table.columns if column not in labels]
    if names and any(table.header):
        columns = table.require(names)
    elif any(table.header):
        columns = [column for column in columns if table.header[column] not in ("", "Unnamed: 0")]
        if len(columns) > width:
            columns = sorted(set(columns) & set(Roles(table, options).of(*VALUES)))
    _check_width(file, len(columns), width)
    log_passed_over(table, columns + labels, schema)
    if schema and not any(table.header):  # The schema knows its ticks by their headings.
        for column, name in zip(columns, names, strict=False):
            table.header[column] = name
    return np.ascontiguousarray(read_numbers(table, columns, schema)[0].T, np.float32)


def _has_header(source: TableFile, names: list[str]) -> bool:
    cells = [cell for cell in source.top()[0][1] if cell]
    # pandas heads unnamed columns 0, 1, 2 and so on.
    is_numbered = len(cells) > 2 and cells == [str(column) for column in range(len(cells))]
    if is_numbered or source.has_known_heading(cells) or (names and {*map(name_key, names)} <= {*map(name_key, cells)}):
        return True
    # A first row of numbers with one bad cell is a mistake to report, not a header to drop.
    return not any(map(is_numeral, cells)) and not all(is_number(cell) or is_tick(cell) for cell in cells)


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
            f"{path}: has {found:,} features a row, and the classifier takes {width:,}. Give the same ones."
        )
