"""Tells what one cell of a table holds, however a spreadsheet spelt it."""

import re

# A row's number, as a spreadsheet shows it, and its cells without padding and trailing empty ones.
Row = tuple[int, list[str]]

TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
GAPS = frozenset({"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null"})
# Ends a number that its file stores as one. With an exponent, it reads the same under either decimal mark.
STORED = "E+000"
# Joins the texts of a JSON list within one cell.
NEXT_TEXT = "\N{INFORMATION SEPARATOR TWO}"
# A WordNet number, a Freebase id or a UUID.
CODE = r"n\d{4,}|/[a-z]/\d\w*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"

_EXPONENT_FORM = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)[eE][+-]?\d+")
_NUMBER = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{grouping}'’\s]\d{{3}})+([{mark}]\d*)?|\d+([{mark}]\d*)?|[{mark}]\d+)")
    for mark, grouping in (".,", ",.")
}
_TO_ASCII = str.maketrans("\N{MINUS SIGN}－＋．，％", "--+.,%")
_LONGEST_PHRASE = 4


def cell_of(value: object) -> str:
    """Returns the cell for a value from a workbook or a JSON file."""
    if isinstance(value, float) and "e" not in repr(value) and "." in repr(value):
        return repr(value) + STORED
    return "" if value is None else str(value).strip()


def trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Returns the value of a number, a percentage (as a fraction), yes or no, and None for anything else."""
    if (truth := TRUTH.get(cell.casefold())) is not None:
        return truth
    cell = cell.translate(_TO_ASCII)
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", cell):
        cell = f"-{negative[1] or negative[2]}"
    digits = cell.removesuffix("%").rstrip()
    if _NUMBER[decimal_mark].fullmatch(digits):
        digits = re.sub(rf"[^\d{decimal_mark}-]", "", digits)
    elif not _EXPONENT_FORM.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if cell.endswith("%") else 1)


def is_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number, and no word such as "yes"."""
    return is_number(cell) and not cell.isalpha()


def is_whole(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{1,40}([.,]0{1,2})?", cell))


def is_code(cell: str) -> bool:
    return bool(re.fullmatch(CODE, cell, re.IGNORECASE))


def is_prose(cell: str) -> bool:
    """Whether a cell holds a sentence or a link, and not a few words."""
    return any(len(item.split()) > _LONGEST_PHRASE or "://" in item for item in re.split(f"[;,|{NEXT_TEXT}]", cell))


def holds_numbers(cells: list[str]) -> bool:
    """Whether a column is meant as numbers, so that a unit, a range or a word in it is a mistake."""
    filled = [cell.casefold() for cell in cells if cell]
    with_unit_or_range = r"\W{0,3}\d[\d.,_\s]*(\D{0,8}|[-–;/]\s*[\d.,]+)"
    if any(re.fullmatch(with_unit_or_range, cell) or is_numeral(cell) for cell in filled):
        return True
    answers = [cell for cell in filled if cell in TRUTH or cell in ("nan", "inf", "-inf")]
    # A lone "y" or "n" may be one of several letter codes.
    return bool(answers) and len(filled) <= (2 if max(map(len, answers)) > 1 else 1.5) * len(answers)
