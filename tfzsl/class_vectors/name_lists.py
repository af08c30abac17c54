"""Reads a list with one class a line, as the table that says the same."""

import re

from tfzsl.data.classes import name_key
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.tables.cells import CODE, STORED, Row, is_number
from tfzsl.tables.table_file import TableFile
from tfzsl.tables.values import is_tick

# A sign between two digits is part of a name, as in "16:9 monitor".
_GAP = r"[.)]?\s*[,;:=|\t]\s+|[.)]?\s*[,;:=|\t](?!\d)|[.)]?\s+"
_IDENTIFIER_FIRST = re.compile(rf"(?P<id>\d+|[a-z]\d{{4,}}|{CODE})(?P<gap>{_GAP})(?P<name>\S.*)")
_NUMBER_LAST = re.compile(r"(?P<name>.*?\S)(?P<gap>\s*[,;=|]\s*|(?<!\d)\s*:\s*|\s+)(?P<id>\d+)")
_MOST_TITLES = 3
_LONG_LIST = 10


def list_rows(source: TableFile) -> list[Row] | None:
    """Returns a header and a row for each line, or None if the file is a table."""
    if all(sum(map(bool, cells)) == 1 for _, cells in source.rows()):
        lines = [(number, cells[-1].removesuffix(STORED)) for number, cells in source.rows()]
    elif isinstance(source.content, str) and _has_commas_in_names(source):
        lines = [(number, line.strip().rstrip(",")) for number, line in enumerate(source.content.split("\n"), 1)]
    else:
        return None
    lines = [(number, line) for number, line in lines if line and not line.startswith("# ")]
    if len(lines) == 1 and re.search("[,;\t]", lines[0][1]):
        raise InputError(f"{source.path}: one line may be several classes. Give one name a line, below a line 'name'.")
    # Below a heading such as 'name', a number and a space are the start of the name.
    is_headed = any(name_key(line) in NAME_HEADINGS for _, line in lines[:1])
    if not (lines := _below_heading(lines)):
        raise InputError(f"{source.path}: is empty. Give one name a line, or a table.")
    if odd := next((number for number, line in lines if re.search(r"[{}]$|^<\?xml", line)), None):
        raise InputError(f"{source.path}, line {odd}: is not a name. Give one name a line, a table, JSON or YAML.")
    entries = _without_numbering([line for _, line in lines], is_headed)
    header = ["name", *(f"id {count}" for count in range(1, len(entries[0])))]
    return [(0, header), *zip([number for number, _ in lines], entries, strict=True)]


def _has_commas_in_names(source: TableFile) -> bool:
    """Without a header or values, commas are part of the names if lines differ in them, or a .txt file has ", "."""
    rows = [cells for _, cells in source.top()]
    if len(rows[0]) > 1 and source.has_known_heading(rows[0]):
        return False
    if any(is_number(cell) or is_tick(cell) for cells in rows[-3:] for cell in cells[1:]):
        return False
    widths = {len(cells) for _, cells in source.rows()}
    is_prose_like = source.path.suffix.lower() == ".txt" and ", " in str(source.content)
    return len(rows) == 1 or (source.separator == "," and (is_prose_like or 1 in widths or len(rows[0]) < max(widths)))


def _below_heading(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    is_numbered = [bool(_IDENTIFIER_FIRST.fullmatch(line)) for _, line in lines]
    if is_numbered[:2] == [False, True] and all(is_numbered[1:]) and name_key(lines[0][1].split()[-1]) in NAME_HEADINGS:
        return lines[1:]
    for index, (number, line) in enumerate(lines[: _MOST_TITLES + 1]):
        # Further down, "label" may be a class, unless an empty line sets it apart from a title.
        is_apart = index == 0 or "name" in name_key(line) or number > lines[index - 1][0] + 1
        if name_key(line) in NAME_HEADINGS and is_apart:
            return lines[index + 1 :]
    return lines


def _without_numbering(lines: list[str], is_headed: bool = False) -> list[list[str]]:
    """Returns each line's name, and its identifier if every line has one. "7 Up" and "Boeing 747" stay whole."""
    if all(re.match(r"[-*•]\s", line) for line in lines):
        return [[line[1:].strip()] for line in lines]
    for pattern in (_IDENTIFIER_FIRST, _NUMBER_LAST):
        found = [match for line in lines if (match := pattern.fullmatch(line))]
        if len({match["id"] for match in found}) < len(lines):
            continue
        numbers = sorted(int(match["id"]) for match in found if match["id"].isdigit() and len(match["id"]) < 20)
        starts_count = len(numbers) > 1 and numbers[0] <= 1
        distinct_share = len({name_key(match["name"]) for match in found}) / len(lines)
        if pattern is _IDENTIFIER_FIRST:
            is_marked = not numbers or all(match["gap"].strip(" ") for match in found)
            # "1 seat sofa" and "4 drawer chest" are names: their numbers do not count the lines.
            could_be_names = all(" " in match["name"] for match in found) and len(lines) < _LONG_LIST
            are_names = could_be_names and 0 not in numbers and (is_headed or max(numbers, default=0) > len(lines))
            is_numbering = is_marked or (starts_count and distinct_share >= 0.75 and not are_names)
        else:
            is_numbering = starts_count and numbers[-1] - numbers[0] == len(lines) - 1 and distinct_share == 1
        if is_numbering:
            names = [re.sub(r"""^(["'])(.*)\1,?$""", r"\2", match["name"]) or "?" for match in found]
            inner = _without_numbering(names) if not numbers else [[name] for name in names]
            return [[*entry, match["id"]] for entry, match in zip(inner, found, strict=True)]
    return [[line] for line in lines]
