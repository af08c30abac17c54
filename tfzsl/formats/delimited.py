"""Cuts the text of a CSV file into rows. CleverCSV chooses the delimiter, and NumPy parses blocks of numbers."""

import csv
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.cells import Row, is_number, trimmed

# Of delimiters that fit equally well, the first is taken.
_DELIMITERS = "\t;,|"
_NO_DELIMITER = "\x1f"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 50, 20_000
_TOP_LINES = 8
_CHUNK_CHARACTERS = 1 << 18
_BLOCK_CELLS = 1 << 17
_SWAP_MARKS = str.maketrans(".,", ",.")


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of a table.

    Attributes:
        rows: The number of each row.
        numbers: float32 `[rows, columns]`, the columns that were read as numbers.
        cells: The cells of other columns, by column.
    """

    rows: Sequence[int]
    numbers: np.ndarray
    cells: dict[int, list[str]]


class DelimitedText:
    """The text is cut afresh on each pass, so that cells never fill the memory."""

    def __init__(self, path: Path, text: str, telling_headings: Collection[str] = ()) -> None:
        self._path = path
        self._text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self.delimiter = _find_delimiter(self._lines(), telling_headings)

    def rows(self) -> Iterator[Row]:
        """Yields the rows that are not empty, without padding and trailing empty cells."""
        return ((number, cells) for number, (_, cells) in enumerate(self._records(self._lines(), 0), 1) if cells)

    def has_more_lines_than(self, count: int) -> bool:
        text = self._text
        return len(text) > 2 * count and text.count("\n") - text.count("\n\n") > count

    def may_have_decimal_commas(self) -> bool:
        if self.delimiter == ",":
            return '"' in self._text and bool(re.search(r'"[^",\n]*\d,\d', self._text))
        # With semicolons, a point may group thousands.
        return "," in self._text or (self.delimiter == ";" and "." in self._text)

    def blocks(self, first_row: int, width: int, numeric: Sequence[int], mark: str) -> Iterator[Block | list[Row]]:
        """Yields the rows from `first_row` on: parsed where the `numeric` columns hold plain numbers, or as cells."""
        lines = self._lines()
        above = list(islice(self._records(lines, 0), first_row - 1))
        row, lines_read = first_row, above[-1][0] if above else 0
        while batch := list(islice(lines, max(1, _BLOCK_CELLS // width))):
            if block := self._parse(batch, row, width, numeric, mark):
                row, lines_read = row + len(batch), lines_read + len(batch)
                yield block
                continue
            rows, end = [], lines_read + len(batch)
            # A quoted cell may run on past the batch.
            for lines_read, cells in self._records(chain(batch, lines), end - len(batch)):  # noqa: B020
                rows.append((row, cells))
                row += 1
                if lines_read >= end:
                    break
            yield [(number, cells) for number, cells in rows if cells]

    def _parse(self, lines: list[str], row: int, width: int, numeric: Sequence[int], mark: str) -> Block | None:
        """Returns None for lines that must be read cell by cell."""
        rows: Sequence[int] = range(row, row + len(lines))
        if "" in lines:
            rows, lines = [number for number, line in zip(rows, lines, strict=True) if line], list(filter(None, lines))
        # NumPy would keep a quote that follows a space.
        if not (lines and numeric) or any(line.count('"') % 2 or ' "' in line for line in lines if '"' in line):
            return None
        swap = _SWAP_MARKS if mark == "," else None
        delimiter = None if self.delimiter == " " else self.delimiter.translate(swap or {})
        try:
            count = len(next(csv.reader(lines[:1], delimiter=self.delimiter))) if delimiter else width
            # One field for each run of columns. A structured type also makes NumPy check each row's length.
            runs = [(kind, list(run)) for kind, run in groupby(range(max(count, width)), set(numeric).__contains__)]
            fields = [(str(run[0]), np.float32 if kind else object, (len(run),)) for kind, run in runs]
            with warnings.catch_warnings(action="ignore"):
                source = [line.translate(swap) for line in lines] if swap else lines
                parsed = np.loadtxt(source, fields, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except (ValueError, csv.Error):
            return None
        numbers = np.hstack([parsed[str(run[0])] for kind, run in runs if kind])
        if len(numbers) != len(rows) or not np.isfinite(numbers).all():
            return None
        cells = {
            column: [(cell.translate(swap) if swap else cell).strip() for cell in texts.tolist()]
            for kind, run in runs
            if not kind
            for column, texts in zip(run, parsed[str(run[0])].T, strict=True)
        }
        return Block(rows, numbers, cells)

    def _records(self, lines: Iterable[str], lines_read: int) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's last line number and its cells."""
        ended = (line + "\n" for line in lines)
        reader, last = csv.reader(ended, delimiter=self.delimiter, skipinitialspace=True, strict=True), lines_read
        try:
            for cells in reader:
                last = lines_read + reader.line_num
                yield last, trimmed([cell.strip() for cell in cells])
        except csv.Error as error:
            raise InputError(f"{self._path}, line {last + 1}: {error}. Check that its quotes come in pairs.") from error

    def _lines(self) -> Iterator[str]:
        text, start = self._text, 0
        while start < len(text):
            end = text.find("\n", start + _CHUNK_CHARACTERS)
            end = len(text) if end < 0 else end
            yield from text[start:end].split("\n")
            start = end + 1


def _find_delimiter(all_lines: Iterator[str], telling_headings: Collection[str]) -> str:
    lines = list(islice((line for line in all_lines if line.strip(f" {_DELIMITERS}")), _SAMPLE_LINES))
    while len(lines) > _TOP_LINES and sum(map(len, lines)) > _SAMPLE_CHARACTERS:
        lines.pop()
    sample = "\n".join(lines)
    unquoted = re.sub(r'"[^"]*"', "", sample).split("\n")
    candidates = [delimiter for delimiter in _DELIMITERS if _is_common(delimiter, unquoted)] + [
        " "
    ] * _has_spaced_numbers(lines)
    # A title with a comma in it would sway the scores of a short table.
    told = [
        each for each in candidates if any(_has_heading(line, each, telling_headings) for line in lines[:_TOP_LINES])
    ]
    candidates = told or candidates
    if len(candidates) < 2:
        return candidates[0] if candidates else _NO_DELIMITER

    import clevercsv
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    # Its `sniff` would also try other quotes and escapes, and gives up on a tie.
    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in candidates]
    limit = clevercsv.field_size_limit(len(sample) + 1)
    try:
        scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    finally:
        clevercsv.field_size_limit(limit)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter or _NO_DELIMITER


def _has_heading(line: str, delimiter: str, headings: Collection[str]) -> bool:
    is_cut = delimiter != " " and delimiter in line
    return is_cut and any(name_key(cell.strip(' "')) in headings for cell in line.split(delimiter))


def _is_common(delimiter: str, lines: list[str]) -> bool:
    """A comma in a few names of a list is no delimiter. A table may have many lines of titles, though."""
    found = [delimiter in line for line in lines]
    return 2 * sum(found) > len(found) or (len(found) > 1 and all(found[-2:]))


def _has_spaced_numbers(lines: list[str]) -> bool:
    """Names hold spaces too, so a space separates only rows of numbers, each of which may start with a name."""
    rows = [re.findall(r'"[^"]*"|[^ ]+', line) for line in lines[len(lines) // 2 :]]
    if not rows or not all(len(row) > 1 and all(map(is_number, row[1:])) for row in rows):
        return False
    if len(rows[-1]) > 2 or all(is_number(row[0]) for row in rows):
        return not any(row[0][-1] in _DELIMITERS for row in rows)
    # "Boeing 747" is a name, unless a header of two words says otherwise.
    header = lines[0].split()
    return len(header) == 2 and not is_number(header[1]) and len({row[0] for row in rows}) == len(rows)
