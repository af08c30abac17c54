"""Replaces what tfzsl wrote in a folder, only once the replacement is whole, and never anything else."""

import errno
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tfzsl.errors import InputError, TrainingError
from tfzsl.files import OwnedFolder, atomic, found, locked, remove, remove_partials

STAGING = ".replacement"
# During a swap: the old files, and what `STAGING` is called once they have all been moved there.
_OUTGOING, _INCOMING = ".replacement-old", ".replacement-new"


def remove_files(folder: Path, files: Sequence[Path]) -> None:
    """Removes files, and the subfolders of `folder` that this leaves empty."""
    for path in files:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in path.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()


def working_folder(folder: Path, contents: OwnedFolder, overwrite: bool, may_continue: bool) -> Path:
    """Returns where to write: beside the old contents if they are being replaced, and otherwise in place."""
    is_replacing = overwrite and contents.files(folder)
    was_replacing = may_continue and (folder / STAGING / contents.start).exists()
    return folder / STAGING if is_replacing or was_replacing else folder


@contextmanager
def writing(
    folder: Path,
    contents: OwnedFolder,
    overwrite: bool,
    may_continue: bool,
    check: Callable[[Path, bool, bool], None],
) -> Iterator[Path]:
    """Holds the folder for this process and yields its `working_folder`, which takes its place at the end.

    `check(folder, may_continue, overwrite)` must refuse a folder that has others' files under our names.
    """
    with locked(folder):
        settle(folder, contents.end)
        check(folder, may_continue, overwrite)  # Another process may have come and gone since the caller looked.
        work = working_folder(folder, contents, overwrite, may_continue)
        if not may_continue:
            remove(folder / STAGING)
        for place in {folder, work, *(path.parent for path in contents.files(work))}:
            remove_partials(place)
        try:
            yield work
        except (InputError, TrainingError) as error:
            # What was refused before it saved anything must not stand in the way of the corrected command.
            if isinstance(error, InputError) and not found(work, [contents.end, *contents.progress]):
                remove_files(work, contents.files(work)[::-1])
            if work != folder and not found(work, contents.progress):
                remove(work)
            raise
        if work != folder:
            swap(folder, work, contents)


def swap(folder: Path, staging: Path, contents: OwnedFolder) -> None:
    """Only renames, which needs no room. No file is removed before all the new ones are in place."""
    old = [path for path in contents.files(folder)[::-1] if path != folder / contents.start]
    try:
        for path in contents.files(staging):
            (folder / path.relative_to(staging)).parent.mkdir(parents=True, exist_ok=True)
        for path in old:
            _move(path, folder / _OUTGOING / path.relative_to(folder))
        staging.rename(folder / _INCOMING)
    finally:
        settle(folder, contents.end)
    remove_files(folder, [path for path in old if not path.exists()])


def settle(folder: Path, end: str) -> None:
    """Finishes a swap that had moved all the old files aside, and undoes any other. The caller holds the lock."""
    source = folder / (_INCOMING if (folder / _INCOMING).exists() else _OUTGOING)
    for path in sorted(found(source, ["**/*"]), key=lambda path: path == source / end):
        _move(path, folder / path.relative_to(source))
    remove(folder / _OUTGOING)
    remove(folder / _INCOMING)


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic(target) as partial:  # A subfolder is a link to another disk.
            shutil.copyfile(path, partial)
        path.unlink()
