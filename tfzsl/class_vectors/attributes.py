"""Turns a class table's columns of numbers, ticks and words into attributes."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tfzsl import limits
from tfzsl.class_vectors.class_rows import ClassRows, is_prose
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import WORD_SIGN, ClassTable, name_key
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.formats.cells import is_number
from tfzsl.formats.column_kinds import find_ticks, holds_numbers, is_notes
from tfzsl.progress import log

_NO_WORD = frozenset({"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null"})
# In a table this long, a column in which no two classes share a word is a second name.
_CLASSES_TO_SHARE_A_WORD = 10


@dataclass
class Columns:
    """What each column other than the names and descriptions becomes.

    Attributes:
        numbers: The columns that are one attribute each, ticks included.
        ticks: The value of each mark, for the columns of ticks.
        words: The sorted words of each column that becomes one attribute a word.
        left_out: The remaining columns, each with what it was taken for.
    """

    numbers: list[int] = field(default_factory=list)
    ticks: dict[int, dict[str, float]] = field(default_factory=dict)
    words: dict[int, list[str]] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)


def sort_columns(classes: ClassRows) -> Columns:
    columns, header = Columns(), classes.table.header
    for column in classes.others:
        if classes.is_identifier(column):
            columns.left_out[column] = "identifiers"
        elif column in classes.cells and is_notes(header[column], classes.cells[column]):
            columns.left_out[column] = "notes"
    candidates = [column for column in classes.others if column not in columns.left_out]
    columns.ticks = find_ticks({column: classes.cells[column] for column in candidates if column in classes.cells})
    for column in candidates:
        cells = classes.cells.get(column)
        if cells is None or column in columns.ticks or holds_numbers(cells) or not any(cells):
            columns.numbers.append(column)
        elif reason := _why_not_words(header[column], cells):
            columns.left_out[column] = reason
        else:
            columns.words[column] = sorted(set().union(*map(_words, cells)))
    return columns


def has_numbers(classes: ClassRows, columns: Columns) -> bool:
    """Whether any cell is a tick or a number, and not only meant as one."""
    found = (column not in classes.cells or any(map(is_number, classes.cells[column])) for column in columns.numbers)
    return bool(columns.ticks) or any(found)


def read_attributes(classes: ClassRows, columns: Columns) -> ClassTable:
    table, used = classes.table, sorted([*columns.numbers, *columns.words])
    sources = [(column, word) for column in used for word in columns.words.get(column) or [""]]
    check_limit(table.path, len(sources), limits.MAX_VECTOR_WIDTH, "attributes, counting one for each word")
    headings = dict(zip(used, table.headings(used), strict=True))
    names = tuple(f"{headings[column]}{WORD_SIGN}{word}" if word else str(headings[column]) for column, word in sources)
    remedy = (
        ", or remove the column" if classes.description is None else ", or use the descriptions with --text-encoder"
    )
    return ClassTable(classes.names, _vectors(classes, sources, columns.ticks, remedy), names)


def read_known_attributes(classes: ClassRows, like: ClassTable) -> ClassTable:
    """Reads the attributes of `like` by name, or else in their order. Unknown columns and words are reported."""
    table = classes.table
    if like.attributes:
        sources = _sources_of(like.attributes, classes)
    else:
        columns = sort_columns(classes)
        # Without names to go by, a column that is needed to fill the vector is no identifier.
        fits = len(classes.others) == like.vectors.shape[1] != len(columns.numbers)
        sources = [(column, "") for column in (classes.others if fits else columns.numbers)]
    if unknown := [table.heading(column) for column in sorted(set(classes.others) - dict(sources).keys())]:
        log.warning("%s: columns that the classifier does not know are ignored: %s", table.path, some(unknown))
    for column in sorted({column for column, word in sources if word}):
        known = {name_key(word) for source, word in sources if source == column}
        if new := sorted(set().union(*map(_words, _cells(classes, column))) - known):
            message = "%s, column %s: words that no training class had are ignored: %s. It knows %s."
            log.warning(message, table.path, table.heading(column), some(new), some(sorted(known), shown=20))
    ticks = find_ticks(
        {column: classes.cells[column] for column, word in sources if not word and column in classes.cells}
    )
    return ClassTable(classes.names, _vectors(classes, sources, ticks, ""), like.attributes)


def _sources_of(attributes: tuple[str, ...], classes: ClassRows) -> list[tuple[int, str]]:
    """Returns each attribute's column, with its word if it stands for one."""
    table, headings, words = classes.table, [], []
    keys = {name_key(heading) for heading in table.header}
    for attribute in attributes:
        cuts = [index for index, letter in enumerate(attribute) if letter == WORD_SIGN]
        cut = next((index for index in cuts if name_key(attribute[:index]) in keys), cuts[0] if cuts else None)
        is_word = cut is not None and name_key(attribute) not in keys
        headings.append(attribute[:cut] if is_word else attribute)
        words.append(attribute[len(headings[-1]) + 1 :])
    if not keys.intersection(map(name_key, headings)) and {*map(name_key, headings)} & {*map(name_key, classes.names)}:
        raise InputError(f"{table.path}: is transposed, with the attributes in rows. Give each class a row.")
    distinct = list(dict.fromkeys(headings))
    column_of = dict(zip(distinct, table.require(distinct), strict=True))
    return [(column_of[heading], word) for heading, word in zip(headings, words, strict=True)]


def _vectors(
    classes: ClassRows, sources: list[tuple[int, str]], ticks: dict[int, dict[str, float]], remedy: str
) -> np.ndarray:
    vectors = np.zeros((len(classes.names), len(sources)), np.float32)
    if numeric := [index for index, (_, word) in enumerate(sources) if not word]:
        vectors[:, numeric] = classes.table.numbers([sources[index][0] for index in numeric], remedy, ticks)
    position = {(column, name_key(word)): index for index, (column, word) in enumerate(sources) if word}
    for column in {column for column, _ in position}:
        for row, cell in enumerate(_cells(classes, column)):
            vectors[row, [position[column, word] for word in _words(cell) if (column, word) in position]] = 1
    return vectors


def _cells(classes: ClassRows, column: int) -> list[str]:
    return classes.cells.get(column) or [cells[column] for _, cells in classes.table.rows()]


def _words(cell: str) -> set[str]:
    return {name_key(item).strip("[]{}'\" ").rstrip(".") for item in re.split("[;,|\n、；，]", cell)} - _NO_WORD


def _why_not_words(heading: str, cells: list[str]) -> str | None:
    words = [_words(cell) for cell in cells]
    counts, key = Counter(word for found in words for word in found), name_key(heading)
    if not counts:
        return "empty"
    if 2 * sum(map(is_prose, cells)) >= sum(map(bool, cells)):
        return "free text"
    if len(cells) > 1 and all(found == words[0] for found in words):
        return "the same for every class"
    if len(counts) == len(cells) > 1 and all(re.fullmatch(r"[a-z]*-?\d[\w-]*", word) for word in counts):
        return "identifiers"
    is_name_heading = key.endswith(" name") or key in NAME_HEADINGS - {"category"}
    if max(counts.values()) == 1 and (is_name_heading or len(counts) >= len(cells) >= _CLASSES_TO_SHARE_A_WORD):
        return "other names"
    return None
