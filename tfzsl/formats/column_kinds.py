"""Tells what a column holds, from its heading and cells: identifiers, notes, ticks, numbers or words."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.formats.cells import TRUTH, is_meant_as_number, is_number, is_whole, parse_number

_ID_HEADING = re.compile(
    r"(.* )?(ids?|uu?id|guid|identifier|wnid)|id .*|(class|label|sample|image|row)id|unnamed: 0"
    r"|(class|label) ?(index|idx|no|nr|num|number|code)\.?"
)
# These may also head a measurement.
_COUNTER_HEADING = re.compile(
    r"((class|label|category|species|sample|row|image|item|record|serial) ?)?"
    r"(#|no|nr|num|number|index|idx|code|key)?\.?"
)
_NOTES_HEADING = re.compile(
    r"((.* )?(notes?|remarks?|comments?|urls?|date)|memo|todo|sources?|references?|links?|author"
    r"|(added|checked|created|edited|updated)( by| on| at)?)( \d+)?"
)
_MISSING = frozenset({"nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "?"})
_ROWS_TO_RULE_OUT_CHANCE = 10

_CHECKS = frozenset("✓✔☑✅√+○◯")
_CROSSES = frozenset("✗✘✕✖❌☒")
_LETTER_CROSSES = frozenset("xX×ｘＸ")
_DASHES = frozenset("-–—−☐")


def is_identifier(heading: str, cells: Sequence[str]) -> bool:
    key = name_key(re.sub(r"(?<=[a-z])(?=ID|Id)|[-.](?=\w)", " ", heading))
    if _ID_HEADING.fullmatch(key):
        return all(is_whole(cell) or not is_number(cell) for cell in cells)
    if not key or not _COUNTER_HEADING.fullmatch(key) or len(set(cells)) < max(len(cells), 2):
        return False
    if not all(map(is_whole, cells)):
        return all(re.search(r"\d", cell) and not is_number(cell) for cell in cells)
    values = [parse_number(cell.replace(",", "."), ".") or 0 for cell in cells]
    is_numbering = max(values) - min(values) == len(values) - 1
    return (
        is_numbering
        or len(values) >= _ROWS_TO_RULE_OUT_CHANCE
        or key.startswith(("class", "label"))
        or key.endswith(("code", "key", "idx"))
    )


def is_notes(heading: str, cells: Sequence[str]) -> bool:
    return bool(_NOTES_HEADING.fullmatch(name_key(heading))) and 2 * sum(map(is_number, cells)) <= len(cells)


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a column is meant as numbers, so that any other cell in it is a mistake and not a word."""
    filled = [cell.casefold() for cell in cells if cell]
    if any(map(is_meant_as_number, filled)) or (filled and set(filled) <= _MISSING):
        return True
    answers = [cell for cell in filled if cell in TRUTH]
    # A lone "y" or "n" may be one of several letter codes.
    return bool(answers) and len(filled) <= (2 if max(map(len, answers)) > 1 else 1.5) * len(answers)


def counting_notes(file_name: str, headings: Sequence[str], values: np.ndarray, role: str) -> list[str]:
    """Names the columns that count the rows under a heading which does not say so."""
    if len(values) < _ROWS_TO_RULE_OUT_CHANCE or not headings:
        return []
    suspects = np.flatnonzero((np.diff(values[:_ROWS_TO_RULE_OUT_CHANCE], axis=0) == 1).all(axis=0))
    return [
        f"Column {headings[column]!r} of {file_name} counts the rows, and is used as {role}. If it is an identifier, "
        "name it 'id'."
        for column in suspects.tolist()
        if (np.diff(values[:, column]) == 1).all()
    ]


def find_ticks(columns: Mapping[int, Sequence[str]]) -> dict[int, dict[str, float]]:
    """Returns the columns of ticks, each with the value of its marks. A mark that is left out is ambiguous."""
    marks = {column: {_bare(cell) for cell in cells} for column, cells in columns.items()}
    allowed = _CHECKS | _CROSSES | _LETTER_CROSSES | _DASHES | {"", "0"}
    marks = {column: found for column, found in marks.items() if found <= allowed and found != {"0"}}
    used = set[str]().union(*marks.values())
    if not used & (_CHECKS | _CROSSES | _LETTER_CROSSES):
        return {}
    # An x is a tick, except in a table that sets it against check marks.
    x_is_no = any(found & _CHECKS and found & _LETTER_CROSSES for found in marks.values())
    noes = _CROSSES | _DASHES | {"0"} | (_LETTER_CROSSES if x_is_no else set())
    ticks = {}
    for column, found in marks.items():
        # Beside a mark for "no", an empty cell may mean "unknown".
        values = {mark: float(mark not in noes) for mark in allowed - {""}} | ({} if found & noes else {"": 0.0})
        ticks[column] = values | {cell: values[_bare(cell)] for cell in columns[column] if _bare(cell) in values}
    return ticks


def _bare(cell: str) -> str:
    return cell.removesuffix("\N{VARIATION SELECTOR-16}")
