"""Reads a table of samples: a label for each, with its features or the path of its image."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.errors import InputError
from tfzsl.formats.column_kinds import holds_numbers, is_identifier
from tfzsl.formats.table_options import TableOptions
from tfzsl.formats.tables import open_table


class NoLabels(InputError):
    """The table does not say which class its samples are of."""


@dataclass(frozen=True, eq=False)
class SampleTable:
    path: Path
    rows: np.ndarray
    labels: list[str]
    features: np.ndarray | None
    feature_names: tuple[str, ...] | None
    paths: list[str] | None
    groups: np.ndarray | None
    group_names: tuple[str, ...] | None
    splits: list[str] | None
    schema: dict[str, Any]
    notes: tuple[str, ...]

    def place(self, sample: int) -> str:
        return f"{self.path}, row {self.rows[sample]}"


def read_sample_table(
    path: Path,
    options: TableOptions | None = None,
    *,
    is_image: Callable[[str], bool] | None = None,
    schema: dict[str, Any] | None = None,
) -> SampleTable:
    options = options or TableOptions()
    table = open_table(path, options.encoding, options.sheet, {"label"})
    (label,), rows = table.require([options.label_column or "label"]), list(table.rows())
    others = table.without_row_numbers([column for column in table.columns if column != label])
    tops = {column: table.first_cells(column) for column in others}
    numeric = [c for c in others if holds_numbers(tops[c]) and not is_identifier(table.header[c], tops[c])]
    image = next((c for c in others if table.header[c] == "path" or (is_image and is_image(tops[c][0]))), None)
    numbers, labels = np.array([row for row, _ in rows]), [cells[label] for _, cells in rows]
    if image is None and numeric:
        features, names = table.numbers(numeric), table.headings(numeric)
        return SampleTable(path, numbers, labels, features, names, None, None, None, None, {}, tuple(table.notes))
    paths = [cells[others[0] if image is None else image] for _, cells in rows]
    return SampleTable(path, numbers, labels, None, None, paths, None, None, None, {}, tuple(table.notes))
