"""The folder that `tfzsl sort` fills. It moves only its own copies, replaces no file and removes none."""

import itertools
import os
import re
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tfzsl import format_versions
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.files import atomic, locked, read_versioned_json, remove_partials, write_json
from tfzsl.formats.images import is_hidden
from tfzsl.progress import progress_bar

TABLE, UNSURE, UNKNOWN, _RECORD = "sorted.csv", "_unsure", "_unknown", ".tfzsl-sorted.json"
# What Windows forbids too, since sorted folders get passed on.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|(?<=^(?:con|prn|aux|nul))$|(?<=^(?:com|lpt)\d)$', re.IGNORECASE)
_LONGEST_BYTES = 200


class Wanted(NamedTuple):
    """A photo, the short digest of its content, and the folder that it belongs in."""

    source: Path
    key: str
    folder: str


class Copy(NamedTuple):
    source: str
    key: str
    by_hand: bool = False


# By the path within the folder.
Copies = dict[str, Copy]


@contextmanager
def holding(out: Path) -> Iterator[None]:
    if not (out / _RECORD).exists() and any(not is_hidden(path.name) for path in out.glob("*")):
        raise InputError(f"{out}: has files that tfzsl sort did not write. Choose a new or empty folder for --out.")
    with locked(out):
        yield


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    taken = {_folded(name) for name in (TABLE, UNSURE, UNKNOWN)}
    return {name: _unused(_UNSAFE.sub("_", _short(name)), "", taken) for name in classes}


def place(out: Path, wanted: list[Wanted], link: bool) -> tuple[Copies, Copies]:
    """Returns the copy of each wanted photo, in order, and the earlier copies of photos that have left the heap.

    A copy that somebody moved or renamed stays where it is.
    """
    for folder in (out, *filter(Path.is_dir, out.iterdir())):
        remove_partials(folder)
    present, taken = _present(out, recorded := _read(out))
    copies, origins = Copies(), {}
    for one, found in zip(wanted, _claimed(wanted, present), strict=True):
        by_hand = found is not None and present[found].by_hand
        if found is None or not (by_hand or PurePosixPath(found).parent.name == one.folder):
            target = _unused(f"{one.folder}/{_short(one.source.stem)}", one.source.suffix, taken)
            origins[target] = found
        else:
            target = found
        copies[target] = Copy(str(one.source), one.key, by_hand)
    # The plan is recorded first, so that after a kill these files are not taken for somebody else's.
    _write(out, recorded | copies)
    with progress_bar("sorting", len(origins), "photo") as bar:
        for target, origin in origins.items():
            _put(Path(copies[target].source), origin and out / origin, out / target, link)
            bar.update()
    left = {path: present[path] for path in present.keys() & recorded.keys() - copies.keys() - set(origins.values())}
    _write(out, left | copies)
    return copies, dict(sorted(left.items()))


def _present(out: Path, recorded: Copies) -> tuple[Copies, set[str]]:
    """Returns the files that are there now, of which any that differs from the record is by hand, and all names."""
    present, names = Copies(), {path.relative_to(out).as_posix(): path for path in sorted(out.rglob("*"))}
    for name, path in names.items():
        if path.is_file() and path.parent != out:
            key, copy = f"{int.from_bytes(content_digest(path)[:8], 'little'):016x}", recorded.get(name)
            present[name] = copy if copy and copy.key == key else Copy(copy.source if copy else "", key, by_hand=True)
    return present, set(map(_folded, names))


def _claimed(wanted: list[Wanted], present: Copies) -> list[str | None]:
    """Gives each photo its own earlier copy, or else one with the same content that no other photo has."""
    by_source = {(copy.source, copy.key): path for path, copy in present.items()}
    own, spare = [by_source.get((str(one.source), one.key)) for one in wanted], defaultdict(list)
    for path in sorted(present.keys() - set(own), reverse=True):
        spare[present[path].key].append(path)
    return [path or (spare[one.key].pop() if spare[one.key] else None) for one, path in zip(wanted, own, strict=True)]


def _put(source: Path, earlier: Path | str | None, target: Path, link: bool) -> None:
    target.parent.mkdir(exist_ok=True)
    if isinstance(earlier, Path):
        earlier.rename(target)
        with suppress(OSError):
            earlier.parent.rmdir()
    elif link:
        target.symlink_to(source)
    else:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
            os.utime(partial, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))


def _unused(stem: str, suffix: str, taken: set[str]) -> str:
    names = (f"{stem}{f' ({number})' * (number > 1)}{suffix}" for number in itertools.count(1))
    taken.add(_folded(name := next(name for name in names if _folded(name) not in taken)))
    return name


def _folded(name: str) -> str:
    """Many disks take names that differ only in case or in how accents are stored for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def _short(name: str) -> str:
    return os.fsencode(name)[:_LONGEST_BYTES].decode(errors="ignore")


def _read(out: Path) -> Copies:
    stored = read_versioned_json(out / _RECORD, format_versions.SORTED) if (out / _RECORD).exists() else {"copies": {}}
    try:
        return {path: Copy(*copy) for path, copy in stored["copies"].items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{out / _RECORD}: damaged ({error}). Choose a new folder for --out.") from error


def _write(out: Path, copies: Copies) -> None:
    write_json(out / _RECORD, {"format_version": format_versions.SORTED, "copies": copies})
