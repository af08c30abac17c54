"""The folder that `tfzsl sort` fills. It moves only its own copies, replaces no file and removes none."""

import filecmp
import functools
import itertools
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfzsl import format_versions
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder, atomic, remove_partials
from tfzsl.formats.companions import Companions, companions_of, folded
from tfzsl.formats.images import FORMAT_NAMES, IMAGE_SUFFIXES, is_hidden, sort_files
from tfzsl.formats.sorted_record import RECORD, UNKNOWN, UNSURE, Copy, Record
from tfzsl.progress import progress_bar

TABLE = "sorted.csv"
SORTED = OwnedFolder("a folder that `tfzsl sort` filled", format_versions.SORTED, RECORD, TABLE, reserved=("[!.]*",))
# What Windows forbids too, since sorted folders get passed on.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|(?<=^(?:con|prn|aux|nul))$|(?<=^(?:com|lpt)\d)$', re.IGNORECASE)
_LONGEST_BYTES = 200


class Wanted(NamedTuple):
    """A photo, the short digest of its content, the folder that it belongs in, and whether a person said so."""

    source: Path
    key: str
    folder: str
    is_label: bool
    companions: Companions


class Placed(NamedTuple):
    """Everything goes by its path within the folder.

    Attributes:
        copies: That of each wanted photo, in order.
        companions: The original of each companion.
        earlier: The copies of photos that have left the heap.
    """

    copies: dict[str, Copy]
    companions: dict[str, Path]
    earlier: dict[str, Copy]


class _Step(NamedTuple):
    origin: Path
    target: Path
    is_inside: bool


class _Names:
    """Gives out names that are free, in constant time however often one is asked for."""

    def __init__(self, contents: dict[str, Path]) -> None:
        self._contents = {folded(name): path for name, path in contents.items()}
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._contents

    def holds(self, name: str, content: Path) -> bool:
        with suppress(OSError):
            return filecmp.cmp(self._contents[folded(name)], content)
        return False

    def take(self, name: str, content: Path) -> None:
        self._contents[folded(name)] = content

    def new(self, stem: str, suffix: str, content: Path, companions: Companions) -> str:
        """Takes a name whose stem suits the companions too, so that they all get the same number."""
        while True:
            number = next(self._numbers[folded(stem + suffix)])
            start = f"{stem} ({number})" if number > 1 else stem
            others = ((start + ending, path) for ending, path in companions.items())
            if start + suffix not in self and all(name not in self or self.holds(name, path) for name, path in others):
                self.take(start + suffix, content)
                return start + suffix


def heap_files(heap: Path, out: Path) -> tuple[list[Path], list[Path]]:
    """Returns the absolute paths of a heap's photos and of its other files, without those in `out`."""
    if not heap.is_dir():
        raise InputError(f"{heap}: no such folder. Give a folder of photos.")
    is_outside = functools.cache(lambda folder: not folder.resolve().is_relative_to(out.resolve()))
    photos, others = ([path for path in paths if is_outside(path.parent)] for paths in sort_files(heap.resolve()))
    if not photos:
        raise InputError(f"{heap}: holds no photos outside --out {out}. Give a folder with {FORMAT_NAMES} files.")
    return photos, [path for path in others if not is_hidden(path.name) and not path.is_dir()]


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    names = _Names(dict.fromkeys((TABLE, UNSURE, UNKNOWN), Path()))
    return {name: names.new(_UNSAFE.sub("_", short_name(name)), "", Path(), {}) for name in classes}


def place(out: Path, wanted: list[Wanted], link: bool) -> Placed:
    """A copy that somebody moved or renamed stays where it is. Companions follow their photo."""
    for folder in filter(Path.is_dir, out.iterdir()):
        remove_partials(folder)
    record, files = Record(out), {path.relative_to(out).as_posix(): path for path in sorted(out.rglob("*"))}
    photos = [name for name, path in files.items() if "/" in name and path.suffix.lower() in IMAGE_SUFFIXES]
    found = {name: record.identify(name) for name in photos if files[name].is_file()}
    present = {name: copy for name, (copy, _) in found.items()}
    beside = companions_of((out / name for name in found.keys() | record.copies.keys()), files.values())
    names, placed, steps = _Names(files), Placed({}, {}, {}), list[_Step]()
    for one, name in zip(wanted, claimed := _claimed(wanted, present), strict=True):
        by_hand = name is not None and present[name].by_hand
        if name is not None and (by_hand or name.partition("/")[0] == one.folder):
            target, former = name, found[name][1]
            moving = beside.get(out / former, {}) if former else {}
        else:
            origin, stem = out / name if name else one.source, f"{one.folder}/{short_name(one.source.stem)}"
            moving = beside.get(origin, {})
            target = names.new(stem, one.source.suffix, origin, one.companions | moving)
            steps.append(_Step(origin, out / target, is_inside=name is not None))
        for ending, path in (one.companions | moving).items():
            if (companion := target.rpartition(".")[0] + ending) not in names:
                names.take(companion, path)
                steps.append(_Step(path, out / companion, is_inside=ending in moving))
            if ending in one.companions and names.holds(companion, one.companions[ending]):
                placed.companions[companion] = one.companions[ending]
        is_label = present[target].is_label if by_hand else one.is_label
        placed.copies[target] = Copy(str(one.source), one.key, by_hand, is_label)
    # The plan is recorded first, so that after a kill these files are not taken for somebody else's.
    record.write(record.copies | placed.copies)
    ours = (record.copies.keys() & files.keys()) | {name for name, (_, former) in found.items() if former}
    for name in sorted(ours - set(claimed)):
        placed.earlier[name] = present.get(name) or record.copies[name]
    staying = {out / name for name in found} - {step.origin for step in steps}
    _carry_out(steps, link, kept={path for photo in staying for path in beside.get(photo, {}).values()})
    record.write(placed.earlier | placed.copies)
    return placed


def _claimed(wanted: list[Wanted], present: dict[str, Copy]) -> list[str | None]:
    """Gives each photo its own earlier copy, or else one with the same content that no other photo has."""
    ours_last = sorted(present.items(), key=lambda item: not item[1].by_hand)
    by_source = {(copy.source, copy.key): name for name, copy in ours_last}
    own, spare = [by_source.get((str(one.source), one.key)) for one in wanted], defaultdict(list)
    for name in sorted(present.keys() - set(own), reverse=True):
        spare[present[name].key].append(name)
    return [name or (spare[one.key].pop() if spare[one.key] else None) for one, name in zip(wanted, own, strict=True)]


def _carry_out(steps: list[_Step], link: bool, kept: set[Path]) -> None:
    """A file inside the folder is moved by its last step, unless it is `kept` for another photo."""
    uses = Counter(step.origin for step in steps) + Counter(kept)
    with progress_bar("sorting", len(steps), "file") as bar:
        for origin, target, is_inside in steps:
            target.parent.mkdir(exist_ok=True)
            uses[origin] -= 1
            if uses[origin] or not is_inside:
                put(origin, target, link and not is_inside)
            else:
                origin.rename(target)
                with suppress(OSError):
                    origin.parent.rmdir()
            bar.update()


def put(source: Path, target: Path, link: bool) -> None:
    if link:
        target.symlink_to(source)
    else:
        with atomic(target, flush=False) as partial:
            shutil.copyfile(source, partial)
            os.utime(partial, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))


def short_name(name: str) -> str:
    return os.fsencode(name)[:_LONGEST_BYTES].decode(errors="ignore")
