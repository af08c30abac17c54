"""Reads a table's cell as a number, however a spreadsheet spelt it."""

import re

_TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+(?:[{mark}]\d*)?|\d+(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, grouping in ((".", ","), (",", "."))
}


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Returns the value of a number, a percentage (as a fraction), yes or no, and None for anything else."""
    if (truth := _TRUTH.get(cell.casefold())) is not None:
        return truth
    digits = cell.removesuffix("%").rstrip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[decimal_mark].fullmatch(digits):
        return None
    value = float(re.sub(rf"[^\deE+{decimal_mark}-]", "", digits).replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def possible_marks(cell: str) -> list[str]:
    """Returns the decimal marks under which a cell is a number."""
    return [mark for mark in ".," if parse_number(cell, mark) is not None]
