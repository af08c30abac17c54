"""Reads a table of samples: a label for each, with its features or the path of its image."""

import re
from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import limits
from tfzsl.data.checks import check_limit, refuse_totals
from tfzsl.data.classes import name_key
from tfzsl.data.labelled import LabelledSamples
from tfzsl.errors import InputError
from tfzsl.formats.sorted_record import RECORD
from tfzsl.tables.cells import GAPS, is_numeral, is_whole
from tfzsl.tables.false_features import leave_out_false_features
from tfzsl.tables.labels import LABEL_HEADINGS, SEVERAL, label_column, read_labels
from tfzsl.tables.listed_photos import PhotoFinder, is_photo_name
from tfzsl.tables.roles import VALUES, Role, Roles
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableOptions, open_table_file
from tfzsl.tables.values import read_numbers

_FILE_HEADING = re.compile(r"(file|image|img|photo) ?(name|path|file|id)?s?|path")
# Sessions are often numbered anew for each person.
_GROUP_HEADINGS = [
    re.compile(rf"({kinds}) ?(id|no|nr|num|number|code|name)?\.?")
    for kinds in ("patient|subject|participant", "session|recording")
]
_BOOKKEEPING_HEADING = re.compile(r"split|is (train|test|val).*|group|patient|subject|participant|session|recording")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "valid")
# So many numbers beside the names of absent photos are those photos' features, and not facts about them.
_NARROWEST_EMBEDDING = 32
_CELLS_TO_TRY = 50


def read_sample_table(
    path: Path,
    options: TableOptions | None = None,
    finder: PhotoFinder | None = None,
    classes: Container[str] = (),
    schema: dict[str, Any] | None = None,
) -> LabelledSamples:
    """`schema` is that of the dataset's first table, or of the one on which a classifier was trained."""
    roles = sample_roles(path, options or TableOptions(), finder := finder or PhotoFinder(path.parent), schema)
    if not roles.of(Role.LABEL) and (column := label_column(roles, classes)) is not None:
        roles[column] = Role.LABEL
    table, labels, groups, splits = roles.table, read_labels(roles, classes), read_groups(roles), _splits(roles)
    features, names, paths, spelling, kept = None, None, None, dict[str, Any](), list(range(len(labels)))
    roles.give(Role.TEXT, roles.of(Role.WORDS))
    if roles.of(Role.PATH):
        kept = _rows_with_one_label(table, photos := finder.photos(roles), labels, splits)
        paths = [photos[row] for row in kept]
        roles.give(Role.IGNORED, roles.of(*VALUES))
    else:
        features, names, spelling = _features(roles, labels)
        refuse_totals(path, labels[-1], features)
    notes = (roles.note(), *table.notes)
    if len(roles.of(Role.LABEL)) > 1:  # One-hot headings are classes, which a schema must not pass on.
        for column in roles.of(Role.LABEL):
            del roles[column]
    labels, groups, splits = [labels[i] for i in kept], [groups[i] for i in kept], [splits[i] for i in kept]
    rows = table.rows[kept]

    def place(sample: int) -> str:
        return f"{path}, row {rows[sample]}"

    return LabelledSamples(labels, place, splits, notes, paths, features, names, groups, roles.schema(spelling))


def sample_roles(path: Path, options: TableOptions, finder: PhotoFinder, schema: dict[str, Any] | None) -> Roles:
    """Gives the roles but for that of the labels, unless a flag or the schema states their column."""
    if path.name == "sorted.csv" and path.with_name(RECORD).exists():
        raise InputError(f"{path}: lists the guesses of `tfzsl sort`, and a guess is no label. Use `tfzsl review`.")
    stated = [options.label_column or "label", *(schema or {}).get("roles", ())]
    source = open_table_file(path, options, {"path", "filename", "file name", *LABEL_HEADINGS, *stated})
    roles = Roles(table := Table(source, not any(map(is_photo_name, source.top()[0][1]))), options, schema)
    saved = roles.saved_headings(Role.LABEL)
    roles.give(Role.LABEL, table.stated("--label-column", options.label_column) or table.find(saved))
    for column in roles.of(Role.WORDS):
        is_split = roles.headings[column] == "split" or (
            all(cell.lower() in _SPLITS for cell in table.top(column))
            and (roles.headings[column] not in LABEL_HEADINGS or {*map(str.lower, table.cells(column))} <= {*_SPLITS})
        )
        if column in roles.kept or (is_split and not roles.of(Role.SPLIT)):
            roles[column] = Role.NUMBERS if column in roles.kept else Role.SPLIT
    roles.give(Role.GROUP, _group_columns(roles, options.group_column)[:1])
    for column in set(roles.of(*VALUES)) - set(roles.kept):
        if _BOOKKEEPING_HEADING.fullmatch(roles.headings[column]) and not _has_fractions(table, column):
            roles[column] = Role.IDENTIFIER
    if not roles.saved_headings(*VALUES) and (photos := _photo_columns(roles, finder)):
        check_limit(path, len(table.rows), limits.MAX_LISTED_IMAGES, "rows")
        roles[photos[0]] = Role.PATH
    return roles


def read_groups(roles: Roles) -> list[str]:
    for column in roles.of(Role.GROUP):
        cells = roles.table.cells(column)
        names = {cell: re.sub(r"^(\d+)\.0+$", r"\1", name_key(cell)) for cell in set(cells)}
        return ["" if names[cell] in GAPS else names[cell] for cell in cells]
    return [""] * len(roles.table.rows)


def _group_columns(roles: Roles, stated: str | None) -> list[int]:
    table = roles.table
    for column in table.stated("--group-column", stated):
        if roles[column] == Role.LABEL or name_key(table.key(column)) == "label":
            raise InputError(f"--group-column: {table.key(column)!r} has the labels of {table.path}. Give another.")
        return [column]
    taken = {*roles.of(Role.LABEL, Role.TEXT), *roles.kept, *table.find(roles.saved_headings(*Role))}
    headed = [c for pattern in _GROUP_HEADINGS for c, heading in roles.headings.items() if pattern.fullmatch(heading)]
    found = (c for c in headed if c not in taken and not _has_fractions(table, c) and len(set(table.cells(c))) > 1)
    return [*table.find(roles.saved_headings(Role.GROUP)), *found]


def _has_fractions(table: Table, column: int) -> bool:
    return any(is_numeral(cell) and not is_whole(cell) for cell in table.top(column))


def _photo_columns(roles: Roles, finder: PhotoFinder) -> list[int]:
    """Returns the columns of file names, or else of identifiers, by which photos are found. They all agree."""
    table, numbers = roles.table, roles.of(*VALUES)
    free = roles.of(Role.WORDS, Role.IDENTIFIER, Role.TEXT, *VALUES)
    free = [column for column in free if roles.headings[column] not in LABEL_HEADINGS]
    headed = [column for column in free if _FILE_HEADING.fullmatch(roles.headings[column])]
    tried = {}
    for column in (c for c in free if c not in numbers or c in headed or any(map(is_photo_name, table.cells(c, 2)))):
        cells = [cell for cell in table.cells(column) if cell]
        tried[column] = cells[:: len(cells) // _CELLS_TO_TRY + 1]
    named = [column for column, cells in tried.items() if 2 * sum(map(is_photo_name, cells)) > len(cells)]
    fits = {c: [*map(finder.fitting, cells)] for c, cells in tried.items() if c in named or roles.headings[c]}
    # An identifier or a word may be the name of some photo by chance.
    found = [c for c in fits if len({*fits[c]} - {()}) > (0 if c in named + headed else len(fits[c]) / 2)]
    stated = table.find([*roles.saved_headings(Role.PATH), "path"])
    for preferred in (named, stated, headed):
        found = [column for column in found if column in preferred] or found
    if len({tuple(fits[column]) for column in found}) > 1:
        raise InputError(
            f"{table.path}: {table.listed(found)} name different photos. Pass all but one to --ignore-columns."
        )
    absent = [c for c in tried if c in stated or (c in named and len(numbers) < _NARROWEST_EMBEDDING)]
    if not found and (absent := absent or [column for column in headed if set(numbers) <= {column}]):
        key, cell = table.key(absent[0]), tried[absent[0]][0]
        raise InputError(
            f"{table.path}: the photos of column {key!r}, such as {cell!r}, are not below {finder.root}. Give their "
            f"folder with --images. If the other columns are features, pass --ignore-columns {key!r}."
        )
    return found


def _rows_with_one_label(
    table: Table, photos: dict[int, str], labels: list[str], splits: list[str | None]
) -> list[int]:
    """Returns the first row of each photo whose rows give it one label, and notes how many others there are."""
    given, firsts = {photo: set[str]() for photo in photos.values()}, dict[tuple[str, str | None], int]()
    labelled = {row: photo for row, photo in photos.items() if labels[row]}
    for row, photo in labelled.items():
        given[photo].add(name_key(labels[row]) or SEVERAL)
    lacks = {photo: keys for photo, keys in given.items() if len(keys) != 1 or SEVERAL in keys}
    for row, photo in labelled.items():
        if photo not in lacks:
            firsts.setdefault((photo, splits[row]), row)
    counts = Counter("Photos with several labels" if keys else "Photos with no label" for keys in lacks.values())
    counts += Counter({"Rows with no photo": len(labels) - len(photos)})
    table.notes += [f"{what} in {table.path.name} were left out: {count:,}." for what, count in counts.items()]
    return list(firsts.values())


def _features(roles: Roles, labels: list[str]) -> tuple[np.ndarray, tuple[str, ...], dict[str, Any]]:
    """Returns the features, their names, and how they were spelt."""
    table, saved = roles.table, roles.saved_headings(*VALUES)
    columns = table.require(saved or [table.key(column) for column in roles.of(*VALUES)])
    check_limit(table.path, len(columns), limits.MAX_FEATURE_WIDTH, "features a sample")
    values, spelling = read_numbers(table, columns, roles.saved)
    if saved:
        roles.give(Role.IGNORED, set(roles.of(*VALUES)) - set(columns))
        roles.give(Role.NUMBERS, set(columns) - set(roles.of(*VALUES)))
    else:
        leave_out_false_features(roles, dict(zip(columns, values, strict=True)), labels)
    used = [index for index, column in enumerate(columns) if roles[column] in VALUES]
    if not used:
        raise InputError(
            f"{table.path.parent}/{roles.note()} That leaves no features. Add columns of numbers or a 'path' column, "
            "or name features with --keep-columns."
        )
    features = np.ascontiguousarray((values if len(used) == len(values) else values[used]).T, np.float32)
    return features, tuple(table.key(columns[index]) for index in used), spelling


def _splits(roles: Roles) -> list[str | None]:
    for column in roles.of(Role.SPLIT):
        cells = [cell.lower() for cell in roles.table.filled_cells(column)]
        if odd := next((cell for cell in cells if cell not in _SPLITS), None):
            place = roles.table.place(cells.index(odd), column)
            raise InputError(f"{place}: {odd!r} is not train, valid or test. Correct it, or use --ignore-columns.")
        return [_SPLITS[cell] for cell in cells]
    return [None] * len(roles.table.rows)
