"""Matches the names of classes and columns as people write them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError, suggestion

NAME_HEADINGS = frozenset(
    {"name", "names", "class", "classes", "class name", "class names", "classname", "label", "labels", "label name"}
    | {"category", "category name", "species"}
)
_LIST_MARK = re.compile(r"(?:(\d+)[.):]?|[-*•])\s+(?=\S)")


def plain_name(name: str) -> str:
    """Returns a name's key without the benchmarks' decorations, as in "002.Laysan_Albatross" and "blue+whale"."""
    return name_key(re.sub(r"(?<=\w)\+(?=\w)", " ", re.sub(r"^\d+\.(?=\D)", "", name.strip())))


def without_list_mark(line: str) -> str:
    """Returns a list's line without its number or bullet, and without the quotes and separators of a table."""
    mark = _LIST_MARK.match(line)
    return line[mark.end() if mark else 0 :].rstrip(",; \t").strip('"')


def without_list_marks(lines: list[str]) -> list[str]:
    """Drops numbers and bullets only if every line has one, and the numbers count the lines: "7 Up" is a name."""
    marks = [mark for line in lines if (mark := _LIST_MARK.match(line))]
    numbers = [mark[1].lstrip("0") or "0" for mark in marks if mark[1]]
    counts = any(numbers == [str(start + index) for index in range(len(lines))] for start in (0, 1))
    if len(marks) < len(lines) or (numbers and not counts):
        return lines
    names = [line[mark.end() :] for line, mark in zip(lines, marks, strict=True)]
    return names if len(set(names)) == len(set(lines)) else lines


def nearest(name: str, known: Iterable[str]) -> str:
    """Returns " Did you mean 'x'?", comparing names by their keys."""
    by_key = {plain_name(candidate): candidate for candidate in known}
    hint = suggestion(plain_name(name), by_key)
    return next((f" Did you mean {by_key[key]!r}?" for key in by_key if hint.endswith(f" {key!r}?")), "")


class ClassIndex:
    """Finds a class's row by its name.

    Args:
        names: The classes.
        origin: What messages call the list that they came from.
    """

    def __init__(self, names: Sequence[str], origin: object) -> None:
        self._names, self._origin = names, origin
        self._by_key = {name_key(name): row for row, name in enumerate(names)}
        self._by_identifier: dict[str, int] = {}
        self._attributes: set[str] = set()
        self._by_plain_name: dict[str, list[int]] = {}
        for row, name in enumerate(names):
            self._by_plain_name.setdefault(plain_name(name), []).append(row)

    @classmethod
    def of(cls, classes: ClassTable, origin: object) -> Self:
        """Also knows the classes by the identifiers in their table."""
        index = cls(classes.names, origin)
        rows = {name: row for row, name in enumerate(classes.names)}
        index._by_identifier = {key: rows[name] for key, name in classes.identifiers.items() if name in rows}
        index._attributes = {name_key(attribute) for attribute in classes.attributes or ()}
        return index

    def find(self, name: str) -> int | None:
        if (row := self._by_key.get(name_key(name))) is not None:
            return row
        if len(rows := self._by_plain_name.get(plain_name(name), [])) == 1:
            return rows[0]
        # pandas writes whole numbers as 3.0 in a column that once had a gap.
        key = re.sub(r"^(\d+)\.0+$", r"\1", name_key(name))
        return self._by_key.get(key, self._by_identifier.get(key))

    def match(self, names: Sequence[str]) -> list[int | None]:
        """Finds distinct names, giving no row twice. A name's own spelling goes before its plain form."""
        exact = [self._by_key.get(name_key(name)) for name in names]
        found = [self.find(name) for name in names]
        claims = Counter(found)
        return [row if own is not None or claims[row] == 1 else None for own, row in zip(exact, found, strict=True)]

    def row(self, name: str, place: object) -> int:
        """Returns the row, or raises `InputError` that names `place` and the nearest name."""
        if (row := self.find(name)) is not None:
            return row
        if name_key(name) in self._attributes:
            raise InputError(
                f"{place}: {name!r} is not a class of {self._origin}, but one of its columns. That table seems to be "
                "transposed: give each class a row, under a heading 'name'."
            )
        raise InputError(
            f"{place}: {name!r} is not a class of {self._origin}.{nearest(name, self._names)} "
            "Correct the name, or add the class there."
        )

    def rows(self, names: Iterable[str], place: object) -> np.ndarray:
        return np.array([self.row(name, place) for name in names], np.int64)
