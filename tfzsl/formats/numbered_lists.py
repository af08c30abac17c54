"""Reads the publishers' lists, whose lines are a number and an entry."""

from collections.abc import Iterable
from pathlib import Path

from tfzsl.errors import InputError
from tfzsl.formats.reading import read_lines


def read_numbered(path: Path) -> list[str]:
    """Returns the entries in the order of their numbers, which run from 1 without a gap."""
    lines = read_lines(path)
    entries = {fields[0]: fields[1] for line in lines if len(fields := line.split(maxsplit=1)) == 2}
    numbers = [str(number + 1) for number in range(max(len(lines), 1))]
    if missing := [number for number in numbers if number not in entries]:
        raise InputError(f"{path}: has no line of the form '{missing[0]} <entry>'. Restore the publisher's file.")
    return [entries[number] for number in numbers]


def find_attribute_names(folders: Iterable[Path], width: int) -> tuple[str, ...] | None:
    """Returns the first list of `width` attribute names in the places where CUB and AwA2 keep theirs."""
    # CUB's archive unpacks attributes.txt beside the dataset's folder.
    places = ("attributes/attributes.txt", "attributes.txt", "predicates.txt", "../attributes.txt")
    for path in (folder / place for folder in folders for place in places):
        try:
            names = read_numbered(path) if path.is_file() else []
        except InputError:
            continue  # Some other file of that name. The names are optional.
        if len(names) == len(set(names)) == width:
            return tuple(names)
    return None
