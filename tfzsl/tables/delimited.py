"""Cuts the text of a CSV file into cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.tables.cells import Row, is_number, trimmed

# The layout of a table is judged from this many rows.
TOP_ROWS = 50
# Of separators that fit equally well, the first is taken.
_SEPARATORS = "\t;,|"
NO_SEPARATOR = "\N{INFORMATION SEPARATOR ONE}"


def find_separator(text: str, known_headings: Collection[str]) -> str:
    """Returns the separator that sets a known heading apart, or else cuts the most rows to one length."""
    lines = list(islice((line for line in _lines(text) if line.strip(f" \n{_SEPARATORS}")), TOP_ROWS))
    lines = re.sub(r'"[^"]*"', lambda cell: re.sub(f"[\n{_SEPARATORS}]", " ", cell[0]), "".join(lines)).splitlines()
    fits = {}
    for separator in _SEPARATORS:
        rows = [line.split(separator) for line in lines if separator in line]
        is_headed = any(name_key(cell.strip(' "')) in known_headings for row in rows[:10] for cell in row)
        if is_headed or 2 * len(rows) > len(lines) or (len(rows) > 1 and all(separator in end for end in lines[-2:])):
            fits[separator] = (is_headed, max(Counter(map(len, rows)).values()))
    if fits:
        return max(fits, key=fits.__getitem__)
    # Names hold spaces too, so a space separates only rows of numbers, each of which may start with a name.
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if not rows or not all(len(row) > 1 and all(map(is_number, row[1:])) for row in rows[len(rows) // 2 :]):
        return NO_SEPARATOR
    # "Boeing 747" is a name, unless a header of two words says otherwise.
    lacks_number = [not is_number(row[-1]) for row in rows]
    has_header = {len(row) for row in rows} == {2} and lacks_number[0] and not any(lacks_number[1:])
    return " " if len(rows[-1]) > 2 or is_number(rows[-1][0]) or has_header else NO_SEPARATOR


def cut_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """Yields the rows that are not empty. They may differ in length, and have spaces around their quotes."""
    reader, line = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True), 0
    try:
        for number, cells in enumerate(reader, 1):
            line = reader.line_num
            if cells := trimmed([cell.strip() for cell in cells]):
                yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: {error}. Check that its quotes come in pairs.") from error


def cut_columns(text: str, separator: str, first_row: int) -> list[Any] | None:
    """Returns PyArrow's columns of cells, many times as fast, or None unless each line is a full row."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    text = text.rstrip("\n")
    *titles, first = islice(_lines(text), first_row)
    if separator == " " or f"{separator} " in first or any(title.count('"') % 2 for title in titles):
        return None
    names = [str(column) for column in range(first.count(separator) + 1)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(use_threads=False, block_size=1 << 23, skip_rows=len(titles), column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    # PyArrow lets a quote that is never closed swallow the rows below, and keeps one that follows a space.
    if '"' in text and (' "' in text or len(titles) + len(table) != text.count("\n") + 1):
        return None
    has_no_empty_row = any(pc.min(pc.binary_length(pc.utf8_trim_whitespace(cells))).as_py() for cells in table.columns)
    return list(table.columns) if has_no_empty_row else None


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(".*\n|.+", text))
