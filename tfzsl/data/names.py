"""Matches the names of classes and columns as people write them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Self

import numpy as np

from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError

NAME_HEADINGS = frozenset(
    {"name", "names", "class", "classes", "class name", "class names", "classname", "label", "labels", "label name"}
    | {"category", "category name", "species", "display name", "displayname"}
)
# As in "002.Laysan_Albatross", "01_cat" and "n02085620-Chihuahua".
_NUMBER_BEFORE = re.compile(r"(\d+)\.(?=\D)|(0\d+|n\d{8})[-_ ](?=[^\W\d])")
_JOINING_SIGN = re.compile(r"(?<=\w)\+(?=\w)|(?<=[^\W\d])[-/](?=\w)|(?<=\w)[-/](?=[^\W\d])")


def plain_name(name: str) -> str:
    """Returns the words of a name such as "002.Laysan_Albatross", "blue+whale", "RedFox" or "/a/abbey"."""
    return _taken_apart(name)[0]


def _taken_apart(name: str) -> tuple[str, str, str]:
    """Returns a name's words, the number before them, and the signs that joined them."""
    name = re.sub(r"^/[a-z]/(?=[^\W\d])", "", name.strip())
    number = ""
    if found := _NUMBER_BEFORE.match(name):
        number, name = (found[1] or found[2]).lstrip("0") or "0", name[found.end() :]
    if not re.search(r"[\s_]", name):  # Two small letters are asked for, to spare "iPod" and "McIntosh".
        name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    return name_key(_JOINING_SIGN.sub(" ", name)), number, "".join(_JOINING_SIGN.findall(name))


def _differ(first: str, second: str) -> bool:
    """Whether names with the same words differ in a part that both have, as "10.bolt" and "12.bolt" do."""
    return any(a and b and a != b for a, b in zip(_taken_apart(first)[1:], _taken_apart(second)[1:], strict=True))


def nearest(name: str, known: Iterable[str]) -> str:
    """Returns " Did you mean 'x'?", comparing names by their words."""
    by_words = {plain_name(candidate): candidate for candidate in known}
    return "".join(f" Did you mean {by_words[words]!r}?" for words in get_close_matches(plain_name(name), by_words, 1))


class ClassIndex:
    """Finds a class's row by its name. `origin` is what messages call the list that `names` came from."""

    def __init__(self, names: Sequence[str], origin: object) -> None:
        self._names, self._origin = names, origin
        self._by_key = {name_key(name): row for row, name in enumerate(names)}
        self._by_identifier: dict[str, int] = {}
        self._attributes: set[str] = set()
        self._spellings: dict[int, set[str]] = {}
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

    def __contains__(self, name: object) -> bool:
        return self.find(str(name)) is not None

    def find(self, name: str) -> int | None:
        if (row := self._by_key.get(name_key(name))) is not None:
            return row
        words, number, _ = _taken_apart(name)
        if number.startswith("n") and number in self._by_identifier:
            return self._by_identifier[number]
        if len(rows := self._by_plain_name.get(words, [])) == 1 and not _differ(name, self._names[rows[0]]):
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
            spellings = self._spellings.setdefault(row, set())
            if name not in spellings and (rivals := sorted(other for other in spellings if _differ(name, other))):
                raise InputError(
                    f"{place}: {name!r} and {rivals[0]!r} would both be the class {self._names[row]!r} of "
                    f"{self._origin}. List each of them there, or give them one name."
                )
            spellings.add(name)
            return row
        remedy = f"{nearest(name, self._names)} Correct the name, or add the class there."
        if name_key(name) in self._attributes:
            remedy = " It is one of its columns, so that table seems to be transposed. Give each class a row."
        raise InputError(f"{place}: {name!r} is not a class of {self._origin}.{remedy}")

    def rows(self, names: Iterable[str], place: object) -> np.ndarray:
        return np.array([self.row(name, place) for name in names], np.int64)
