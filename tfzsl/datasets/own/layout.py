"""Says what the files and folders of a user's data are, by their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.images import subfolders
from tfzsl.tables.table import TABLE_SUFFIXES

_LABEL_TABLES = ("_classes", "metadata", "labels", "annotations")
_PART = re.compile(
    r"(?P<prefix>.+[ -])?"
    r"(?:(?P<train>train|training|trainval)|(?P<valid>val|valid|validation|dev)|(?P<test>test|testing))"
    r"[ -]?(?:set|data|dataset|split|images|labels|\d*)"
)


def split_parts(paths: Sequence[Path]) -> dict[Path, str]:
    """Returns "train", "valid" or "test" for each of some neighbours that is named so, as `training_set` is."""
    named = {path: match for path in paths if (match := _PART.fullmatch(name_key(path.stem)))}
    # "seg_train" is a part beside "seg_test", but "steam train" alone is not.
    are_several = len({match.lastgroup for match in named.values()}) > 1
    return {path: str(match.lastgroup) for path, match in named.items() if are_several or not match["prefix"]}


def find_class_table(folder: Path) -> Path | None:
    return _find(folder, "classes", TABLE_SUFFIXES) or _find(folder, "classes", (".json", ".txt", ".yaml", ".yml"))


def find_sample_tables(folder: Path) -> dict[Path, str | None]:
    """Returns the tables that list the samples, each with its part of the split if it has one. Training comes first."""
    suffixes = (*TABLE_SUFFIXES, ".jsonl")

    def label_table(place: Path) -> Path | None:
        return next(filter(None, (_find(place, stem, suffixes) for stem in _LABEL_TABLES)), None)

    if samples := _find(folder, "samples", suffixes):
        return {samples: None}
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    in_folders = {table: part for home, part in split_parts(subfolders(folder)).items() if (table := label_table(home))}
    if parts := split_parts(files) or in_folders:
        return dict(sorted(parts.items(), key=lambda item: item[1] != "train"))
    return {table: None} if (table := label_table(folder)) else {}


def other_tables(folder: Path) -> list[Path]:
    """Returns the files that may be tables of samples under another name."""
    files = (path for path in folder.iterdir() if path.suffix.lower() in (*TABLE_SUFFIXES, ".jsonl", ".json"))
    return sorted(path for path in files if path.stem.lower() != "classes" and path.name[0] not in ".~")


def _find(folder: Path, stem: str, suffixes: Sequence[str]) -> Path | None:
    found = sorted(path for path in folder.iterdir() if path.stem.lower() == stem and path.suffix.lower() in suffixes)
    if len(found) > 1:
        raise InputError(f"{folder}: has both {found[0].name} and {found[1].name}. Keep one of them there.")
    return found[0] if found else None
