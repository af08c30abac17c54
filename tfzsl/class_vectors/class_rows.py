"""Opens a file of classes, and gives its columns their roles."""

import re
from collections import Counter

from tfzsl import limits
from tfzsl.class_vectors.attributes import split_attributes, words_of
from tfzsl.class_vectors.label_maps import FIRST_NUMBER, label_map_rows
from tfzsl.class_vectors.name_lists import list_rows
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import ClassTable
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, existing, read_text
from tfzsl.tables.cells import holds_numbers, is_code, is_number, is_prose, is_whole
from tfzsl.tables.records import RECORD_SUFFIXES, parse_records
from tfzsl.tables.roles import ROWS_TO_RULE_OUT_CHANCE, VALUES, Role, Roles
from tfzsl.tables.table import Table
from tfzsl.tables.table_file import TableFile, TableOptions, open_table_file
from tfzsl.tables.values import is_tick

_DESCRIPTION_HEADING = re.compile(r"(.* )?description(s|[ \d].*)?|desc|definition|text|caption|prompt")
# These may also head a group to which the classes belong.
_GROUP_HEADINGS = ("class", "classes", "category", "species")
_TRANSPOSED = "If its classes are in columns, the table is transposed: give each class a row, under a heading 'name'."


def class_roles(
    path: PathLike, options: TableOptions, wants_descriptions: bool, like: ClassTable | None = None
) -> Roles:
    """Returns the roles, with their table. `like` has the classes of training, if these are to join them."""
    table = _open(path, options, wants_descriptions, like)
    check_limit(table.path, len(table.rows), limits.MAX_CLASSES, "classes")
    roles = Roles(table, options, like.schema if like else None)
    for column, heading in roles.headings.items():
        if _DESCRIPTION_HEADING.fullmatch(heading) and (heading == "description" or roles[column] not in VALUES):
            roles[column] = Role.DESCRIPTION
    known = table.find({heading for heading, _ in split_attributes(like, table)}) if like else []
    roles.give(Role.NUMBERS, known)
    numeric = [] if any(table.header) else roles.of(*VALUES)
    if len(numeric) > 1 or not all(_counts_rows(sorted(sorted(table.cells(column)), key=len)) for column in numeric):
        place, cell = table.place(0, table.columns[0]), table.top(table.columns[0])[0]
        raise InputError(f"{place}: {cell!r} looks like a class, not a heading. Add a header row that has 'name'.")
    roles.give(Role.IDENTIFIER, numeric)
    stated = table.stated("--name-column", options.name_column)
    saved = table.find(roles.saved_headings(Role.NAME)) if table.header_row else []
    roles.give(Role.NAME, stated or saved or [_name_column(table, roles, known)])
    if not has_unnamed_numbers(table):
        for column in set(roles.of(Role.NUMBERS, Role.WORDS)) - {*known, *roles.kept}:
            roles[column] = _attribute_role(table, column, roles.headings[column])
    return roles


def has_unnamed_numbers(table: Table) -> bool:
    """Whether the table is from a file that maps each name to a vector."""
    return not table.header_row and FIRST_NUMBER in table.header


def _open(path: PathLike, options: TableOptions, wants_descriptions: bool, like: ClassTable | None) -> Table:
    file = existing(path)
    if file.suffix.lower() in (".npy", ".npz", ".mat", ".pt", ".pth", ".pkl", ".h5"):
        raise InputError(f"{file}: an array names no classes. Give the rows their names in a CSV, under 'name'.")
    if file.suffix.lower() in RECORD_SUFFIXES and options.sheet is None:
        text = read_text(file, options.encoding)
    else:
        stated = [options.name_column or "name", *(like.schema["roles"] if like and like.schema else ())]
        source = open_table_file(file, options, {*NAME_HEADINGS, "description", *stated})
        text = source.content if isinstance(source.content, str) else ""
        if not re.match(r"""\s*(\{|\[\s*["'{])""", text):  # JSON, or a printed dict, in a .txt file.
            rows = None if options.name_column and source.separator == "," else list_rows(source)
            return Table(TableFile(file, rows, notes=source.notes)) if rows else Table(source, _has_header(source))
    return Table(TableFile(file, label_map_rows(file, parse_records(file, text), wants_descriptions, like is not None)))


def _has_header(source: TableFile) -> bool:
    """Taking a class for the header would lose it without a word, so the first row must be unlike the others."""
    (_, first), *below = source.top()
    is_known = source.has_known_heading(first) or bool(_DESCRIPTION_HEADING.fullmatch(first[-1].lower()))
    if is_known or (not first[0] and all(cells[0] for _, cells in below)):
        return True
    columns = [(top, [cells[i] for _, cells in below if any(cells[i : i + 1])]) for i, top in enumerate(first) if top]
    if any(top in cells and not is_number(top) for top, cells in columns) or is_code(columns[0][0]):
        return False
    if valued := [(top, cells) for top, cells in columns if holds_numbers(cells) or any(map(is_tick, cells))]:
        # "x" and "y" are values only above other ticks and answers.
        return not all(
            (is_number(top) or is_tick(top)) and not (top.isalpha() and re.search(r"\d", "".join(cells)))
            for top, cells in valued
        )
    return any(len(set(cells)) < len(cells) or any(map(is_prose, cells)) > is_prose(top) for top, cells in columns)


def _name_column(table: Table, roles: Roles, attributes: list[int]) -> int:
    """Prefers words to numbers, and a heading such as 'name' to a place at the left."""
    keys = {column: key for column, key in roles.headings.items() if column not in attributes}
    tops = {column: table.top(column) for column in keys}
    worded = [column for column in keys if not all(is_number(cell) or is_code(cell) for cell in tops[column])]
    distinct = [column for column in keys if len(set(tops[column]) - {""}) == len(tops[column])]
    fit = [column for column in roles.of(Role.WORDS, Role.NUMBERS) if column in worded and column in distinct]
    headed = [column for column in keys if keys[column] in NAME_HEADINGS]
    leading = [column for column in keys if roles[column] not in (Role.IDENTIFIER, Role.TEXT)][:1]
    if leading and not headed and re.fullmatch("(attribute|feature|trait|predicate)s?|property", keys[leading[0]]):
        raise InputError(f"{table.path}: {_TRANSPOSED} If not, pass --name-column {table.key(leading[0])}.")
    codes = [column for column in fit if re.fullmatch("(.* )?(code|key|abbr.*|symbol)", keys[column])]
    mostly_numbers = [column for column in fit if 2 * sum(map(is_number, tops[column])) > len(tops[column])]
    codes += [column for column in mostly_numbers if column not in headed]
    fit = [column for column in fit if column not in codes] or fit
    phrases = [column for column in fit if not any(map(is_prose, tops[column]))]
    short = [column for column in phrases if not any(re.search("[;|]|,.*,", cell) for cell in tops[column])]
    by_heading = [column for column in fit if column in headed or keys[column].endswith(" name")]
    first = [column for column in leading if column in fit or (column in headed and column in worded)]
    # The first of these that has a column decides.
    ranks = [
        [column for column in worded if keys[column] == "name"],
        [column for column in fit if column in headed and keys[column] not in _GROUP_HEADINGS],
        by_heading if set(first) & set(by_heading) else first,
        by_heading,
        short or [column for column in fit if not all(map(is_prose, tops[column]))],
        headed[:1],
        # Classes may be known by their numbers alone.
        [column for column in list(keys)[:1] if roles[column] == Role.IDENTIFIER or (column in worded and not fit)],
        [column for column in list(keys)[:1] if column in distinct and not fit and all(map(is_whole, tops[column]))],
    ]
    choices = next(filter(None, ranks), []) if any(table.header) else fit if len(worded) == 1 else []
    if len(choices) == 1 or (len(choices := choices or fit) == 1 and any(table.header)):
        return choices[0]
    flags = some([f"--name-column {table.key(column)} for {tops[column][0]!r}" for column in choices[::-1]])
    remedy = f"Head it 'name', or pass {flags}." if fit else f"Add one headed 'name'. {_TRANSPOSED}"
    if fit and not any(table.header) and fit[0] == table.columns[0]:
        remedy = f"If the first row is a header, pass --name-column {tops[fit[0]][0]!r}. If not, add a header row."
    raise InputError(f"{table.path}: no column is plainly that of the class names. {remedy}")


def _counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(number) for number, cell in enumerate(cells, start)) for start in (0, 1))


def _attribute_role(table: Table, column: int, heading: str) -> Role:
    """Leaves out a count of the rows, and words by which no classes can be compared."""
    count = len(table.rows)
    if holds_numbers(top := table.top(column)) and top[0] not in ("0", "1"):
        return Role.NUMBERS
    if holds_numbers(cells := table.cells(column)):
        return Role.IDENTIFIER if count >= ROWS_TO_RULE_OUT_CHANCE and _counts_rows(cells) else Role.NUMBERS
    words = [words_of(cell) for cell in cells]
    uses = Counter(word for found in words for word in found)
    if len(uses) == count > 1 and all(re.fullmatch(r"[a-z]*-?\d[\w-]*", word) for word in uses):
        return Role.IDENTIFIER
    is_other_name = heading.endswith(" name") or heading in NAME_HEADINGS - {"category"}
    is_unshared = set(uses.values()) == {1} and (is_other_name or len(uses) >= count >= ROWS_TO_RULE_OUT_CHANCE)
    is_constant = count > 1 and all(found == words[0] for found in words)
    is_split = uses.keys() <= {"seen", "unseen", "train", "val", "valid", "test"}
    is_text = not heading or 2 * sum(map(is_prose, cells)) >= sum(map(bool, cells))
    return Role.TEXT if is_unshared or is_constant or is_split or is_text else Role.WORDS
