"""Pairs photos with the files that belong to them: RAW files, sidecars and the films of Live Photos."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_RAW = "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_SUFFIXES = frozenset({*_RAW.split(), "xmp", "json", "aae", "dop", "pp3", "mov", "mp4"})
# A photo's companions, by what follows the photo's stem in their names, such as ".NEF" or ".JPG.json".
Companions = dict[str, Path]


def folded(name: str) -> str:
    """Many disks take names that differ only in case or in how accents are stored for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def companions_of(photos: Iterable[Path], others: Iterable[Path]) -> dict[Path, Companions]:
    """A companion lies beside its photo, and starts with its name or its stem. Photos of one stem share it."""
    by_name, by_stem, found = defaultdict(list), defaultdict(list), defaultdict[Path, Companions](dict)
    if not (candidates := list(filter(_may_accompany, others))):
        return {}
    for photo in photos:
        by_name[photo.parent, folded(photo.name)].append(photo)
        by_stem[photo.parent, folded(photo.stem)].append(photo)
    for path in candidates:
        parts = folded(path.name).split(".")
        for end in range(len(parts) - 1, 0, -1):
            start = path.parent, ".".join(parts[:end])
            if owners := by_name.get(start) or (by_stem.get(start) if _SUFFIXES.issuperset(parts[end:]) else None):
                for photo in owners:
                    found[photo]["." + path.name.split(".", photo.stem.count(".") + 1)[-1]] = path
                break
    return dict(found)


def _may_accompany(path: Path) -> bool:
    return path.suffix[1:].lower() in _SUFFIXES and os.access(path, os.R_OK) and path.is_file()
