"""Opens users' files, with one message for each way in which that fails."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfzsl import limits
from tfzsl.errors import InputError, suggestion

PathLike = str | os.PathLike[str]


def existing(path: PathLike, inside: Path | None = None) -> Path:
    """Returns the absolute path of a file or folder, looking `inside` a folder first."""
    given = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    # Links are kept, so that a linked file's name and neighbours are the ones that the user sees.
    places = [Path(os.path.abspath(place)) for place in ([inside / given] if inside else []) + [given]]  # noqa: PTH100
    for place in places:
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return place
    try:
        neighbours = [entry.name for entry in places[0].parent.iterdir()]
    except (OSError, ValueError):
        neighbours = []
    raise InputError(f"{places[0]}: no such file or folder.{suggestion(given.name, neighbours) or ' Check the path.'}")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a parser raises on a damaged file into one message. Parsers document no list of errors."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot be opened as {kind} ({error.strerror}). Check the path.") from error
    except Exception as error:
        raise InputError(
            f"{path}: cannot be read as {kind} ({error}). It may be cut short or damaged: download or save it again."
        ) from error


def check_size(path: Path, size: int) -> None:
    if size > limits.MAX_TABLE_BYTES:
        raise InputError(
            f"{path}: holds {size:,} bytes, and the limit for a table is {limits.MAX_TABLE_BYTES:,}. "
            "Give large feature sets as NumPy arrays."
        )


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding: {encoding!r} is not a text encoding. Give one such as cp1250, cp1251, gbk or shift_jis."
        ) from None


def decode(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Returns a file's text, and a note if that was not Unicode. A byte-order mark overrules `encoding`."""
    from bs4.dammit import UnicodeDammit

    check_encoding(encoding)
    with reading(path, "text"):
        check_size(path, path.stat().st_size)
        content = path.read_bytes()
    if not content:
        return "", []
    decoded = UnicodeDammit(content, user_encodings=[encoding, "utf-8"] if encoding else ["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup, decoded.original_encoding or "utf-8"
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: is not text in a known encoding. Name its encoding with --encoding, or save it as UTF-8 text."
        )
    if not text or (codecs.lookup(used).name.startswith("utf") and not decoded.contains_replacement_characters):
        return text, []
    if not encoding:
        return text, [f"{path.name} is not Unicode, and was read as {used}. If letters look wrong, pass --encoding."]
    if codecs.lookup(used).name != codecs.lookup(encoding).name:
        raise InputError(f"{path}: is not {encoding} text. Give --encoding its own encoding, or save it as UTF-8.")
    return text, [f"{path.name} was read as {encoding}."]


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode(path, encoding)[0]


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return entries(read_text(path, encoding))


def without_fence(text: str) -> str:
    """Empties the lines of a Markdown code fence that was pasted along with its content."""
    return re.sub(r"(?m)^```\w*[ \t]*(?=\r?$)", "", text) if text[:100].lstrip().startswith("```") else text


def entries(text: str) -> list[str]:
    """Returns the lines of a list, without padding, empty lines and comments."""
    lines = (line.strip() for line in without_fence(text).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


@contextmanager
def mentioning_encoding(notes: Iterable[str]) -> Iterator[None]:
    """Adds an assumed encoding to any refusal, since wrong letters make names fail to match."""
    try:
        yield
    except InputError as error:
        if assumed := [note for note in notes if "--encoding" in note and note not in str(error)]:
            raise InputError(" ".join([str(error), *assumed])) from error
        raise
