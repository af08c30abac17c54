"""Reads a table's cell as a number, however a spreadsheet spelt it."""

import re

Row = tuple[int, list[str]]

TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+(?:[{mark}]\d*)?|\d+(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, grouping in ((".", ","), (",", "."))
}
_TO_ASCII = str.maketrans("\N{MINUS SIGN}－＋．，％", "--+.,%")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_DECORATED_NUMBER = re.compile(r"[^\w]{0,3}\d[\d.,_\s]*(?:\D{0,8}|[-–;/]\s*[\d.,]+)")


class TypedNumber(str):
    """A cell that its file stores as a number. No decimal mark of other cells applies to it."""


def typed_cell(value: object) -> str:
    """Returns the cell for a value from a workbook or a JSON file."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return TypedNumber(value)
    return "" if value is None else str(value).strip()


def trimmed(cells: list[str]) -> list[str]:
    """Drops a row's trailing empty cells."""
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Returns the value of a number, a percentage (as a fraction), yes or no, and None for anything else."""
    if isinstance(cell, TypedNumber):
        return float(cell)
    if (truth := TRUTH.get(cell.casefold())) is not None:
        return truth
    cell = cell if cell.isascii() else cell.translate(_TO_ASCII)
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    digits = cell.removesuffix("%").rstrip()
    if not _NUMBER[decimal_mark].fullmatch(digits):
        return None
    value = float(re.sub(rf"[^\deE+{decimal_mark}-]", "", digits).replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def possible_marks(cell: str) -> list[str]:
    """Returns the decimal marks under which a cell is a number."""
    return [mark for mark in ".," if parse_number(cell, mark) is not None]


def is_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_whole(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{1,40}([.,]0{1,2})?", cell))


def is_meant_as_number(cell: str) -> bool:
    """Whether a cell is a number in digits, or would be without its unit, brackets or range."""
    return bool(_DECORATED_NUMBER.fullmatch(cell)) or (is_number(cell) and not cell.isalpha())
