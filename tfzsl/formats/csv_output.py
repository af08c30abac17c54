"""Writes CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfzsl.files import atomic

_NOT_TEXT = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|\s*(\d[\d\s.,:/%e+-]*|\.\d+|true|false)$", re.IGNORECASE)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula, or making a number or date of it."""
    return "'" * bool(_NOT_TEXT.match(cell.lstrip("'"))) + cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell.lstrip("'")) else cell


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    return as_text(value) if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else value
