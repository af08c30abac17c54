"""Reads a table of published figures, for a comparison to quote."""

from pathlib import Path

from tfzsl.errors import InputError
from tfzsl.formats.reading import existing
from tfzsl.tables.cells import GAPS, parse_number
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableOptions, open_table_file

# T1 and H, by the data and then the model.
Published = dict[str, dict[str, tuple[float | None, ...]]]
_HEADINGS = ("data", "model", "t1", "h")


def read_published(path: Path, encoding: str | None = None) -> Published:
    table = Table(open_table_file(existing(path), TableOptions(encoding), _HEADINGS))
    data, model, *figures = table.require(_HEADINGS)
    found: Published = {}
    names = ([" ".join(cell.split()) for cell in table.filled_cells(column)] for column in (data, model))
    rows = zip(*names, *(_percentages(table, column) for column in figures), strict=True)
    for index, (dataset, name, *values) in enumerate(rows):
        if name in found.setdefault(dataset, {}):
            raise InputError(f"{table.place(index, model)}: {name} is listed twice for {dataset}. Remove one row.")
        found[dataset][name] = tuple(values)
    return found


def _percentages(table: Table, column: int) -> list[float | None]:
    values = []
    for index, cell in enumerate(table.cells(column)):
        value = parse_number(cell.removesuffix("%").replace(",", "."), ".")
        if cell.casefold() not in GAPS and (value is None or not 0 <= value <= 100):
            raise InputError(f"{table.place(index, column)}: {cell!r} is not a percentage. Give one such as 53.9.")
        values.append(value)
    return values
