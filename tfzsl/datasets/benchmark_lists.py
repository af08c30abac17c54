"""Reads a benchmark's numbered lists, and finds the images in them whatever folders its authors kept those in."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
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


def join_by_file_name(listed: Sequence[str], available: Sequence[str], list_file: Path, place: str | Path) -> list[int]:
    """Returns the index in `available` of each listed path, matched by as few of its last parts as identify it."""
    wanted, parts = [_parts_from_the_end(path) for path in listed], [_parts_from_the_end(path) for path in available]
    # Where the list repeats a file name in other folders, a lone namesake must not stand in for a missing image.
    depth = 1
    while len({path_parts[:depth] for path_parts in wanted}) < len(set(wanted)):
        depth += 1
    by_ending = defaultdict(list)
    for index, path_parts in enumerate(parts):
        by_ending[path_parts[:depth]].append(index)
    if missing := [path for path, ending in zip(listed, wanted, strict=True) if ending[:depth] not in by_ending]:
        raise InputError(
            f"{place}: lacks {len(missing):,} of the {len(listed):,} images that {list_file} lists, such as "
            f"{missing[0]!r}. Use the complete images of the same dataset."
        )
    found = []
    for path, path_parts in zip(listed, wanted, strict=True):
        shared = {
            index: len(os.path.commonprefix([path_parts, parts[index]])) for index in by_ending[path_parts[:depth]]
        }
        best, *rivals = sorted(shared, key=lambda index: -shared[index])
        if rivals and shared[rivals[0]] == shared[best]:
            raise InputError(
                f"{place}: both {available[best]} and {available[rivals[0]]} could be {path!r} of {list_file}. "
                "Choose a folder that holds one copy of the images."
            )
        found.append(best)
    return found


def _parts_from_the_end(path: str) -> tuple[str, ...]:
    return tuple(part for part in reversed(path.replace("\\", "/").casefold().split("/")) if part)
