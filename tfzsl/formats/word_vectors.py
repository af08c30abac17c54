"""Looks class names up in a word2vec or GloVe file, which is streamed because it may hold gigabytes."""

import codecs
import gzip
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, cast

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import as_float32, check_limit, some
from tfzsl.data.names import plain_name
from tfzsl.errors import InputError
from tfzsl.formats.reading import reading
from tfzsl.progress import log

_CHUNK_BYTES = 1 << 20


def embed_names(names: Sequence[str], path: Path) -> np.ndarray:
    """Returns the mean vector of each name's words. Missing words are reported, and a name needs one that is not."""
    words_of = [_words(name) for name in names]
    found = _look_up(path, {*chain(*words_of), *(_key(name) for name in names if name.isalnum())})
    # "YouTube" is one word if the file has it, and otherwise two.
    words_of = [[_key(name)] if name.isalnum() and _key(name) in found else _words(name) for name in names]
    if lost := [repr(name) for name, words in zip(names, words_of, strict=True) if found.keys().isdisjoint(words)]:
        raise InputError(f"{path}: has no word of the class names {some(lost)}. Rename them with commoner words.")
    if missing := sorted(set(chain(*words_of)) - found.keys()):
        log.warning("%s lacks these words, so the rest of each name is used: %s", path, some(missing, shown=30))
    return np.stack([np.mean([found[word] for word in words if word in found], axis=0) for words in words_of])


def _words(name: str) -> list[str]:
    return [word for word in re.split(r"['’]s\b|[\s\-–/,()]+", plain_name(name)) if word]


def _look_up(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    """Prefers a word in lower case, and otherwise takes its first spelling, which is the commonest."""
    found: dict[str, np.ndarray] = {}
    pending = set(wanted)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, "word2vec or GloVe vectors"), opener(path, "rb") as file:
        for word, vector in _entries(cast(IO[bytes], file), path, pending):
            key = _key(word)
            if word == word.lower() or key not in found:
                if not np.isfinite(vector).all():
                    raise InputError(f"{path}: the vector of {word!r} is not finite. Correct or remove it.")
                found[key] = vector
            if word == word.lower():
                pending.remove(key)
            if not pending:
                break
    return found


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()


def _entries(file: IO[bytes], path: Path, pending: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the entries whose key is pending. Only those are parsed."""
    lines = ((number, line) for number, line in enumerate(iter(lambda: file.readline(_CHUNK_BYTES), b""), 1))
    filled = ((number, line) for number, raw in lines if (line := raw.removeprefix(codecs.BOM_UTF8).strip()))
    number, line = next(filled, (1, b""))
    fields = line.split()
    if len(fields) != 2 or not all(field.isdigit() for field in fields):
        if not _is_text_entry(line):
            raise InputError(
                f"{path}, line {number}: is neither a word with its numbers nor a word2vec header. Use a GloVe or "
                "word2vec file: binary or UTF-8 text, unpacked or .gz."
            )
        return _text_entries(chain([(number, line)], filled), path, pending, len(fields) - 1, 0)
    count, width = map(int, fields)
    check_limit(path, width, limits.MAX_VECTOR_WIDTH, "numbers in a vector")
    start = file.tell()
    number, line = next(filled, (number, b""))
    if _is_text_entry(line) and len(line.split()) > min(width, 2):
        return _text_entries(chain([(number, line)], filled), path, pending, width, count)
    file.seek(start)
    return _binary_entries(file, path, pending, width, count)


def _is_text_entry(line: bytes) -> bool:
    return bool(re.fullmatch(rb"\S+(\s+[\d.eE+-]+)+", line))


def _text_entries(
    lines: Iterator[tuple[int, bytes]], path: Path, pending: set[str], width: int, count: int
) -> Iterator[tuple[str, np.ndarray]]:
    read = 0
    for number, line in lines:
        read += 1
        word = line.split(maxsplit=1)[0].decode(errors="replace")
        if _key(word) not in pending:
            continue
        fields = line.split()[1:]
        if len(fields) > width and not _is_text_entry(line):
            continue  # GloVe has a few entries with spaces in them, such as "at name@domain.com".
        try:
            vector = as_float32(np.array(fields, np.float64).reshape(width))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: {word!r} is not followed by {width} numbers. Correct the line, or download "
                "the file again."
            ) from None
        yield word, vector
    if read < count:
        raise _cut_short(path, read, count)


def _binary_entries(
    file: IO[bytes], path: Path, pending: set[str], width: int, count: int
) -> Iterator[tuple[str, np.ndarray]]:
    buffer, start, size = b"", 0, 4 * width
    for read in range(count):
        if len(buffer) - start < _CHUNK_BYTES // 2:
            buffer, start = buffer[start:] + file.read(_CHUNK_BYTES), 0
        space = buffer.find(b" ", start)
        if space < 0 or space + 1 + size > len(buffer):
            raise _cut_short(path, read, count)
        word = buffer[start:space].lstrip(b"\n").decode(errors="replace")
        start = space + 1 + size
        if _key(word) in pending:
            yield word, np.frombuffer(buffer, "<f4", width, space + 1).copy()


def _cut_short(path: Path, read: int, count: int) -> InputError:
    return InputError(f"{path}: ends after {read:,} of the {count:,} words in its header. Download it again.")
