"""Keeps the vector of each image and text that a backbone has seen, in one SQLite file that processes share."""

import errno
import math
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from tfzsl.errors import InputError
from tfzsl.files import cache_folder
from tfzsl.limits import CACHE_GIGABYTES

_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""
_SECONDS_TO_WAIT = 600
_LARGEST_VALUE = 1e15


def read(keys: Iterable[bytes], width: int) -> dict[bytes, np.ndarray]:
    """Returns the float32 vectors that are there, which then count as newly used. Damaged ones are dropped."""
    with _transaction() as database:
        rows = ((key, database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()) for key in keys)
        stored = {key: row[0] for key, row in rows if row}
        found = {key: np.frombuffer(value, "<f4") for key, value in stored.items() if _is_whole(value, width)}
        database.executemany("DELETE FROM vectors WHERE key = ?", ((key,) for key in stored.keys() - found.keys()))
        _mark_used(database, found)
    return found


def is_usable() -> bool:
    try:
        read([], 0)
    except (InputError, OSError):
        return False
    return True


def _is_whole(value: object, width: int) -> bool:
    if not isinstance(value, bytes) or len(value) != 4 * width:
        return False
    return bool((np.abs(np.frombuffer(value, "<f4")) < _LARGEST_VALUE).all())


def write(vectors: Mapping[bytes, np.ndarray]) -> None:
    """Adds vectors, and drops those used longest ago while the file is over its limit."""
    limit = _limit_bytes()
    with _transaction() as database:
        rows = ((key, vector.astype("<f4").tobytes()) for key, vector in vectors.items())
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        _mark_used(database, vectors)
        while _used_bytes(database) > limit:
            if not (oldest := database.execute("SELECT key FROM uses ORDER BY time LIMIT 8").fetchall()):
                break
            for table in ("vectors", "uses"):
                database.executemany(f"DELETE FROM {table} WHERE key = ?", oldest)


def _mark_used(database: sqlite3.Connection, keys: Iterable[bytes]) -> None:
    # A table of their own, because changing a row would write its whole vector again.
    database.executemany("INSERT OR REPLACE INTO uses VALUES (?, ?)", ((key, time.time()) for key in keys))


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _limit_bytes() -> float:
    given = os.environ.get("TFZSL_CACHE_GB") or CACHE_GIGABYTES
    try:
        if not 0 <= float(given) < math.inf:
            raise ValueError
    except ValueError:
        raise InputError(f"TFZSL_CACHE_GB: {given!r} cannot be used. Give a number of gigabytes, such as 10.") from None
    return float(given) * 1e9


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    path = cache_folder("vectors") / "1.sqlite"
    try:
        with closing(sqlite3.connect(path, _SECONDS_TO_WAIT, isolation_level=None)) as database, database:
            database.executescript(f"{_SCHEMA} BEGIN IMMEDIATE;")
            yield database
    except sqlite3.Error as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise InputError(f"{path}: the cache cannot be used ({error}). Delete it, or set TFZSL_CACHE.") from error
