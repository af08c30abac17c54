"""The log of a review, from which all else is derived. It only grows, and knows a photo by its content."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError

RECORD, LOG = "review.json", "answers.jsonl"
# `none`: of no listed class. `reached`: a question came to photos that had their answers already.
# `seen`: photos are at other paths now.
Kind = Literal["label", "none", "skip", "reached", "seen", "rename", "merge", "undo"]
# `early`: asked while the heap was still being read. `picked`: chosen by hand. `edited`: changed in the table.
# `folder` and `example`: the label came with the photo, and nobody gave it here.
How = Literal["asked", "early", "random", "picked", "edited", "folder", "example"]
GIVEN: tuple[How, ...] = ("folder", "example")


@dataclass(frozen=True)
class Entry:
    """One thing that happened. Photos go by their keys, which are their digests in hexadecimal.

    Attributes:
        paths: Where each photo was. None if another photo has taken its place.
        labels: Each photo's class. None withdraws its label.
        classes: For `none`, the classes of that moment. For `rename` and `merge`, the old name and the new.
        number: For `undo`, the entry that is taken back. For an edit, the version of the table that was edited.
        drawn_from: For a check that was not drawn in the fixed order, the `identity` of its heap.
    """

    kind: Kind
    how: How | None = None
    paths: dict[str, str | None] = field(default_factory=dict)
    labels: dict[str, str | None] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    number: int | None = None
    drawn_from: str | None = None

    def line(self) -> bytes:
        return json.dumps({name: value for name, value in vars(self).items() if value or value == 0}).encode() + b"\n"


def is_review(folder: Path) -> bool:
    return (folder / RECORD).exists()


def key_of(photo: str | Path | bytes) -> str | None:
    """Returns None if there is no such file."""
    if not isinstance(photo, bytes) and not (os.path.isfile(photo) and os.access(photo, os.R_OK)):  # noqa: PTH113
        return None
    return content_digest(photo)[7::-1].hex()


def read_log(folder: Path) -> tuple[list[Entry], int]:
    """Returns the entries and their size in bytes. A last line that was cut short was never confirmed to anyone."""
    path, entries = folder / LOG, []
    if not path.exists():
        raise InputError(f"{path}: is missing, and held this review's answers. Restore it from a copy.")
    *lines, cut_short = (content := path.read_bytes()).split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            entries.append(Entry(**json.loads(line)))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: damaged ({error}). Restore the file from a copy.") from error
    return entries, len(content) - len(cut_short)


def append(path: Path, size: int, content: bytes) -> int:
    """Writes after the first `size` bytes, over whatever a failed write left there. Returns the new size."""
    with path.open("ab", buffering=0) as file:
        file.truncate(size)
        try:
            while file.seek(0, os.SEEK_END) < size + len(content):
                file.write(content[file.tell() - size :])
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
    return size + len(content)
