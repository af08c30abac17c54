"""Finds the column that has the samples' classes, and reads its cells."""

import re
from collections.abc import Container

import numpy as np

from tfzsl.data.checks import some
from tfzsl.data.classes import name_key
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.formats.csv_output import from_text
from tfzsl.tables.cells import GAPS, NEXT_TEXT, is_code, is_number, is_whole, parse_number
from tfzsl.tables.roles import Role, Roles
from tfzsl.tables.values import read_numbers

LABEL_HEADINGS = NAME_HEADINGS - {"name", "names"} | {"target", "class id", "label id", "category id"}
# Stands for the label of a sample that has more than one.
SEVERAL = NEXT_TEXT
_NO_LABEL = GAPS | {"unlabeled", "unlabelled"}


class NoLabels(InputError):
    """The table does not say which class its samples are of."""


def headed_as_labels(roles: Roles) -> list[int]:
    """A column that had another role in an earlier table keeps it."""
    taken = [*roles.of(Role.PATH, Role.GROUP, Role.SPLIT), *roles.kept]
    taken += roles.table.find(roles.saved_headings(*set(Role) - {Role.LABEL}))
    return [column for column, heading in roles.headings.items() if heading in LABEL_HEADINGS and column not in taken]


def possible_labels(roles: Roles) -> list[int]:
    """Returns the columns of words or whole numbers that part the rows into a few kinds."""
    columns = {column: roles.table.cells(column) for column in roles.of(Role.WORDS, Role.NUMBERS, Role.TICKS)}
    return [column for column, cells in columns.items() if _has_kinds(cells) and _repeats(cells)]


def label_column(roles: Roles, classes: Container[str]) -> int | None:
    """Returns the one column that its heading makes the labels, or the words that its numbers stand for."""
    table, headed = roles.table, headed_as_labels(roles)
    if not any(table.header):
        headed = roles.of(Role.WORDS, Role.NUMBERS)
    cells = {column: table.cells(column) for column in {*headed, *(roles.of(Role.WORDS) if headed else ())}}
    words = {column for column in cells if not all(map(_is_numbering, set(cells[column])))}
    main = {column for column in headed if roles.headings[column] == "label" and any(cells[column])}
    known = {column for column in cells if all(cell in classes for cell in set(cells[column]) - {""})}
    found = set[int]()
    for column in [each for each in headed if each in main or _has_kinds(cells[each])] or headed:
        alike = {column} | {each for each in cells if _agree(cells[column], cells[each])}
        # Only numbers give way to words under another heading, and a few rows agree by chance.
        alike = {each for each in alike if each in headed or (column not in words and _repeats(cells[each]))}
        for preferred in (known, words, set(headed), main):
            alike = alike & preferred or alike
        found |= alike if alike <= words else {min(alike)}
    if len(found) > 1:
        listed = table.listed(sorted(found))
        raise InputError(f"{table.path}: the labels may be any of {listed}. Choose with --label-column.")
    return min(found, default=None)


def read_labels(roles: Roles, classes: Container[str]) -> list[str]:
    """Returns each row's label. In a table of photos that may be "" or `SEVERAL`."""
    table = roles.table
    if not roles.of(Role.LABEL):
        labels = _marked_headings(roles)
    elif not roles.of(Role.PATH):
        return list(map(from_text, table.filled_cells(*roles.of(Role.LABEL))))
    else:
        labels = [_unlisted(from_text(cell)) for cell in table.cells(*roles.of(Role.LABEL))]
    unknown = {label for label in set(labels) if label not in classes}
    meaning = dict.fromkeys(_several(unknown, classes, roles) if len(roles.of(Role.LABEL)) == 1 else (), SEVERAL)
    meaning |= {label: "" for label in unknown if label.casefold() in _NO_LABEL}
    return [meaning.get(label, label) for label in labels]


def _has_kinds(cells: list[str]) -> bool:
    distinct = set(cells) - {""}
    return len(distinct) > 1 and not any(is_number(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in distinct)


def _repeats(cells: list[str]) -> bool:
    return 3 * len(set(cells)) <= 2 * len(cells)


def _is_numbering(cell: str) -> bool:
    return is_number(cell) or is_code(cell) or cell.casefold() in GAPS or bool(re.fullmatch(r"\w\d+", cell))


def _agree(first: list[str], second: list[str]) -> bool:
    """Whether each value of one column goes with one value of the other."""
    pairs = {(name_key(one), name_key(other)) for one, other in set(zip(first, second, strict=True)) if one and other}
    return len(pairs) == len({one for one, _ in pairs}) == len({other for _, other in pairs}) > 1


def _marked_headings(roles: Roles) -> list[str]:
    """Without a column of labels, a 1 in one of several columns makes its heading the label."""
    table = roles.table
    tops = {column: {parse_number(cell, ".") for cell in table.top(column)} for column in roles.of(Role.NUMBERS)}
    columns = sorted(
        [column for column, top in tops.items() if top - {None} and top <= {0, 1, None}] + roles.of(Role.TICKS)
    )
    values, rivals = read_numbers(table, columns)[0], possible_labels(roles) if roles.of(Role.PATH) else None
    counts = np.count_nonzero(values, axis=0)
    # Columns such as "blurred" and "deleted" are no classes.
    may_lack_labels = rivals is not None and set(rivals) <= set(columns) and (counts > 0).mean() > 0.5
    if len(columns) < 2 or not np.isin(values, (0, 1)).all() or not (may_lack_labels or (counts == 1).all()):
        raise NoLabels(
            f"{table.path}: has no column 'label'. Head one so, or pass --label-column with one of "
            f"{table.listed(rivals or table.columns)}."
        )
    roles.give(Role.LABEL, columns)
    headings = (table.key(columns[index]) for index in values.argmax(axis=0))
    return [heading if count == 1 else SEVERAL * bool(count) for heading, count in zip(headings, counts, strict=True)]


def _unlisted(cell: str) -> str:
    """Returns the items of a list that was printed into a cell, such as `["cat", "dog"]`."""
    if not (listed := re.fullmatch(r"(?:\{[^\[]*)?\[(.*)\]\}?", cell)):
        return cell
    items = (item.strip("'\" ") for item in re.findall(r"""\s*"[^"]*"|\s*'[^']*'|[^,]+""", listed[1]))
    return SEVERAL.join(dict.fromkeys(filter(None, items)))


def _several(labels: set[str], classes: Container[str], roles: Roles) -> set[str]:
    """A sign separates labels if what it sets apart are labels on their own too, or come in any order."""
    keys, found = set(map(name_key, labels)), {label for label in labels if SEVERAL in label}

    def cut_by(sign: str) -> dict[str, list[str]]:
        return {label: parts for label in labels - found if len(parts := re.split(sign, label)) > 1}

    def is_label(part: str) -> bool:
        return name_key(part) in keys or part in classes

    for cut in map(cut_by, (r"\s*;\s*", r"\s*\|\s*", r"(?<!\d),(?! )")):
        firsts, later = {parts[0] for parts in cut.values()}, {part for parts in cut.values() for part in parts[1:]}
        found |= cut.keys() if firsts & later - {""} or any(map(is_label, firsts | later)) else set()
    found |= {label for label, parts in cut_by(r",\s*").items() if all(map(is_label, parts))}
    # Where spaces separate, labels are numbers or have underscores, or their order varies. "Orange juice" may be one.
    spaced = cut_by(r"\s+")
    joined = {label: parts for label, parts in cut_by(r"[\s+&/]+").items() if all(map(is_label, parts))}
    if len({frozenset(parts) for parts in joined.values()}) < len(set(map(name_key, joined))) or any(
        ("_" in label or all(map(is_whole, parts))) and (label in joined or is_label(" ".join(parts[:-1])))
        for label, parts in spaced.items()
    ):
        return found | {*spaced, *joined}
    if doubtful := sorted(label for label, parts in joined.items() if any(part not in classes for part in parts)):
        raise InputError(
            f"{roles.table.path}: {some(list(map(repr, doubtful)))} could be one class or several labels. Pass "
            "--classes, a file that lists the classes."
        )
    return found | {*joined}
