"""Opens a text table, a workbook or a list of objects as rows, and finds the header below any titles."""

import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tfzsl.data.checks import some
from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.reading import check_size, read_text, reading
from tfzsl.tables.cells import Row, cell_of, is_number, is_numeral, trimmed
from tfzsl.tables.delimited import TOP_ROWS, cut_rows, find_separator
from tfzsl.tables.records import RECORD_SUFFIXES, parse_records, record_rows

_MOST_TITLES = 20


@dataclass(frozen=True)
class TableOptions:
    """What a user states about their tables, in place of the rules of docs/tables.md.

    Each field is a flag of the same name. A column is given by its heading, or by its number if there is no header.

    Attributes:
        encoding: That of text files which are not Unicode.
        sheet: The sheet to read, of a workbook.
        name_column: The column of the class table that holds the names.
        label_column: The column of the sample table that holds each sample's class.
        group_column: The column of the sample table whose equal cells stay on one side of every split.
        ignore_columns: Columns of either table to leave out.
        keep_columns: Columns of either table that are attributes or features, although a rule would leave them out
            or refuse them, as it does a counter.
    """

    encoding: str | None = None
    sheet: str | None = None
    name_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    ignore_columns: Sequence[str] = ()
    keep_columns: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class TableFile:
    """A file's content: text with its separator, or rows. A row with one of `known_headings` is a header."""

    path: Path
    content: str | list[Row]
    known_headings: Collection[str] = ()
    separator: str = ""
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        content = self.content
        return cut_rows(self.path, content, self.separator) if isinstance(content, str) else iter(content)

    def has_known_heading(self, cells: list[str]) -> bool:
        return any(name_key(cell) in self.known_headings for cell in cells)

    def top(self) -> list[Row]:
        """Returns the first rows, without the titles. A title is text that stops short of the table's width."""
        rows = list(islice(self.rows(), TOP_ROWS))
        if not rows:
            raise InputError(f"{self.path}: is empty. Give it a header row and one row for each entry.")
        if rows[0][0] == 0:  # The keys of a list of objects.
            return rows
        margin = _commonest(next(i for i, cell in enumerate(cells) if cell) for _, cells in rows)
        width = _commonest(len(cells) for _, cells in rows if len(cells) > margin + 1)
        has_numbers = [any(map(is_numeral, cells)) for _, cells in rows]
        full = [index for index, (_, cells) in enumerate(rows[:_MOST_TITLES]) if len(cells) >= width]
        for index in full:
            # Among rows of numbers, "label" is a class.
            if self.has_known_heading(rows[index][1]) and (index == full[0] or not has_numbers[index]):
                return rows[index:]
        for index, (_, cells) in enumerate(rows):
            is_above_header = has_numbers[index + 1 : index + 3] == [False, True] and len(rows[index + 1][1]) == width
            is_title = 2 * (len(cells) - margin) <= width - margin or (len(cells) != width and is_above_header)
            if not is_title or all(map(is_number, cells)):
                return rows[index:]
        return rows


def open_table_file(path: Path, options: TableOptions, headings: Iterable[str]) -> TableFile:
    """`headings` are those that the header may have. A number among them would not tell it from other rows."""
    known_headings = {name_key(heading) for heading in headings if not is_number(heading)}
    if is_workbook(path):
        rows, notes = _read_sheet(path, options.sheet)
        return TableFile(path, rows, known_headings, notes=notes)
    if options.sheet is not None:
        raise InputError(f"--sheet: {path} is not a workbook, and has no sheets. Leave it out.")
    text = read_text(path, options.encoding)
    if path.suffix.lower() in RECORD_SUFFIXES:
        return TableFile(path, record_rows(path, parse_records(path, text)), known_headings)
    return TableFile(path, text, known_headings, find_separator(text, known_headings))


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".xlsb"):
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or .csv.")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _read_sheet(path: Path, sheet: str | None) -> tuple[list[Row], list[str]]:
    """Returns the rows of the named sheet, or of the first visible one that holds a table, and notes on the choice."""
    import openpyxl

    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        chosen = [each for each in sheets if name_key(each.title) == name_key(sheet or "")]
        if sheet is not None and not chosen:
            titles = some([repr(each.title) for each in sheets], shown=20)
            raise InputError(f"{path}: has no sheet {sheet!r}, only {titles}. Give --sheet one of them.")
        filled = {}
        for each in chosen or [each for each in sheets if each.sheet_state == "visible"]:
            each.reset_dimensions()  # Some programs record a wrong size.
            rows = enumerate((trimmed([cell_of(value) for value in row]) for row in each.values), 1)
            filled[each.title] = [(number, cells) for number, cells in rows if cells]
    filled = {title: rows for title, rows in filled.items() if rows}
    # A sheet of single cells may be a list of names, but beside a table it is a cover page.
    taken = max(filled, key=lambda title: any(len(cells) > 1 for _, cells in filled[title]), default="")
    others = some([repr(title) for title in filled if title != taken])
    notes = [f"{path.name}: sheet {taken!r} was read, and not {others}. Choose another with --sheet."]
    return filled.get(taken, []), notes if others else []


def _commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)
