"""Opens users' files, with one message for each way in which that fails."""

import os
from collections.abc import Iterator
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


def read_text(path: Path) -> str:
    """Returns the text of a file in UTF-8, Windows-1252 or any encoding with a byte-order mark."""
    from bs4.dammit import UnicodeDammit

    with reading(path, "text"):
        check_size(path, path.stat().st_size)
        content = path.read_bytes()
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup if content else ""
    if text is None or "\0" in text:
        raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8 text, or a table as .xlsx.")
    return text


def read_lines(path: Path) -> list[str]:
    """Returns the lines of a list, without padding, empty lines and comments."""
    lines = (line.strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
