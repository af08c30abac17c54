"""Atomic writes, folder locks, versioned JSON, and the folders that tfzsl owns."""

import errno
import fnmatch
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from tfzsl.errors import InputError

LOCK_NAME = ".lock"
_FULL_BELOW_BYTES = 256 * 1024


def cache_folder(kind: str) -> Path:
    """Returns the folder for one kind of file that can be made again. `TFZSL_CACHE` moves it."""
    folder = Path(os.environ.get("TFZSL_CACHE") or platformdirs.user_cache_dir("tfzsl")) / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"{folder}: the cache cannot be written ({error.strerror}). Set TFZSL_CACHE to a folder that can."
        ) from error
    return folder


def remove(path: Path) -> None:
    """Removes a file or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(target: Path, flush: bool = True) -> Iterator[Path]:
    """Yields a path at which to write a file or folder that becomes `target` only when whole.

    A file replaces an existing one. A folder never replaces one that has contents. Without `flush`, a file may
    not outlast a power cut, which suits one of many copies that can be made again.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because NumPy, Keras and matplotlib choose the format by it.
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield partial
        if flush and partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(target)
    except Exception as error:
        # NumPy, HDF5 and TensorFlow each report a full disk in words of their own.
        if not isinstance(error, InputError) and shutil.disk_usage(target.parent).free < _FULL_BELOW_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target)) from error
        if (
            isinstance(error, OSError)
            and error.errno
            and (error.filename is None or partial.name in str(error.filename))
        ):
            error.filename = str(target)
        raise
    finally:
        remove(partial)


def remove_partials(folder: Path) -> None:
    """Removes what killed writers left in a folder. The caller holds its lock."""
    for partial in folder.glob(f".partial-{'[0-9a-f]' * 8}-*"):
        remove(partial)


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keeps other processes from writing to a folder. The lock ends with the process, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and a folder is needed. Choose another path.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_NAME)
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another process is writing to this folder. Wait for it to end, or choose another folder."
        ) from None
    try:
        yield
    finally:
        # filelock notices a file that went while it waited. Windows refuses, and removes it on release.
        with suppress(OSError):
            (folder / LOCK_NAME).unlink()
        lock.release()


def portable(record: dict[str, Any]) -> dict[str, Any]:
    """Returns a record with each absolute path cut to its last part, for files that are passed on to others."""
    return {key: Path(value).name if is_absolute(value) else value for key, value in record.items()}


def is_absolute(value: Any) -> bool:
    return isinstance(value, str) and "{}" not in value and Path(value).is_absolute()  # A prompt is no path.


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        # A file name that is not UTF-8 holds lone surrogates, which this writes as JSON escapes them.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    """Reads a JSON file that tfzsl wrote, and refuses one from a later release."""
    try:
        content = json.loads(path.read_bytes())
        is_newer = content["format_version"] > newest_version
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: missing or damaged ({error}). Restore it from a copy, or make it again.") from error
    if is_newer:
        raise InputError(
            f"{path}: has format version {content['format_version']}, and this tfzsl reads up to {newest_version}. "
            "Upgrade tfzsl."
        )
    return dict(content)


def found(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern)) if not path.is_dir()]


@dataclass(frozen=True)
class OwnedFolder:
    """One kind of folder that tfzsl writes. It may hold a person's files too, under other names.

    Attributes:
        kind: What a message calls it, such as "a run".
        version: The format version of `start`, or None if that is no JSON file.
        start: The file that is written first, and marks the folder as ours.
        end: The file that is written last, and marks it as finished.
        others: Patterns for the rest.
        progress: Patterns for those that make an unfinished folder worth keeping.
        keys: What `start` must hold, where other programs use its name too.
        reserved: Further patterns that must match nothing in a folder that is not yet ours.
    """

    kind: str
    version: int | None
    start: str
    end: str
    others: Sequence[str] = ()
    progress: Sequence[str] = ()
    keys: Sequence[str] = ()
    reserved: Sequence[str] = ()

    def files(self, folder: Path) -> list[Path]:
        """In the order of writing."""
        return found(folder, [self.start, *self.others, self.end])

    def check(self, folder: Path) -> bool:
        """Returns whether the folder is of this kind already. One with others' files under our names is refused."""
        if not (mark := folder / self.start).exists():
            names = dict.fromkeys(pattern.partition("/")[0] for pattern in (self.end, *self.others, *self.reserved))
            present = [path.name for path in folder.glob("*")]
            if taken := next((name for pattern in names for name in fnmatch.filter(present, pattern)), None):
                raise InputError(f"{folder}: is not {self.kind}, and already has {taken}. Choose another --out.")
            return False
        if self.version is not None:
            try:
                has_keys = json.loads(mark.read_bytes()).keys() >= {"format_version", *self.keys}
            except (OSError, ValueError, AttributeError, RecursionError):
                has_keys = False
            if not has_keys:
                cause = "is not tfzsl's, or is damaged, so nothing in this folder is touched"
                raise InputError(f"{mark}: {cause}. Choose another --out.")
            read_versioned_json(mark, self.version)
        return True

    @contextmanager
    def holding(self, folder: Path) -> Iterator[None]:
        """Checks the folder, keeps other processes out of it, and clears what killed ones left."""
        with locked(folder):
            self.check(folder)
            remove_partials(folder)
            yield
