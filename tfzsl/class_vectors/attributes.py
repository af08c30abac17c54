"""Turns a class table's columns of numbers, ticks and words into attributes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import WORD_SIGN, ClassTable, name_key
from tfzsl.tables.cells import GAPS, NEXT_TEXT
from tfzsl.tables.roles import VALUES, Role, Roles
from tfzsl.tables.table import Table
from tfzsl.tables.values import read_numbers

# The heading of an attribute's column, and its word if the column is one of words.
Attribute = tuple[str, str]


def words_of(cell: str) -> set[str]:
    items = re.split(f"[;,|\n、；，{NEXT_TEXT}]", cell)
    return {name_key(item).strip("[]{}'\" ").rstrip(".") for item in items} - GAPS


def find_attributes(roles: Roles) -> list[Attribute]:
    table, attributes = roles.table, []
    for column in roles.of(*VALUES, Role.WORDS):
        words = sorted(set().union(*map(words_of, table.cells(column)))) if roles[column] == Role.WORDS else [""]
        attributes += [(table.key(column), word) for word in words]
    check_limit(table.path, len(attributes), limits.MAX_VECTOR_WIDTH, "attributes, counting one for each word")
    return attributes


def attribute_names(attributes: list[Attribute]) -> tuple[str, ...]:
    return tuple(f"{heading}{WORD_SIGN}{word}" if word else heading for heading, word in attributes)


def split_attributes(like: ClassTable, table: Table) -> list[Attribute]:
    """Undoes `attribute_names`. A heading may hold the sign too, so those of the schema or the table go first."""
    headings = {name_key(heading) for heading in (like.schema or {}).get("roles", table.header)}
    attributes = []
    for name in like.attributes or ():
        cuts = [len(name), *(index for index, letter in enumerate(name) if letter == WORD_SIGN)]
        cut = next((cut for cut in cuts if name_key(name[:cut]) in headings), cuts[:2][-1])
        attributes.append((name[:cut], name[cut + 1 :]))
    return attributes


def read_attributes(
    table: Table, attributes: list[Attribute], saved: Mapping[str, Any] | None, may_lack_rows: bool
) -> tuple[np.ndarray, dict[str, Any]]:
    """Returns float32 `[classes, attributes]`, and how its numbers were spelt. Other words are noted."""
    columns = table.require([heading for heading, _ in attributes])
    numeric = [index for index, (_, word) in enumerate(attributes) if not word]
    values, spelling = read_numbers(table, [columns[index] for index in numeric], saved, may_lack_rows)
    vectors = np.zeros((len(table.rows), len(attributes)), np.float32)
    vectors[:, numeric] = values.T
    positions: dict[int, dict[str, int]] = {}
    for index, (_, word) in enumerate(attributes):
        if word:
            positions.setdefault(columns[index], {})[name_key(word)] = index
    for column, known in positions.items():
        words = [words_of(cell) for cell in table.cells(column)]
        for row, found in enumerate(words):
            vectors[row, [known[word] for word in found & known.keys()]] = 1
        if new := sorted(set().union(*words) - known.keys()):
            table.notes.append(
                f"{table.path}, column {table.key(column)!r}: no training class had these words, so they give no "
                f"attribute: {some(new)}. It knows {some(sorted(known), shown=20)}."
            )
    return vectors, spelling
