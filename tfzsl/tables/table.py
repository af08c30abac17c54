"""A table's header and its columns of cells. Messages number rows as a spreadsheet does."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import name_key
from tfzsl.data.names import nearest
from tfzsl.errors import InputError
from tfzsl.formats.reading import reading
from tfzsl.tables.cells import STORED, Row, is_number
from tfzsl.tables.delimited import TOP_ROWS, cut_columns
from tfzsl.tables.table_file import TableFile

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_BATCH_ROWS = 2_000


class Table:
    """The rows of a source that are not empty.

    Attributes:
        header: The heading of each column, "" where there is none.
        rows: The number of each row below it.
        arrays: Each column's cells, as PyArrow strings.
        columns: The columns in use. Blank ones, such as a margin, are left out.
        notes: What was passed over.
    """

    def __init__(self, source: TableFile, has_header: bool = True) -> None:
        self.path, self.separator, self.notes = source.path, source.separator, list(source.notes)
        top = source.top()
        self.header_row, header = top.pop(0) if has_header else (0, [""] * len(top[0][1]))
        if has_header and self.header_row and _starts_with_units(source, header, top):
            self.notes.append(f"Row {top.pop(0)[0]} of {self.path.name} has no name or number. It was taken as units.")
        if not top:
            raise InputError(f"{self.path}: has no rows below its header. Add some.")
        with reading(self.path, "a table"):
            self.rows, self.arrays = _read_columns(source, top[0][0], len(header))
        self.header = [cell.removesuffix(STORED) for cell in header] + [""] * (len(self.arrays) - len(header))
        self.columns = [column for column, heading in enumerate(self.header) if heading or any(self.cells(column))]
        self._by_key: dict[str, list[int]] = {}
        for column in self.columns:
            self._by_key.setdefault(name_key(self.key(column)), []).append(column)
            # pandas and R leave the first heading empty.
            if column >= len(header) or (has_header and not header[column] and column != self.columns[0]):
                raise self._stray_cell(column)

    def cells(self, column: int, count: int | None = None) -> list[str]:
        return [cell.strip().removesuffix(STORED) for cell in self.arrays[column][:count].to_pylist()]

    def top(self, column: int) -> list[str]:
        """Returns the first cells of a column, from which its kind is judged."""
        return self.cells(column, TOP_ROWS)

    def filled_cells(self, column: int) -> list[str]:
        if "" in (cells := self.cells(column)):
            place = self.place(cells.index(""), column)
            raise InputError(f"{place}: is empty. Fill it in, or remove the row. Remove any row of totals.")
        return cells

    def key(self, column: int) -> str:
        """Returns what flags and schemas call a column: its heading, or its number in a table with no header."""
        return self.header[column] or ("(no heading)" if any(self.header) else str(column + 1))

    def row_name(self, index: int) -> str:
        return f"{'entry' if any(self.header) and not self.header_row else 'row'} {self.rows[index]}"

    def place(self, index: int, column: int) -> str:
        return f"{self.path}, {self.row_name(index)}, column {self.key(column)!r}"

    def listed(self, columns: Iterable[int]) -> str:
        return some([repr(self.key(column)) for column in columns], shown=10)

    def find(self, headings: Iterable[str]) -> list[int]:
        """Returns the column of each heading that the table has."""
        found = [self._by_key.get(name_key(heading), []) for heading in headings]
        for first, second, *_ in (columns for columns in found if len(columns) > 1):
            twins = f"columns {first + 1} and {second + 1} are both named {self.key(first)!r}"
            raise InputError(f"{self.path}: {twins}. Rename one.")
        return [columns[0] for columns in found if columns]

    def require(self, headings: Sequence[str]) -> list[int]:
        found = self.find(headings)
        if missing := [heading for heading in headings if name_key(heading) not in self._by_key]:
            hint = nearest(missing[0], [self.header[column] for column in set(self.columns) - set(found)])
            more = f" (nor {len(missing) - 1} others that are needed)" if len(missing) > 1 else ""
            raise InputError(f"{self.path}: has no column {missing[0]!r}{more}.{hint} Add or rename it.")
        return found

    def stated(self, flag: str, heading: str | None) -> list[int]:
        """Returns the column that a flag names, or none if it was not given."""
        if heading and not self.find([heading]):
            raise InputError(f"{flag}: {self.path} has no column {heading!r}. Give one of {self.listed(self.columns)}.")
        return self.find([heading] if heading else [])

    def _stray_cell(self, column: int) -> InputError:
        from openpyxl.utils import get_column_letter

        index, cell = next((index, cell) for index, cell in enumerate(self.cells(column)) if cell)
        place = f"{self.path}, cell {get_column_letter(column + 1)}{self.rows[index]}"
        quotes = " If a cell of that row holds the separator, put it in quotes." if self.separator else ""
        return InputError(f"{place}: {cell!r} is in a column with no heading. Clear it, or add a heading.{quotes}")


def _starts_with_units(source: TableFile, header: list[str], rows: list[Row]) -> bool:
    """Whether the first row has neither a name nor a number, but text where the next has numbers."""
    if len(rows) < 2 or any(map(is_number, rows[0][1])):
        return False
    columns = list(zip_longest(header, rows[0][1], rows[1][1], fillvalue=""))
    lacks_name = any(source.has_known_heading([key]) and not (unit or is_number(cell)) for key, unit, cell in columns)
    return lacks_name and any(unit and is_number(cell) for _, unit, cell in columns)


def _read_columns(source: TableFile, first_row: int, width: int) -> tuple[np.ndarray, list[Any]]:
    """Returns the row numbers, and at least `width` columns."""
    import pyarrow as pa

    if isinstance(source.content, str):
        check_limit(source.path, source.content.count("\n") - first_row, limits.MAX_SAMPLES, "rows")
        if len(arrays := cut_columns(source.content, source.separator, first_row) or []) >= width:
            return np.arange(len(arrays[0])) + first_row, arrays
    rows, numbers, batches = (row for row in source.rows() if row[0] >= first_row), [], []
    # In batches, because Python's strings take several times the memory.
    while batch := list(islice(rows, _BATCH_ROWS)):
        numbers += [number for number, _ in batch]
        columns = zip_longest(*(cells for _, cells in batch), [""] * width, fillvalue="")
        batches.append(pa.table({str(index): pa.array(cells[:-1]) for index, cells in enumerate(columns)}))
    table = pa.concat_tables(batches, promote_options="default")
    return np.array(numbers), [column.fill_null("") for column in table.columns]
