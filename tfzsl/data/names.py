"""Matches the names of classes and columns as people write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError, suggestion


def plain_name(name: str) -> str:
    """Returns a name's key without the benchmarks' decorations, as in "002.Laysan_Albatross" and "blue+whale"."""
    return name_key(re.sub(r"(?<=\w)\+(?=\w)", " ", re.sub(r"^\d+\.(?=\D)", "", name.strip())))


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
        self._by_plain_name: dict[str, list[int]] = {}
        for row, name in enumerate(names):
            self._by_plain_name.setdefault(plain_name(name), []).append(row)

    def row(self, name: str, place: object) -> int:
        """Returns the row, or raises `InputError` that names `place` and the nearest name."""
        if (row := self._by_key.get(name_key(name))) is not None:
            return row
        if len(rows := self._by_plain_name.get(plain_name(name), [])) == 1:
            return rows[0]
        raise InputError(
            f"{place}: {name!r} is not a class of {self._origin}.{nearest(name, self._names)} "
            "Correct the name, or add the class there."
        )

    def rows(self, names: Iterable[str], place: object) -> np.ndarray:
        return np.array([self.row(name, place) for name in names], np.int64)
