"""The record in a folder that `tfzsl sort` filled, which tells a classifier's guesses from a person's labels."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfzsl import format_versions
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json, write_json
from tfzsl.progress import log
from tfzsl.settings_migration import sorted_copies

RECORD, UNSURE, UNKNOWN = ".tfzsl-sorted.json", "_unsure", "_unknown"


class Copy(NamedTuple):
    """A file in a sorted folder.

    Attributes:
        key: The short digest of its content.
        by_hand: Whether a person put it there, so that it stays.
        is_label: Whether a person chose its class, by a move or by an answer.
    """

    source: str
    key: str
    by_hand: bool
    is_label: bool


class Record:
    """The copies as `sort` last left them, by their paths within the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / RECORD
        try:
            stored = sorted_copies(read_versioned_json(path, format_versions.SORTED)) if path.exists() else {}
            self.copies = {name: Copy(*copy) for name, copy in stored.items()}
            self._names: dict[str, dict[str, str]] = defaultdict(dict)
            for name, copy in self.copies.items():
                self._names[copy.key][_class_of(name)] = name
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: damaged ({error}). Restore it from a copy, or sort to a new folder.") from error
        self._classes = set(map(_class_of, self.copies))

    def write(self, copies: dict[str, Copy]) -> None:
        write_json(self.folder / RECORD, {"format_version": format_versions.SORTED, "copies": copies})

    def identify(self, name: str) -> tuple[Copy, str | None]:
        """Returns what the file of that name is now, and the name that it had if somebody has moved it."""
        path, recorded = self.folder / name, self.copies.get(name)
        key = f"{int.from_bytes(content_digest(path)[:8], 'little'):016x}"
        if recorded and recorded.key == key:
            return recorded, None
        if recorded and path.is_symlink() and path.readlink() == Path(recorded.source):  # The original was edited.
            return recorded._replace(key=key, is_label=False), None
        if not (alike := self._names.get(key)):  # An edited copy, or a person's own file.
            return (recorded or Copy("", key, True, True))._replace(key=key, by_hand=True), None
        former = alike.get(_class_of(name)) or next(iter(alike.values()))
        was, before, now = self.copies[former], _class_of(former), _class_of(name)
        is_renamed = not (before in (UNSURE, UNKNOWN) or now in self._classes or (self.folder / before).exists())
        is_label = was.is_label if now == before or is_renamed else True
        return Copy(was.source, key, True, is_label), None if (self.folder / former).exists() else former


def guesses_among(paths: Iterable[Path]) -> set[Path]:
    """Returns the images that `sort` filed by a guess or could not file, whose folders are no labels."""
    record_in = functools.cache(Record)

    @functools.cache
    def place_of(folder: Path) -> tuple[Record, Path] | None:
        ways = ((above, way) for way in (folder.absolute(), folder.resolve()) for above in (way, *way.parents))
        return next(((record_in(top), way.relative_to(top)) for top, way in ways if (top / RECORD).is_file()), None)

    def is_guess(path: Path) -> bool:
        if not (place := place_of(path.parent)):
            return path.parent.name in (UNSURE, UNKNOWN)
        name = (place[1] / path.name).as_posix()
        return _class_of(name) in (UNSURE, UNKNOWN) or (path.is_file() and not place[0].identify(name)[0].is_label)

    return set(filter(is_guess, paths))


def without_guesses(images: list[Path], folder: Path) -> list[Path]:
    """Returns those images of a folder of class folders whose classes a person chose, and counts the rest."""
    if not (guesses := guesses_among(images)):
        return images
    remedy = f"Label photos with `tfzsl review`. If you have checked every folder, delete {RECORD} there."
    if not (labelled := [path for path in images if path not in guesses]):
        raise InputError(f"{folder}: holds only the guesses of `tfzsl sort`, and a guess is no label. {remedy}")
    log.warning("%s: photos left out, as guesses of `tfzsl sort`: %s. %s", folder, f"{len(guesses):,}", remedy)
    return labelled


def _class_of(name: str) -> str:
    return name.partition("/")[0]
