"""Reads one sheet of an Excel workbook."""

import warnings
import zipfile
from pathlib import Path

from tfzsl.data.checks import some
from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.cells import Row, cell_of, trimmed
from tfzsl.formats.reading import check_size, reading


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".xlsb"):
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or .csv.")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_sheet(path: Path, sheet: str | None) -> tuple[list[Row], list[str]]:
    """Returns the rows of the named sheet, or of the first visible one that holds a table, and notes on the choice."""
    import openpyxl

    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        chosen = [each for each in sheets if name_key(each.title) == name_key(sheet or "")]
        if sheet is not None and not chosen:
            titles = some([repr(each.title) for each in sheets], shown=20)
            raise InputError(f"{path}: has no sheet {sheet!r}, only {titles}. Give --sheet one of them.")
        filled = {}
        for each in chosen or [each for each in sheets if each.sheet_state == "visible"]:
            each.reset_dimensions()  # Some programs record a wrong size.
            rows = enumerate((trimmed([cell_of(value) for value in row]) for row in each.values), 1)
            filled[each.title] = [(number, cells) for number, cells in rows if cells]
    filled = {title: rows for title, rows in filled.items() if rows}
    # A sheet of single cells may be a list of names, but beside a table it is a cover page.
    taken = max(filled, key=lambda title: any(len(cells) > 1 for _, cells in filled[title]), default="")
    others = some([repr(title) for title in filled if title != taken])
    notes = [f"{path.name}: sheet {taken!r} was read, and not {others}. Choose another with --sheet."]
    return filled.get(taken, []), notes if others else []
