"""Finds the pictures that a benchmark lists, whatever folders its authors kept them in."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfzsl.errors import InputError


def join_by_file_name(listed: Sequence[str], available: Sequence[str], list_file: Path, place: str | Path) -> list[int]:
    """Returns the index in `available` of each listed path. Folders only decide between files of one name."""
    parts = [_parts_from_the_end(path) for path in available]
    by_name = defaultdict(list)
    for index, path_parts in enumerate(parts):
        by_name[path_parts[0]].append(index)
    wanted = [_parts_from_the_end(path) for path in listed]
    if missing := [path for path, path_parts in zip(listed, wanted, strict=True) if path_parts[0] not in by_name]:
        raise InputError(
            f"{place}: lacks {len(missing):,} of the {len(listed):,} pictures that {list_file} lists, such as "
            f"{missing[0]!r}. Use the complete pictures of the same dataset."
        )
    found = []
    for path, path_parts in zip(listed, wanted, strict=True):
        candidates = by_name[path_parts[0]]
        if len(candidates) > 1:
            depths = [len(os.path.commonprefix([path_parts, parts[index]])) for index in candidates]
            deepest = max(depths)
            candidates = [index for index, depth in zip(candidates, depths, strict=True) if depth == deepest]
        if len(candidates) > 1:
            raise InputError(
                f"{place}: both {available[candidates[0]]} and {available[candidates[1]]} could be {path!r} of "
                f"{list_file}. Choose a folder that holds one copy of the pictures."
            )
        found.append(candidates[0])
    return found


def _parts_from_the_end(path: str) -> list[str]:
    return [part for part in reversed(path.replace("\\", "/").casefold().split("/")) if part] or [""]
