"""`labels.csv`: a view of the log that people may edit. Its last heading says which version of the log it shows."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfzsl.errors import InputError
from tfzsl.formats.csv_output import from_text, write_csv
from tfzsl.formats.images import read_image
from tfzsl.review.answers.log import Entry, key_of
from tfzsl.review.answers.standing import Standing, renamed, renaming, spelt
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableOptions, open_table_file

LABELS = "labels.csv"
_HEADINGS = ("path", "label")
_VERSION = re.compile(r"version\W(\d{1,12})\W([0-9a-f]{6})", re.IGNORECASE)


class Row(NamedTuple):
    place: str
    path: str
    label: str


def listed(standing: Standing) -> dict[str, str]:
    """Returns the key of the labelled photo at each path."""
    return {path: key for key in standing.labels if (path := standing.paths[key])}


def write_table(folder: Path, standing: Standing) -> None:
    rows = ({"path": path, "label": standing.labels[key]} for path, key in listed(standing).items())
    write_csv(folder / LABELS, rows, (*_HEADINGS, f"version {standing.version}-{_seal(standing)}"))


def read_table(folder: Path) -> tuple[str, list[Row]]:
    """Returns the headings as one text, and the rows. A relative path starts at the folder."""
    source = open_table_file(folder / LABELS, TableOptions(), _HEADINGS)
    if len(top := source.top()) == 1 and source.has_known_heading(top[0][1]):
        return " ".join(top[0][1]), []
    table = Table(source)
    paths, labels = table.require(_HEADINGS)
    cells = enumerate(zip(table.filled_cells(paths), table.cells(labels), strict=True))
    return " ".join(table.header), [
        Row(f"{folder / LABELS}, {table.row_name(at)}", str(folder.absolute() / from_text(path)), from_text(label))
        for at, (path, label) in cells
    ]


def edits(folder: Path, entries: Sequence[Entry], classes: Sequence[str]) -> list[Entry]:
    """Returns what a person changed in the table, found against the version that they had before them."""
    (headings, rows), now = read_table(folder), Standing(entries)
    stated = _VERSION.search(headings)
    then = Standing(entries[: int(stated[1])]) if stated else now
    found = dict(identified(rows, listed(then), now))
    if not stated:
        then = Standing(entries[: _oldest_version_with(found, entries)])
    elif stated[2].lower() != _seal(then):  # Another review's table can only add labels.
        then, found = Standing([]), dict(identified(rows, {}, now))
    later = renaming(then.renames, now.renames)
    before = {key: renamed(then.labels[key], later) for key in listed(then).values()}
    for entry in entries:  # A table that stays open in an editor is saved again and again.
        if entry.how == "edited" and entry.number == then.version:
            before |= entry.labels
    names, changed = list(dict.fromkeys([*classes, *now.labels.values()])), dict[str, str | None]()
    for key in dict.fromkeys([*before, *found]):
        row, label = found.get(key), None
        if row and row.label:
            label = _class_of(row, later, names)
        if label != before.get(key):
            changed[key] = label
    if not stated:
        changed = {key: label for key, label in changed.items() if label != now.labels.get(key)}
    paths = {
        key: now.paths.get(key) or (os.path.realpath(found[key].path) if key in found else None) for key in changed
    }
    return [Entry("label", "edited", paths, changed, number=then.version)] if changed else []


def identified(rows: list[Row], key_at: Mapping[str, str], now: Standing) -> Iterator[tuple[str, Row]]:
    """A path that tfzsl wrote means the photo that was there then. Any other means the photo that is there now."""
    labels, last_at = dict[str, str](), {path: key for key, path in now.paths.items()}
    for row in rows:
        path = os.path.normpath(row.path)
        if not (key := key_at.get(row.path) or key_at.get(path) or key_of(row.path) or last_at.get(path)):
            raise InputError(f"{row.place}: there is no file {path}. Correct the path, or delete the row.")
        if key not in now.paths:
            try:
                read_image(row.path, at_least=1)
            except InputError as error:
                raise InputError(f"{row.place}: {error}") from error
        if labels.setdefault(key, row.label) != row.label:
            raise InputError(f"{row.place}: an earlier row gives this photo another class. Delete one of them.")
        yield key, row


def _class_of(row: Row, later_renames: list[Entry], names: list[str]) -> str:
    try:
        name = spelt(renamed(row.label, later_renames), names)
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from error
    if name not in names:
        names.append(name)
    return name


def _oldest_version_with(keys: Mapping[str, object], entries: Sequence[Entry]) -> int:
    """For a table that lost its version. Rows that came after all of its own may never have been in it."""
    first = {key: number for number, entry in reversed(list(enumerate(entries, 1))) for key in entry.labels}
    return max((first.get(key, 0) for key in keys), default=0)


def _seal(standing: Standing) -> str:
    return hashlib.sha256(json.dumps(standing.labels).encode()).hexdigest()[:6]
