"""Reads CSV, TSV and xlsx tables as people save them. Messages number rows as a spreadsheet does."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import as_float32
from tfzsl.data.classes import name_key
from tfzsl.data.names import nearest
from tfzsl.errors import InputError
from tfzsl.formats.cells import Row, TypedNumber, is_number, parse_number, possible_marks
from tfzsl.formats.delimited import Block, DelimitedText
from tfzsl.formats.header_row import from_header_on, has_units_row
from tfzsl.formats.reading import decode, without_fence
from tfzsl.formats.workbooks import is_workbook, read_sheet

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# The layout is judged from this many rows.
_HEAD_ROWS = 50
_PLAIN_NUMBER = re.compile(r"[\d.,eE+-]+")

Ticks = Mapping[int, Mapping[str, float]]


def open_table(
    path: Path, encoding: str | None = None, sheet: str | None = None, telling_headings: Collection[str] = ()
) -> "Table":
    """Opens a text table or a workbook. A row with one of `telling_headings` is known to be the header."""
    if is_workbook(path):
        return Table(path, *read_sheet(path, sheet), telling_headings)
    if sheet is not None:
        raise InputError(f"--sheet: {path} is not a workbook, and has no sheets. Leave it out.")
    text, notes = decode(path, encoding)
    return Table(path, DelimitedText(path, without_fence(text), telling_headings), notes, telling_headings)


class Table:
    """A header and the rows below it.

    Attributes:
        header: The heading of each column, "" where there is none.
        header_row: Its row number.
        columns: The columns in use. Blank ones, such as a margin, are left out.
        notes: What was assumed in opening the file.
    """

    blank_rows_are_zeros = False

    def __init__(
        self,
        path: Path,
        source: DelimitedText | list[Row],
        notes: list[str],
        telling_headings: Collection[str] = (),
        has_titles: bool = True,
    ) -> None:
        self.path, self.notes, self._source = path, notes, source
        head = list(islice(self._all_rows(), _HEAD_ROWS))
        head = from_header_on(head, telling_headings) if has_titles else head
        if not head:
            raise InputError(f"{path}: is empty. Give it a header row and one row for each entry.")
        self.header_row, self.header = head[0]
        self._first_row, self._head = self.header_row + 1, head
        self.columns = [
            column for column in range(len(self.header)) if any(any(cells[column : column + 1]) for _, cells in head)
        ]
        if has_titles and has_units_row(head, telling_headings):
            self._first_row = head[1][0] + 1
            notes.append(f"Row {head[1][0]} of {path.name} has no name and no number, and was passed over as units.")
        self.check_length(limits.MAX_SAMPLES)

    def check_length(self, limit: int) -> None:
        """Refuses a text with too many rows before it is parsed."""
        if isinstance(self._source, DelimitedText) and self._source.has_more_lines_than(self.header_row + limit):
            raise InputError(f"{self.path}: has more rows than the limit of {limit:,}. Use fewer.")

    def take_header_as_data(self) -> None:
        """Reads a table that has no header."""
        self._first_row, self.header = self.header_row, [""] * len(self.header)

    def first_cells(self, column: int) -> list[str]:
        """Returns the top of a column, from which its kind can be judged."""
        return [cells[column] if column < len(cells) else "" for row, cells in self._head if row >= self._first_row]

    def rows(self) -> Iterator[Row]:
        """Yields the number and cells of each row that is not empty, as wide as the header."""
        row = None
        for row in self._padded(row for row in self._all_rows() if row[0] >= self._first_row):
            yield row
        if row is None:
            raise self._no_rows()

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {row}, column {self.heading(column)}"

    def heading(self, column: int) -> str:
        """Returns what messages call a column."""
        return repr(self.header[column]) if self.header[column] else str(column + 1)

    def find(self, heading: str) -> int | None:
        found = [column for column in self.columns if name_key(self.header[column]) == name_key(heading)]
        self.headings(found)
        return found[0] if found else None

    def require(self, headings: Sequence[str]) -> list[int]:
        """Returns the column of each heading."""
        keys = {name_key(heading) for heading in headings}
        found = [column for column in self.columns if name_key(self.header[column]) in keys]
        by_key = dict(zip(map(name_key, self.headings(found)), found, strict=True))
        if missing := [heading for heading in headings if name_key(heading) not in by_key]:
            others = [heading for heading in self.header if name_key(heading) not in keys]
            more = f" (nor {len(missing) - 1} others that are needed)" if len(missing) > 1 else ""
            raise InputError(
                f"{self.path}, row {self.header_row}: has no column {missing[0]!r}{more}."
                f"{nearest(missing[0], others)} Add or rename it."
            )
        return [by_key[name_key(heading)] for heading in headings]

    def headings(self, columns: Sequence[int]) -> tuple[str, ...]:
        """Returns the columns' headings, which must be present and distinct."""
        first_with_key: dict[str, int] = {}
        for column in columns:
            if not self.header[column]:
                raise InputError(f"{self.place(self.header_row, column)}: has no heading. Name or remove the column.")
            if (first := first_with_key.setdefault(name_key(self.header[column]), column)) != column:
                raise InputError(
                    f"{self.path}, row {self.header_row}: columns {first + 1} and {column + 1} are both named "
                    f"{self.header[column]!r}. Rename one."
                )
        return tuple(self.header[column] for column in columns)

    def without_row_numbers(self, columns: list[int]) -> list[int]:
        """Drops the unnamed first column in which pandas and R number the rows."""
        if not columns or columns[0] != self.columns[0] or self.header[columns[0]] not in ("", "Unnamed: 0"):
            return columns
        return columns[1:] if all(cell.isdigit() for cell in self.first_cells(columns[0])) else columns

    def check_filled(self, column: int, rows: Sequence[int], cells: Sequence[str]) -> None:
        if "" in cells:
            place = self.place(rows[cells.index("")], column)
            raise InputError(f"{place}: is empty. Fill it in, or remove the row. Remove any row of totals.")

    def numbers(self, columns: Sequence[int], remedy: str = "", ticks: Ticks | None = None) -> np.ndarray:
        """Returns float32 `[rows, columns]`, all finite."""
        return np.concatenate([block.numbers for block in self.blocks(columns, remedy, ticks)])

    def blocks(self, numeric: Sequence[int], remedy: str = "", ticks: Ticks | None = None) -> Iterator[Block]:
        """Yields the rows in blocks, with the `numeric` columns as finite numbers and the others as cells.

        Args:
            numeric: The columns to parse, in the order wanted.
            remedy: What a message on a bad cell offers besides correcting it.
            ticks: The value of each mark, for the columns that hold marks.
        """
        ticks, mark, is_empty = ticks or {}, self._decimal_mark(numeric), True
        parts: Iterable[Block | list[Row]]
        if isinstance(self._source, DelimitedText):
            top = {column: self.first_cells(column)[:5] for column in sorted(numeric) if column not in ticks}
            plain = [column for column, cells in top.items() if all(map(_PLAIN_NUMBER.fullmatch, cells))]
            parts = self._source.blocks(self._first_row, len(self.header), plain, mark)
        else:
            plain, parts = [], [[row for row in self._source if row[0] >= self._first_row]]
        position = {column: index for index, column in enumerate(numeric)}
        plain_positions, in_use = [position[column] for column in plain], set(self.columns)
        for part in filter(None, parts):
            block = part if isinstance(part, Block) else self._as_cells(part)
            for column in block.cells.keys() - in_use:
                if stray := [row for row, cell in zip(block.rows, block.cells[column], strict=True) if cell]:
                    raise self._too_wide(stray[0])
            numbers = block.numbers
            if block is not part or plain != list(numeric):
                numbers = np.empty((len(block.rows), len(numeric)), np.float32)
                if block is part:
                    numbers[:, plain_positions] = block.numbers
                for column in block.cells.keys() & position.keys():
                    numbers[:, position[column]] = _parse(block.cells[column], mark, ticks.get(column, {}))
                if self.blank_rows_are_zeros and position.keys() <= block.cells.keys():
                    numbers[~np.array([block.cells[column] for column in numeric], object).any(axis=0).astype(bool)] = 0
                if len(wrong := np.argwhere(~np.isfinite(numbers))):
                    row, column = wrong[0][0], numeric[wrong[0][1]]
                    raise _bad_number(self.place(block.rows[row], column), block.cells[column][row], mark, remedy)
            is_empty = False
            yield Block(block.rows, numbers, block.cells)
        if is_empty:
            raise self._no_rows()

    def _all_rows(self) -> Iterator[Row]:
        return self._source.rows() if isinstance(self._source, DelimitedText) else iter(self._source)

    def _padded(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.header)
        blank_columns = set(range(width)) - set(self.columns)
        for number, cells in rows:
            padded = cells + [""] * (width - len(cells))
            if len(cells) > width or (blank_columns and any(padded[column] for column in blank_columns)):
                raise self._too_wide(number)
            yield number, padded

    def _as_cells(self, rows: list[Row]) -> Block:
        numbers, cells = zip(*self._padded(rows), strict=True)
        return Block(
            numbers, np.empty((len(rows), 0), np.float32), dict(enumerate(map(list, zip(*cells, strict=True))))
        )

    def _too_wide(self, row: int) -> InputError:
        return InputError(
            f"{self.path}, row {row}: has more cells than row {self.header_row} has headings. Name every "
            "column, and put quotes around cells that contain the separator."
        )

    def _no_rows(self) -> InputError:
        return InputError(f"{self.path}: has no rows below its header (row {self.header_row}). Add some.")

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """Returns the mark of the first cell that can be read only one way."""
        text, doubtful = self._source if isinstance(self._source, DelimitedText) else None, None
        for count, (number, cells) in enumerate(self.rows() if columns else ()):
            if count == _HEAD_ROWS and text and not doubtful and not text.may_have_decimal_commas():
                break
            for column in columns:
                cell = cells[column]
                if ("," not in cell and "." not in cell) or isinstance(cell, TypedNumber):
                    continue
                if len(marks := possible_marks(cell)) == 1:
                    return marks[0]
                # Semicolons come from countries where 1.234 is over a thousand.
                if marks and not doubtful and ("," in cell or (text and text.delimiter == ";")):
                    doubtful = f"{self.place(number, column)}: {cell!r}"
        if doubtful:
            raise InputError(
                f"{doubtful} could have a decimal mark or a thousands separator. Remove thousands separators, or "
                "add a fourth decimal."
            )
        return "."


def _parse(cells: list[str], mark: str, ticks: Mapping[str, float]) -> np.ndarray:
    """Returns NaN for each cell that is not a number."""
    values = [ticks[cell] if cell in ticks else parse_number(cell, mark) for cell in cells]
    return as_float32(np.array(values, np.float64))


def _bad_number(place: str, cell: str, mark: str, remedy: str) -> InputError:
    if not cell:
        return InputError(
            f"{place}: is empty. Fill it in, with 0 for an attribute that is absent. Remove any row of totals."
        )
    if (unit := re.fullmatch(r"(.*\d)\s*([^\W\d]\D*)", cell)) and is_number(unit[1]):
        return InputError(f"{place}: {cell!r} has a unit, and units are not converted. Put it in the heading.")
    if possible_marks(cell) and mark not in possible_marks(cell):
        return InputError(f"{place}: {cell!r} does not use the decimal mark {mark!r} of other cells. Use one mark.")
    return InputError(f"{place}: {cell!r} is not a finite number, yes or no. Correct it{remedy}.")
