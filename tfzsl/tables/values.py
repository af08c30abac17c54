"""Turns a table's columns of numbers and ticks into values, and records how."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.tables.cells import GAPS, is_number, parse_number
from tfzsl.tables.table import Table

_CHECKS, _CROSSES, _EXES, _DASHES = map(frozenset, ("✓✔☑✅√+○◯", "✗✘✕✖❌☒", "xX×ｘＸ", "-–—−☐0"))
_TICKS = _CHECKS | _CROSSES | _EXES
_LARGEST = float(np.finfo(np.float32).max)


def is_tick(cell: str) -> bool:
    return _bare(cell) in _TICKS


def tick_columns(table: Table, columns: Sequence[int]) -> dict[int, set[str]]:
    """Returns the marks of each column that holds only ticks, dashes and blanks, if any has a tick."""
    allowed = _TICKS | _DASHES | {""}
    likely = [column for column in columns if all(_bare(cell) in allowed for cell in table.top(column))]
    marks = {column: set(map(_bare, table.arrays[column].unique().to_pylist())) for column in likely}
    marks = {column: found for column, found in marks.items() if found <= allowed and found != {"0"}}
    return marks if any(found & _TICKS for found in marks.values()) else {}


def read_numbers(
    table: Table, columns: Sequence[int], saved: Mapping[str, Any] | None = None, may_lack_rows: bool = False
) -> tuple[np.ndarray, dict[str, Any]]:
    """Returns finite float64 `[columns, rows]`, and the part of a schema that says how they were spelt.

    Ticks and doubtful decimal marks are read as the `saved` schema says. With `may_lack_rows`, an empty row is zeros.
    """
    spelling = _tick_spelling(table, columns, saved)
    spelling |= {"separator": table.separator, "decimal_mark": _decimal_mark(table, columns, saved or {})}
    ticks = dict.fromkeys(_CHECKS, 1.0) | dict.fromkeys(_CROSSES, 0.0)
    ticks |= dict.fromkeys(_EXES, spelling["x"]) if spelling["x"] is not None else {}
    dashed, blank = (set(map(name_key, spelling[key])) for key in ("dash_is_no", "blank_is_no"))
    mark, values = spelling["decimal_mark"] or ".", np.empty((len(columns), len(table.rows)))
    for index, column in enumerate(columns):
        key = name_key(table.key(column))
        marks = ticks | dict.fromkeys(_DASHES if key in dashed else (), 0.0) | ({"": 0.0} if key in blank else {})
        values[index] = _parse(table.arrays[column], mark, marks)
    is_bad = ~((values >= -_LARGEST) & (values <= _LARGEST))
    if may_lack_rows and is_bad.any():
        is_lacking = np.all([[not cell for cell in table.cells(column)] for column in columns], axis=0)
        values[:, is_lacking], is_bad[:, is_lacking] = 0, False
    if is_bad.any():
        raise _bad_cells(table, columns, is_bad, mark)
    return values, spelling


def _tick_spelling(table: Table, columns: Sequence[int], saved: Mapping[str, Any] | None) -> dict[str, Any]:
    """An x is a tick, except in a table that sets it against check marks."""
    marks = tick_columns(table, columns)
    beside_x = set[str]().union(*(found for found in marks.values() if found & _EXES))
    has_checks = any(found & _CHECKS for found in marks.values())
    is_no = bool(beside_x & _CHECKS) or (has_checks and beside_x <= _EXES)
    x = float(not is_no) if beside_x else None
    if saved and "x" in saved:
        if saved["x"] not in (None, x) and beside_x and (is_no or beside_x - _EXES):
            raise InputError(
                f"{table.path}: in training x meant {'yes' if saved['x'] else 'no'}, unlike here. Write 1 and 0."
            )
        return {**saved, "x": x if saved["x"] is None else saved["x"]}
    noes = _CROSSES | _DASHES | (_EXES if is_no else frozenset())
    # Beside a mark for "no", an empty cell may mean "unknown".
    blank_is_no = [table.key(column) for column, found in marks.items() if not found & noes]
    return {"x": x, "dash_is_no": list(map(table.key, marks)), "blank_is_no": blank_is_no}


def _decimal_mark(table: Table, columns: Sequence[int], saved: Mapping[str, Any]) -> str | None:
    """Returns the mark of the first cell that can be read only one way, if there is one."""
    doubtful = None
    for column, cell in _cells_with_marks(table, columns):
        point, comma = parse_number(cell, "."), parse_number(cell, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ","
        # Semicolons come from countries where 1.234 is over a thousand.
        if point != comma and ("," in cell or table.separator == ";"):
            doubtful = doubtful or f"{table.place(table.cells(column).index(cell), column)}: {cell!r}"
    known = saved.get("decimal_mark") if saved.get("separator") == table.separator else None
    if doubtful and not known:
        raise InputError(f"{doubtful} could have a decimal mark or a thousands separator. Write 1234 or 1.2340.")
    return known


def _cells_with_marks(table: Table, columns: Sequence[int]) -> Iterator[tuple[int, str]]:
    import pyarrow.compute as pc

    for count in (100, None):  # The first rows nearly always tell.
        for column in columns:
            array = table.arrays[column][:count]
            marked = array.filter(pc.match_substring_regex(array, "^[^eE]*[.,．，][^eE]*$"))
            yield from ((column, cell.strip()) for cell in marked.unique().to_pylist())


def _parse(array: Any, mark: str, marks: Mapping[str, float]) -> np.ndarray:
    """Returns NaN for each cell that is neither a number nor one of `marks`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    with suppress(pa.ArrowInvalid):
        plain = array if mark == "." else pc.replace_substring(pc.replace_substring(array, ".", "?"), ",", ".")
        return np.from_dlpack(plain.cast(pa.float64()).combine_chunks())
    encoded = array.combine_chunks().dictionary_encode()
    cells = map(_bare, encoded.dictionary.to_pylist())
    values = np.array([marks[cell] if cell in marks else parse_number(cell, mark) for cell in cells], np.float64)
    return values[np.from_dlpack(encoded.indices).astype(np.intp)]


def _bare(cell: str) -> str:
    return cell.strip().removesuffix("\N{VARIATION SELECTOR-16}")


def _bad_cells(table: Table, columns: Sequence[int], is_bad: np.ndarray, mark: str) -> InputError:
    places = [(int(row), columns[index]) for row, index in np.argwhere(is_bad.T)[:5]]
    row, column = places[0]
    place, cell = table.place(row, column), table.cells(column, row + 1)[row]
    if cell.casefold() in GAPS:
        listed = ", ".join(f"{table.row_name(row)} of {table.key(column)!r}" for row, column in places)
        count = f" In all, {is_bad.sum():,} cells have no number, first {listed}." if len(places) > 1 else ""
        return InputError(
            f"{place}: {f'{cell!r} is a gap' if cell else 'is empty'}.{count} Fill in the true values, remove those "
            "rows and any row of totals, or leave the column out with --ignore-columns."
        )
    if (unit := re.fullmatch(r"(.*\d)\s*([^\W\d]\D*)", cell)) and is_number(unit[1]):
        return InputError(f"{place}: {cell!r} has a unit, and units are not converted. Put it in the heading.")
    if is_number(cell) and parse_number(cell, mark) is None:
        return InputError(f"{place}: {cell!r} does not use the decimal mark {mark!r} of other cells. Use one mark.")
    return InputError(f"{place}: {cell!r} is not a finite number, yes or no. Correct it, or use --ignore-columns.")
