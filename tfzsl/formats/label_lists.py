"""Reads a table of images and their classes, such as `tfzsl review` writes."""

from pathlib import Path

from tfzsl.errors import InputError
from tfzsl.formats.csv_output import from_text
from tfzsl.formats.sources import open_source
from tfzsl.formats.table_options import TableOptions
from tfzsl.formats.tables import Table

_HEADINGS = ("path", "label")


def read_label_list(path: Path, encoding: str | None) -> dict[Path, str]:
    """A relative path starts at the table's folder."""
    source = open_source(path, TableOptions(encoding), _HEADINGS)
    if len(top := source.top()) == 1 and source.has_known_heading(top[0][1]):
        return {}
    table, labels = Table(source), dict[Path, str]()
    images, names = table.require(_HEADINGS)
    for index, (cell, name) in enumerate(zip(table.filled_cells(images), table.filled_cells(names), strict=True)):
        image = path.absolute().parent / from_text(cell)
        if labels.setdefault(image, from_text(name)) != from_text(name):
            raise InputError(f"{table.place(index, names)}: an earlier row gives {cell} another class. Remove one.")
    return labels
