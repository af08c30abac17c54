"""Gives each column of a table a role, by the flags and then by the rules of docs/tables.md."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from tfzsl.data.classes import name_key
from tfzsl.data.names import nearest
from tfzsl.errors import InputError
from tfzsl.progress import log
from tfzsl.tables.cells import GAPS, holds_numbers, is_code, is_number, is_whole
from tfzsl.tables.delimited import TOP_ROWS
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableOptions
from tfzsl.tables.values import tick_columns


class Role(StrEnum):
    """Schemas store these values, and notes print them."""

    NAME = "names"
    LABEL = "labels"
    PATH = "images"
    FOLDER = "their folders"
    GROUP = "groups"
    SPLIT = "split"
    DESCRIPTION = "descriptions"
    NUMBERS = "numbers"
    TICKS = "ticks"
    WORDS = "words"
    # Columns with any role from here on are left out.
    IDENTIFIER = "identifiers"
    COUNTER = "a counter"
    LABEL_COPY = "a copy of the label"
    TEXT = "text"
    EMPTY = "empty"
    IGNORED = "ignored"


VALUES = (Role.NUMBERS, Role.TICKS)
# In a table this long, a pattern that runs through a column is no accident.
ROWS_TO_RULE_OUT_CHANCE = 10

_ID_HEADING = re.compile(
    r"(.* )?(ids?|uu?id|guid|identifier|wnid)|id .*|(class|label|sample|image|row)id|unnamed: 0"
    r"|(class|label) ?(index|idx|no|nr|num|number|code)\.?|(k ?|cv )?fold( ?(no|nr|num|number|index|idx))?\.?"
)
# These may also head a measurement.
_NUMBERING_HEADING = re.compile(
    r"(class|label|category|species|sample|row|image|item|record|serial)? ?(#|no|nr|num|number|index|idx|code|key)?\.?"
)
_NOTES_HEADING = re.compile(
    r"((.* )?(notes?|remarks?|comments?|urls?|date)|memo|todo|sources?|references?|links?|author"
    r"|(added|checked|created|edited|updated)( by| on| at)?)( \d+)?"
)


class Roles(dict[int, Role]):
    """The role of each column in use. It starts with what holds for every table, and a reader gives the rest.

    `headings` has the words of each heading that is not ignored, so that "ClassID" is "class id". `kept` has the
    columns of `--keep-columns`, and `saved` the schema of an earlier table that this one follows.
    """

    def __init__(self, table: Table, options: TableOptions, saved: Mapping[str, Any] | None = None) -> None:
        self.table, self.saved, self.kept = table, saved, table.find(options.keep_columns)
        self.give(Role.IGNORED, table.find(options.ignore_columns))
        self.headings = {
            column: name_key(re.sub(r"(?<=[a-z])(?=I[Dd]|Name)|[-.](?=\w)", " ", table.header[column]))
            for column in table.columns
            if column not in self
        }
        for column, heading in self.headings.items():
            cells = table.top(column)
            if all(cell.casefold() in GAPS for cell in cells):
                cells = [cell for cell in table.cells(column) if cell.casefold() not in GAPS][:TOP_ROWS] or cells
            if not heading and column == table.columns[0] and all(map(is_whole, cells)):
                heading = "id"  # As pandas and R number the rows.
            left_out = None if column in self.kept else _reason_to_leave_out(heading, cells)
            self[column] = left_out or (Role.NUMBERS if holds_numbers(cells) else Role.WORDS)
        self.give(Role.TICKS, tick_columns(table, self.of(Role.NUMBERS, Role.WORDS, Role.EMPTY)))

    def of(self, *roles: Role) -> list[int]:
        return sorted(column for column, role in self.items() if role in roles)

    def give(self, role: Role, columns: Iterable[int]) -> None:
        self.update(dict.fromkeys(columns, role))

    def saved_headings(self, *roles: Role) -> list[str]:
        """Returns the headings that had one of the roles in the earlier table."""
        return [key for key, role in (self.saved or {}).get("roles", {}).items() if role in roles]

    def schema(self, spelling: Mapping[str, Any]) -> dict[str, Any]:
        return {**spelling, "roles": {self.table.key(column): str(role) for column, role in sorted(self.items())}}

    def note(self) -> str:
        listed = {role: self.table.listed(self.of(role)) for role in Role if self.of(role)}
        is_used = {role: list(Role).index(role) < list(Role).index(Role.IDENTIFIER) for role in listed}
        used = "; ".join(f"{role} in {keys}" for role, keys in listed.items() if is_used[role])
        left_out = "; ".join(f"{keys} ({role})" for role, keys in listed.items() if not is_used[role])
        return f"{self.table.path.name}: {used}." + (f" Left out: {left_out}." if left_out else "")


def _reason_to_leave_out(heading: str, cells: list[str]) -> Role | None:
    if all(cell.casefold() in GAPS - {"nan"} for cell in cells):
        return Role.EMPTY
    if all(is_code(cell) or re.fullmatch(r".+\.(jpe?g|png|tiff?|bmp|gif|webp|wav|npy)", cell, re.I) for cell in cells):
        return Role.IDENTIFIER
    if _ID_HEADING.fullmatch(heading) and all(is_whole(cell) or not is_number(cell) for cell in cells):
        return Role.IDENTIFIER
    is_distinct = len(set(cells)) == len(cells) > 1
    if heading and _NUMBERING_HEADING.fullmatch(heading) and is_distinct and all(map(is_whole, cells)):
        numbers = [int(re.split("[.,]", cell)[0]) for cell in cells]
        is_sure = heading.startswith(("class", "label")) or heading.endswith(("code", "key", "idx"))
        if is_sure or len(cells) >= ROWS_TO_RULE_OUT_CHANCE or max(numbers) - min(numbers) == len(cells) - 1:
            return Role.IDENTIFIER
    is_notes = _NOTES_HEADING.fullmatch(heading) and 2 * sum(map(is_number, cells)) <= len(cells)
    return Role.TEXT if is_notes or any(re.match(r"\w+://|www\.", cell) for cell in cells) else None


def log_passed_over(table: Table, used: Iterable[int], saved: Mapping[str, Any] | None) -> None:
    """Reports a later table's notes, and the columns that are new in it."""
    for note in table.notes:
        log.warning("%s", note)
    if unknown := sorted(set(table.columns) - {*used, *table.find((saved or {}).get("roles", ()))}):
        log.warning("%s: columns that the classifier does not know are ignored: %s", table.path, table.listed(unknown))


def refuse_unknown_columns(options: TableOptions, *schemas: Mapping[str, Any] | None) -> None:
    """Refuses a column to ignore or keep that none of a dataset's tables has."""
    known = [key for schema in schemas for key in (schema or {}).get("roles", ())]
    for flag, headings in (("--ignore-columns", options.ignore_columns), ("--keep-columns", options.keep_columns)):
        for heading in headings:
            if name_key(heading) not in map(name_key, known):
                raise InputError(f"{flag}: no table has a column {heading!r}.{nearest(heading, known)} Correct it.")
