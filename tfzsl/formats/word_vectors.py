"""Looks class names up in a word2vec or GloVe file, which is streamed because it may hold gigabytes."""

import codecs
import gzip
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import as_float32, check_limit, some
from tfzsl.data.names import plain_name
from tfzsl.errors import InputError
from tfzsl.formats.reading import reading
from tfzsl.progress import log

_CHUNK_BYTES = 1 << 20
_TEXT_ENTRY = re.compile(rb"\S+(\s+[\d.eE+-]+)+\s*")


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


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()


def _look_up(path: Path, pending: set[str]) -> dict[str, np.ndarray]:
    """Prefers a word in lower case, and otherwise takes its first spelling, which is the commonest."""
    found, read, opener = dict[str, np.ndarray](), 0, gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, "word2vec or GloVe vectors"), opener(path, "rb") as file:
        count, width, is_text = _read_header(file, path)
        for read, (spelling, rest) in enumerate(_text_entries(file) if is_text else _binary_entries(file, width), 1):
            if (key := _key(word := spelling.decode(errors="replace"))) not in pending:
                continue
            # GloVe has a few entries with spaces in them, such as "at name@domain.com".
            if is_text and len(rest.split()) > width and not _TEXT_ENTRY.fullmatch(b"word " + rest):
                continue
            vector = as_float32(np.fromstring(rest, sep=" ")) if is_text else np.frombuffer(rest, "<f4")
            if len(vector) != width or not np.isfinite(vector).all():
                raise InputError(f"{path}, entry {read}: {word!r} lacks its {width} finite numbers. Download it again.")
            if word == word.lower() or key not in found:
                found[key] = vector
            if word == word.lower():
                pending.remove(key)
            if not pending:
                return found
    if read < count:
        raise InputError(f"{path}: ends after {read:,} of the {count:,} words in its header. Download it again.")
    return found


def _read_header(file: Any, path: Path) -> tuple[int, int, bool]:
    """Returns the number of words, or 0 if it is not given, their width, and whether they are text."""
    first = next(_text_entries(file), (b"", b""))
    if first[0].isdigit() and first[1].isdigit():
        count, width, start = int(first[0]), int(first[1]), file.tell()
        check_limit(path, width, limits.MAX_VECTOR_WIDTH, "numbers in a vector")
        line = b" ".join(next(_text_entries(file), ()))
        file.seek(start)
        return count, width, bool(_TEXT_ENTRY.fullmatch(line)) and len(line.split()) > min(width, 2)
    if not _TEXT_ENTRY.fullmatch(b" ".join(first)):
        raise InputError(f"{path}: starts with neither a word with its numbers nor a header. Use GloVe or word2vec.")
    file.seek(0)
    return 0, len(first[1].split()), True


def _text_entries(file: Any) -> Iterator[tuple[bytes, bytes]]:
    while line := file.readline(_CHUNK_BYTES):
        if fields := line.removeprefix(codecs.BOM_UTF8).strip().split(maxsplit=1):
            yield fields[0], b"".join(fields[1:])


def _binary_entries(file: Any, width: int) -> Iterator[tuple[bytes, bytes]]:
    buffer, start = b"", 0
    while chunk := file.read(_CHUNK_BYTES):
        buffer, start = buffer[start:] + chunk, 0
        while 0 <= (space := buffer.find(b" ", start)) < len(buffer) - 4 * width:
            yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : space + 1 + 4 * width]
            start = space + 1 + 4 * width
