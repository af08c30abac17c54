"""Finds the names, identifiers and descriptions in a table of classes, or in a plain list of names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from tfzsl import limits
from tfzsl.data.classes import WORD_SIGN, name_key
from tfzsl.data.names import NAME_HEADINGS, without_list_marks
from tfzsl.errors import InputError
from tfzsl.formats.cells import is_number, is_whole
from tfzsl.formats.column_kinds import find_ticks, holds_numbers, is_identifier, is_notes
from tfzsl.formats.tables import Table

DESCRIPTION_HEADINGS = ("description", "descriptions", "desc", "definition", "text", "caption", "prompt")
TRANSPOSED = "If its classes are in columns, the table is transposed: give each class a row, under a heading 'name'."
_LONGEST_PHRASE = 4
# These may also head a group to which the classes belong.
_GROUP_HEADINGS = frozenset({"class", "classes", "category", "species"})


@dataclass(frozen=True, eq=False)
class ClassRows:
    """A table with one class a row.

    Attributes:
        rows: The row number of each class.
        name_column: Where `names` are from.
        description: The column of descriptions, if there is one.
        others: The remaining columns.
        cells: The cells of each column that is not plainly numeric, identifiers included.
        texts: Each class's descriptions, from a file that can give several.
    """

    table: Table
    rows: list[int]
    names: tuple[str, ...]
    name_column: int
    description: int | None
    others: list[int]
    cells: dict[int, list[str]]
    texts: list[list[str]] = field(default_factory=list)

    def descriptions(self) -> list[list[str]]:
        if self.texts and all(self.texts):
            return self.texts
        (column,) = self.table.require(["description"]) if self.description is None else [self.description]
        self.table.check_filled(column, self.rows, self.cells[column])
        return [[text] for text in self.cells[column]]

    def description_columns(self) -> list[int]:
        """Returns the column of descriptions, and others such as 'description 2'."""
        more = [
            column for column in self.others if _is_headed_as_description(self.table, column) and column in self.cells
        ]
        return [] if self.description is None else [self.description, *more]

    def given_descriptions(self) -> tuple[tuple[str, ...], ...] | None:
        """Returns every description of each class. A class may have none."""
        cells = zip(*(self.cells[column] for column in self.description_columns()), strict=True)
        return tuple(tuple(str(text) for text in group if text) for group in self.texts or cells) or None

    def is_identifier(self, column: int) -> bool:
        heading, cells = self.table.header[column], self.cells.get(column)
        return cells is not None and (
            is_identifier(heading, cells) or not any(self.table.header) or (not heading and all(map(is_whole, cells)))
        )


def is_prose(cell: str) -> bool:
    """Whether a cell holds a sentence or an address, and not words to compare classes by."""
    return any(len(item.split()) > _LONGEST_PHRASE or "://" in item for item in re.split("[;,|]", cell))


def find_class_rows(table: Table, attributes: Sequence[str] = ()) -> ClassRows:
    """`attributes` are those of training, if known. Their columns are not taken for names."""
    if len(table.columns) == 1:
        return _from_list(table)
    if is_list := _is_numbered_list(table):
        table.take_header_as_data()
    columns, name_column = table.columns, table.columns[1] if is_list else _name_column(table, attributes)
    if name_column != columns[0] and any(table.header):
        columns = table.without_row_numbers(columns)
    others = [column for column in columns if column != name_column]
    _refuse_class_as_header(table, name_column, others)
    description = _description_column(table, others)
    kept = [column for column in columns if column in (name_column, description) or not _is_numeric(table, column)]
    # Only these cells are kept, because a table of vectors may hold many millions of numbers.
    found = [(row, [cells[column] for column in kept]) for row, cells in islice(table.rows(), limits.MAX_CLASSES + 1)]
    rows = [row for row, _ in found]
    by_column = {column: [cells[index] for _, cells in found] for index, column in enumerate(kept)}
    names = _checked_names(table, name_column, rows, by_column[name_column])
    others = [column for column in others if column != description]
    return ClassRows(table, rows, names, name_column, description, others, by_column)


def _from_list(table: Table) -> ClassRows:
    """A list of names needs no header, and may be numbered."""
    (column,), heading = table.columns, table.header[table.columns[0]]
    if name_key(heading) not in NAME_HEADINGS:
        table.take_header_as_data()
    found = [(row, cells[column]) for row, cells in islice(table.rows(), limits.MAX_CLASSES + 1)]
    found = [(row, name) for row, name in found if not name.startswith("# ")]
    if not found:
        raise InputError(f"{table.path}: lists no classes. Give one name a line.")
    rows, lines = [row for row, _ in found], [line for _, line in found]
    names = _checked_names(table, column, rows, without_list_marks(lines))
    if name_key(heading) not in NAME_HEADINGS:
        table.notes.append(f"{table.path.name} has no heading 'name', so its first class is {names[0]!r}.")
    return ClassRows(table, rows, names, column, None, [], {})


def _is_numbered_list(table: Table) -> bool:
    if len(table.columns) != 2:
        return False
    numbers, names = ([table.header[column], *table.first_cells(column)] for column in table.columns)
    is_headed = name_key(names[0]) in (*NAME_HEADINGS, *DESCRIPTION_HEADINGS)
    return all(map(_is_list_number, numbers)) and not holds_numbers(names) and not is_headed


def _is_list_number(cell: str) -> bool:
    """WordNet's numbers, as in ImageNet's lists, start with a letter."""
    return bool(re.fullmatch(r"\d+\)|[a-z]\d{4,}", cell)) or (is_number(cell) and not cell.isalpha())


def _name_column(table: Table, attributes: Sequence[str]) -> int:
    """Prefers words to numbers, and a heading such as 'name' to a place at the left."""
    keys = {column: name_key(table.header[column]) for column in table.columns}
    known = {name_key(heading) for name in attributes for heading in (name, name.partition(WORD_SIGN)[0])}
    first, *rest = [column for column in table.columns if keys[column] not in known] or table.columns
    headed = [column for column in (first, *rest) if keys[column] in NAME_HEADINGS]
    headed.sort(key=lambda column: (column != first, keys[column] != "name", keys[column] in _GROUP_HEADINGS))
    worded = [column for column in headed if not all(map(is_number, table.first_cells(column)))]
    is_first_fit = _could_be_names(table, first)
    for column in worded:
        is_outranked = is_first_fit and column != first and keys[column] in _GROUP_HEADINGS
        if keys[column] == "name" or (_is_distinct(table, column) and not is_outranked):
            return column
    if first not in headed and (named := table.find("name")) is not None:
        return named
    if first in worded or is_first_fit:
        return first
    cells = table.first_cells(first)
    if not keys[first] or is_identifier(keys[first], cells):
        # Beside numbered classes, words further right are attributes.
        return rest[0] if rest and _could_be_names(table, rest[0]) else first
    if headed:
        return first if first in headed else (worded or headed)[0]
    is_numeric = bool(cells) and all(map(is_number, cells))
    if is_numeric or is_notes(keys[first], cells) or find_ticks({first: cells}):
        if later := [column for column in rest if _could_be_names(table, column)]:
            return later[-1]
        if is_numeric and not (all(map(is_whole, cells)) and _is_distinct(table, first)):
            raise InputError(f"{table.path}: has no column of class names. Add one. {TRANSPOSED}")
    return first


def _could_be_names(table: Table, column: int) -> bool:
    heading, cells = table.header[column], table.first_cells(column)
    if not all(cells) or not _is_distinct(table, column) or all(map(is_number, cells)) or find_ticks({column: cells}):
        return False
    is_other = is_identifier(heading, cells) or is_notes(heading, cells) or name_key(heading) in DESCRIPTION_HEADINGS
    return not is_other


def _is_distinct(table: Table, column: int) -> bool:
    return len(set(cells := table.first_cells(column))) == len(cells)


def _is_numeric(table: Table, column: int) -> bool:
    heading, cells = table.header[column], table.first_cells(column)
    return bool(heading) and all(map(is_number, cells)) and not is_identifier(heading, cells)


def _description_column(table: Table, columns: list[int]) -> int | None:
    for heading in DESCRIPTION_HEADINGS:
        column = table.find(heading)
        if column in columns and (heading == "description" or not holds_numbers(table.first_cells(column))):
            return column
    return next((column for column in columns if _is_headed_as_description(table, column)), None)


def _is_headed_as_description(table: Table, column: int) -> bool:
    is_headed = re.search(r"(^| )description( |\d|$)", name_key(table.header[column]))
    return bool(is_headed) and not holds_numbers(table.first_cells(column))


def _refuse_class_as_header(table: Table, name_column: int, others: list[int]) -> None:
    """Taking a class for the header would lose it without a word."""
    heading = table.header[name_column]
    if not heading or name_key(heading) in NAME_HEADINGS:
        return
    numeric = [column for column in others if holds_numbers(table.first_cells(column))]
    worded = [(table.header[column], table.first_cells(column)) for column in others if column not in numeric]
    if (numeric and all(is_number(table.header[column]) for column in numeric)) or any(
        cell and (cell in below or (is_prose(cell) and not numeric and any(map(is_prose, below))))
        for cell, below in worded
    ):
        raise InputError(
            f"{table.path}, row {table.header_row}: {heading!r} looks like a class, not a heading. "
            "Start the table with a header row whose first cell is 'name'."
        )


def _checked_names(table: Table, column: int, rows: list[int], names: list[str]) -> tuple[str, ...]:
    if len(names) > limits.MAX_CLASSES:
        raise InputError(f"{table.path}: has more classes than the limit of {limits.MAX_CLASSES:,}. Use fewer.")
    table.check_filled(column, rows, names)
    first_with_key: dict[str, int] = {}
    for row, name in zip(rows, names, strict=True):
        if (first := first_with_key.setdefault(name_key(name), row)) != row:
            raise InputError(f"{table.place(row, column)}: {name!r} is in row {first} too. Rename or remove one.")
    return tuple(map(str, names))
