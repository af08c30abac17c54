"""Opens users' files, with one message for each way in which that fails."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfzsl import limits
from tfzsl.errors import InputError, suggestion

PathLike = str | os.PathLike[str]
_COMMON_ENCODINGS = "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 cp949 gb18030 big5 utf-16-le"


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
        limit = f"{limits.MAX_TABLE_BYTES:,}"
        raise InputError(f"{path}: holds {size:,} bytes, and a table's limit is {limit}. Use NumPy arrays for so much.")


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"--encoding: {encoding!r} is not a text encoding. Give one such as cp1251 or gbk.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """Returns a file's text, with "\\n" for every line end. `encoding` is for a file that is not Unicode."""
    check_encoding(encoding)
    with reading(path, "text"):
        check_size(path, path.stat().st_size)
        content = path.read_bytes()
    # One flag serves all of a dataset's files, so it must not garble those among them that are Unicode.
    for name in filter(None, (json.detect_encoding(content), encoding)):
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(name)):
                text = re.sub("\r\n?", "\n", text) if "\r" in text else text
                # A Markdown fence may have been pasted along with its content.
                return re.sub(r"(?m)^```\w*[ \t]*$", "", text) if text[:100].lstrip().startswith("```") else text
    raise _not_text(path, content, encoding)


def _not_text(path: Path, content: bytes, encoding: str | None) -> InputError:
    import chardet

    text = content.decode(encoding or json.detect_encoding(content), "replace")
    before = re.split("[\0\ufffd]", text, maxsplit=1)[0]
    place = f"{path}, line {len((before + '.').splitlines())}: is not {encoding or 'Unicode'} text."
    is_stray_nul = "\ufffd" not in text and text.count("\0") < text.count("\n")
    if is_stray_nul or (not encoding and 2 * text.count("\ufffd") < len(re.findall("[^\0-\x7f]", text))):
        return InputError(f"{place} It has a stray byte, so no --encoding fits the whole file. Type that line again.")
    # A few names do not settle an encoding, so the user is shown how each likely one reads.
    nearby = content[max(0, len(before) - 1000) :][:100_000]
    cells = [cell for cell in re.split(rb"[,;\t\r\n]", nearby) if not cell.isascii()] or [content[:40]]
    guesses = chardet.detect_all(b" ".join(cells), ignore_threshold=True, include_encodings=_COMMON_ENCODINGS.split())
    names = [codecs.lookup(guess["encoding"] or "cp1252").name for guess in guesses[:3]]
    likely = ", ".join(f"--encoding {name} reads {cells[0].decode(name, 'replace')[:30]!r}" for name in names)
    return InputError(f"{place} Save it as UTF-8, or pass the encoding that reads it rightly, such as: {likely}.")


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Returns the lines of a list, without padding, empty lines and comments."""
    lines = (line.strip() for line in read_text(path, encoding).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
