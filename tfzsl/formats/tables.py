"""Reads CSV, TSV and xlsx tables as people save them. Messages number rows as a spreadsheet does."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from tfzsl.data.checks import as_float32
from tfzsl.data.classes import name_key
from tfzsl.data.names import nearest
from tfzsl.errors import InputError
from tfzsl.formats.cells import parse_number, possible_marks
from tfzsl.formats.reading import check_size, read_text, reading

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# The layout is judged from this many rows.
_HEAD_ROWS = 50

Row = tuple[int, list[str]]


class Table:
    """A header and the rows below it. Text is parsed afresh on each pass, so that cells never fill the memory.

    Attributes:
        header: The heading of each column, "" where there is none.
        header_row: Its row number.
        columns: The columns in use. Blank ones, such as a margin, are left out.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._all_rows, self._delimiter = _open_workbook(path) if _is_workbook(path) else _open_text(path)
        head = _without_titles(list(islice(self._all_rows(), _HEAD_ROWS)))
        if not head:
            raise InputError(f"{path}: is empty. Give it a header row and one row for each entry.")
        self.header_row, self.header = head[0]
        self._first_row = self.header_row + 1
        self.columns = [
            column for column in range(len(self.header)) if any(any(cells[column : column + 1]) for _, cells in head)
        ]

    def take_header_as_data(self) -> None:
        """Reads a table that has no header."""
        self._first_row, self.header = self.header_row, [""] * len(self.header)

    def rows(self) -> Iterator[Row]:
        """Yields the number and cells of each row that is not empty, as wide as the header."""
        width, is_empty = len(self.header), True
        blank_columns = sorted(set(range(width)) - set(self.columns))
        for number, cells in self._all_rows():
            if number < self._first_row:
                continue
            padded = cells + [""] * (width - len(cells))
            if len(cells) > width or any(padded[column] for column in blank_columns):
                raise InputError(
                    f"{self.path}, row {number}: has more cells than row {self.header_row} has headings. Name every "
                    "column, and put quotes around cells that contain the separator."
                )
            is_empty = False
            yield number, padded
        if is_empty:
            raise InputError(f"{self.path}: has no rows below its header (row {self.header_row}). Add some.")

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, row {row}, column {repr(self.header[column]) if self.header[column] else column + 1}"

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
        return columns[1:] if all(cells[columns[0]].isdigit() for _, cells in self.rows()) else columns

    def texts(self, column: int) -> dict[int, str]:
        """Returns a column's cells by row number."""
        texts = {number: cells[column] for number, cells in self.rows()}
        for number, text in texts.items():
            if not text:
                raise InputError(f"{self.place(number, column)}: is empty. Fill it in, or remove the row.")
        return texts

    def numbers(self, columns: Sequence[int], remedy: str = "") -> np.ndarray:
        """Returns float32 `[rows, columns]`, all finite."""
        mark = self._decimal_mark(columns)
        return np.stack([self._parse_row(number, cells, columns, mark, remedy) for number, cells in self.rows()])

    def _parse_row(self, number: int, cells: list[str], columns: Sequence[int], mark: str, remedy: str) -> np.ndarray:
        chosen = [cells[column] for column in columns]
        values = _parse_plain_numbers(chosen, mark)
        if values is None:
            values = as_float32(np.array([parse_number(cell, mark) for cell in chosen], np.float64))
        if len(wrong := np.flatnonzero(~np.isfinite(values))) == 0:
            return values
        cell, place = chosen[wrong[0]], self.place(number, columns[wrong[0]])
        if not cell:
            raise InputError(f"{place}: is empty. Fill it in, with 0 for an attribute that is absent.")
        if possible_marks(cell) and mark not in possible_marks(cell):
            raise InputError(f"{place}: {cell!r} does not use the decimal mark {mark!r} of other cells. Use one mark.")
        raise InputError(f"{place}: {cell!r} is not a finite number, yes or no. Correct it{remedy}.")

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """Returns the mark of the first cell that can be read only one way."""
        doubtful = None
        for number, cells in self.rows():
            for column in columns:
                cell = cells[column]
                if "," not in cell and "." not in cell:
                    continue
                if len(marks := possible_marks(cell)) == 1:
                    return marks[0]
                # Semicolons come from countries where 1.234 is over a thousand.
                if marks and not doubtful and ("," in cell or self._delimiter == ";"):
                    doubtful = f"{self.place(number, column)}: {cell!r}"
        if doubtful:
            raise InputError(
                f"{doubtful} could have a decimal mark or a thousands separator. Remove thousands separators, or "
                "add a fourth decimal."
            )
        return "."


def _parse_plain_numbers(cells: list[str], mark: str) -> np.ndarray | None:
    """The fast path, for rows without words, percentages and thousands separators."""
    joined = "\t".join(cells)
    if "_" in joined or (mark == "," and "." in joined):
        return None
    try:
        return as_float32(np.array([cell.replace(",", ".") for cell in cells] if mark == "," else cells, np.float64))
    except ValueError:
        return None


def _without_titles(head: list[Row]) -> list[Row]:
    """Drops leading rows of text that span at most half of the table, or stop short of a header below."""
    if not head:
        return head
    margin = _commonest(next(i for i, cell in enumerate(cells) if cell) for _, cells in head)
    width = _commonest(len(cells) - margin for _, cells in head if len(cells) - margin > 1)
    for index, (_, cells) in enumerate(head):
        span = len(cells) - margin
        is_title = 2 * span <= width or (span != width and _starts_table(head[index + 1 : index + 3], margin + width))
        if not is_title or all(map(possible_marks, cells)):
            return head[index:]
    return head


def _starts_table(rows: list[Row], width: int) -> bool:
    """Whether two rows are a full header and a row with numbers."""
    has_numbers = [any(map(possible_marks, cells)) for _, cells in rows]
    return has_numbers == [False, True] and len(rows[0][1]) == width


def _commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def _filled(rows: Iterable[Iterable[str]]) -> Iterator[Row]:
    """Numbers the rows, then drops padding, trailing empty cells and empty rows."""
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _open_text(path: Path) -> tuple[Callable[[], Iterator[Row]], str]:
    # Held as UTF-8 because StringIO takes four bytes a character.
    content = read_text(path).encode(errors="replace")

    def parse(delimiter: str, strict: bool) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
        reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
        try:
            for row in reader:
                yield row
                start = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(f"{path}, line {start}: {error}. Check that its quotes come in pairs.") from error

    def agreement(delimiter: str) -> int:
        """How many rows the delimiter cuts into the same number of cells."""
        head = [cells for _, cells in islice(_filled(parse(delimiter, strict=False)), _HEAD_ROWS)]
        if delimiter == " " and not all(re.fullmatch(r"[\d.eE+-]+", cell) for cells in head for cell in cells):
            return 0
        return max(Counter(len(cells) for cells in head if len(cells) > 1).values(), default=0)

    # csv.Sniffer takes decimal commas for separators and fails on a title row. Ties go to the first here.
    delimiter = max("\t;,| ", key=agreement)
    return lambda: _filled(parse(delimiter, strict=True)), delimiter


def _is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".xlsb"):
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or .csv.")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _open_workbook(path: Path) -> tuple[Callable[[], Iterator[Row]], str]:
    """Reads the first visible sheet that holds a table."""
    import openpyxl

    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        rows: list[Row] = []
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # Some programs record a wrong size.
            found = list(_filled(("" if value is None else str(value) for value in row) for row in sheet.values))
            if any(len(cells) > 1 for _, cells in found):
                rows = found
                break
            rows = rows or found
    return lambda: iter(rows), ""
