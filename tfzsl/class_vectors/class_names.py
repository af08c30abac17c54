"""Takes the names, identifiers and descriptions from a class table whose roles are known."""

import re
from collections import Counter

import numpy as np

from tfzsl.data.checks import some
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError
from tfzsl.tables.cells import NEXT_TEXT
from tfzsl.tables.roles import VALUES, Role, Roles


def named_classes(roles: Roles) -> ClassTable:
    """Returns the classes without vectors. In a table of names alone, repeats and placeholders are passed over."""
    table, (column,) = roles.table, roles.of(Role.NAME)
    is_list = not roles.of(*VALUES, Role.WORDS, Role.DESCRIPTION)
    cells = table.cells(column) if is_list else table.filled_cells(column)
    id_columns, counts = [table.cells(other) for other in roles.of(Role.IDENTIFIER)], Counter(map(name_key, cells))
    names, owners, repeats, dropped = dict[str, str](), dict[str, set[str]](), [], []
    for row, name in enumerate(cells):
        ids = [name_key(other[row]).rstrip(".)").removesuffix(".0") for other in id_columns if other[row]]
        if is_list and re.fullmatch(r"#?n/a|null|[-–—?]*", name.lower()):
            dropped.append(f"{name!r} ({table.row_name(row)})")
            continue
        # Their identifiers tell that the crane with wings and the one with a hook are two classes.
        if is_list and ids and counts[name_key(name)] > 1:
            name = f"{ids[0]}{'.' if ids[0].isdigit() else '-'}{name}"
        if name_key(name) in names:
            repeats.append(f"{name!r} ({table.row_name(row)})")
        name = names.setdefault(name_key(name), name)
        for identifier in ids:
            owners.setdefault(identifier, set()).add(name)
    if repeats and not is_list:
        raise InputError(f"{table.path}: earlier rows have these names too: {some(repeats)}. Rename or remove them.")
    for found, what in ((repeats, "repeated names were merged with the first"), (dropped, "placeholders were dropped")):
        table.notes += [f"{table.path.name}: {what}: {some(found, shown=10)}."] if found else []
    rows = zip(*map(table.cells, roles.of(Role.DESCRIPTION)), strict=True)
    descriptions = tuple(tuple(text for cell in row for text in cell.split(NEXT_TEXT) if text) for row in rows)
    identifiers = {key: found.pop() for key, found in owners.items() if len(found) == 1}
    vectors = np.zeros((len(names), 0), np.float32)
    return ClassTable(
        tuple(names.values()), vectors, identifiers=identifiers, descriptions=descriptions or None, awaits_tower=True
    )


def main_descriptions(roles: Roles) -> list[list[str]]:
    """Returns the texts of the main column of descriptions, which every class must have."""
    columns = roles.of(Role.DESCRIPTION) or roles.table.require(["description"])
    column = min(columns, key=lambda column: roles.headings.get(column) != "description")
    return [cell.split(NEXT_TEXT) for cell in roles.table.filled_cells(column)]
