"""Finds the images that a benchmark lists, whatever folders its authors kept them in."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfzsl.errors import InputError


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
