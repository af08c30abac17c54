"""Reads a table of classes, whose vectors are attributes, word vectors or embedded descriptions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from tfzsl.class_vectors.attributes import Columns, has_numbers, read_attributes, read_known_attributes, sort_columns
from tfzsl.class_vectors.class_json import read_class_json
from tfzsl.class_vectors.class_rows import TRANSPOSED, ClassRows, find_class_rows
from tfzsl.class_vectors.texts import embed_classes, encoder_of, sentence_encoder, word_encoder
from tfzsl.data.checks import check_classes, some
from tfzsl.data.classes import WORD_SIGN, ClassTable, name_key
from tfzsl.data.names import NAME_HEADINGS
from tfzsl.errors import InputError
from tfzsl.formats.column_kinds import counting_notes
from tfzsl.formats.reading import PathLike, existing, mentioning_encoding
from tfzsl.formats.table_options import TableOptions
from tfzsl.formats.tables import Table, open_table
from tfzsl.progress import log

_TOTAL_NAMES = frozenset({"total", "totals", "grand total", "sum"})
_ATTRIBUTE_HEADINGS = frozenset({"attribute", "feature", "trait", "property", "properties", "predicate"})
_ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".pt", ".pth", ".pkl", ".h5")


def read_class_table(
    path: PathLike,
    options: TableOptions | None = None,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    for_tower: bool = False,
) -> ClassTable:
    """Reads a text table, workbook, JSON file or list of names. Its `notes` say which columns became what.

    Args:
        path: The file.
        word_vectors: A word2vec or GloVe file in which to look the names up. Other columns are then left out.
        text_encoder: The model or folder that embeds the `description` column. Attribute columns are then left out.
            Without it, descriptions are used only in a table that has no numbers or ticks.
        encoding: That of a text file which is not Unicode.
        sheet: The sheet to read, of a workbook.
        for_tower: Whether a backbone's text tower will embed the names and descriptions. A row may then lack
            attributes or a description. A table of names alone is always read so.
    """
    encoding, sheet = (options.encoding, options.sheet) if options else (encoding, sheet)
    if word_vectors and text_encoder:
        raise InputError("--word-vectors and --text-encoder each give the class vectors. Pass only one of them.")
    rows, has_attribute_names = _open(path, encoding, sheet, names_only=bool(word_vectors) or for_tower)
    rows = _with_descriptions_apart(rows) if for_tower else rows
    table, columns = rows.table, sort_columns(rows)
    with _with_likely_causes(table):
        if for_tower:
            table.blank_rows_are_zeros = True
            classes = read_attributes(rows, columns) if columns.numbers or columns.words else named(rows.names)
            classes = (classes if classes.vectors.any() else named(rows.names)).without_text()
        elif word_vectors:
            classes = classes_from_words(rows.names, word_vectors)
        elif text_encoder or (rows.description is not None and not has_numbers(rows, columns)):
            classes = embed_classes(rows.names, rows.descriptions(), sentence_encoder(text_encoder))
        elif columns.numbers or columns.words:
            classes = read_attributes(rows, columns)
        else:
            classes = named(rows.names)
        check_classes(classes, table.path)
    _refuse_totals(table, classes)
    classes = classes if has_attribute_names else replace(classes, attributes=None)
    counting = counting_notes(table.path.name, classes.attributes or (), classes.vectors, "an attribute")
    notes = (*table.notes, *_column_notes(rows, columns, classes), *counting)
    if _seems_transposed(table) and rows.name_column == table.columns[0]:
        notes += (f"{table.path.name}: the names are column {table.heading(rows.name_column)}. {TRANSPOSED}",)
    return replace(classes, identifiers=_identifiers(rows), notes=notes, descriptions=rows.given_descriptions())


def named(names: Sequence[str], attribute_width: int = 0) -> ClassTable:
    """Returns classes of which nothing but the name is known yet."""
    return ClassTable(tuple(names), np.zeros((len(names), attribute_width), np.float32), awaits_tower=True)


def read_new_sources(path: PathLike, like: ClassTable, encoding: str | None, sheet: str | None) -> ClassTable:
    """Reads classes for the text tower of `like`. The table, or any row, may lack attributes or descriptions."""
    rows, has_attribute_names = _open(path, encoding, sheet, names_only=True, attributes=like.attributes or ())
    rows, width = _with_descriptions_apart(rows), like.attribute_width
    table, columns, classes = rows.table, sort_columns(rows), named(rows.names, width)
    table.blank_rows_are_zeros = True
    with _with_likely_causes(table):
        if not has_attribute_names:
            classes = replace(classes, vectors=table.numbers(rows.others))
        elif width and (columns.numbers or _has_any_attribute(table, like)):
            classes = read_known_attributes(rows, like.without_text()).without_text()
        elif rows.others:
            ignored = some([table.heading(column) for column in rows.others])
            table.notes.append(f"{table.path}: columns that the classifier does not know are ignored: {ignored}")
    _check_new(classes, table, width)
    return replace(classes, descriptions=rows.given_descriptions())


def _has_any_attribute(table: Table, like: ClassTable) -> bool:
    headings = {name_key(part) for name in like.attributes or () for part in (name, name.partition(WORD_SIGN)[0])}
    return not headings.isdisjoint(map(name_key, table.header))


def _with_descriptions_apart(rows: ClassRows) -> ClassRows:
    """Keeps further columns of descriptions from being taken for attributes."""
    others = [column for column in rows.others if column not in rows.description_columns()]
    return replace(rows, others=others, texts=[list(group) for group in rows.given_descriptions() or ()])


def read_new_classes(
    path: PathLike,
    like: ClassTable,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ClassTable:
    """Reads classes whose vectors mean the same as those of `like`.

    Args:
        path: The table. Its attribute columns may be in any order.
        like: The classes that a classifier was trained with.
        word_vectors: Where the word vectors of `like` are now, if they have moved.
        text_encoder: Where the encoder of `like` is now, if it has moved.
        encoding: That of a text file which is not Unicode.
        sheet: The sheet to read, of a workbook.
    """
    encoder, width = encoder_of(like, word_vectors, text_encoder), like.vectors.shape[1]
    is_by_name = encoder is not None and encoder["kind"] == "words"
    rows, has_attribute_names = _open(path, encoding, sheet, names_only=is_by_name, attributes=like.attributes or ())
    table = rows.table
    with _with_likely_causes(table):
        if not has_attribute_names:
            classes = replace(like, names=rows.names, vectors=table.numbers(rows.others))
        elif encoder:
            texts = [[name] for name in rows.names] if is_by_name else rows.descriptions()
            classes = embed_classes(rows.names, texts, encoder)
        else:
            classes = read_known_attributes(rows, like)
    _check_new(classes, table, width)
    return classes


def _check_new(classes: ClassTable, table: Table, width: int) -> None:
    if classes.vectors.shape[1] != width:
        raise InputError(
            f"{table.path}: gives {classes.vectors.shape[1]} numbers a class, and the classifier takes {width}. "
            "Describe the classes in the same way as in training."
        )
    check_classes(classes, table.path)
    for note in table.notes:
        log.warning("%s", note)


def classes_from_texts(
    texts: Mapping[str, str | Sequence[str]],
    like: ClassTable,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
) -> ClassTable:
    """Embeds each class's text as those of `like` were embedded. Several texts of a class are averaged."""
    if not (encoder := encoder_of(like, word_vectors, text_encoder)):
        raise InputError("classes: the classifier's class vectors were not made from text. Give each class a vector.")
    groups = [[text] if isinstance(text, str) else list(text) for text in texts.values()]
    for name, group in zip(texts, groups, strict=True):
        if not group or not all(isinstance(text, str) and text.strip() for text in group):
            raise InputError(f"classes[{name!r}]: is empty, or is not text. Give a text or a list of texts.")
    if not groups:
        raise InputError("classes: is empty. Give at least one class.")
    classes = embed_classes(tuple(texts), groups, encoder)
    check_classes(classes, "classes")
    return classes


def classes_from_words(names: Sequence[str], word_vectors: PathLike) -> ClassTable:
    return embed_classes(names, [[name] for name in names], word_encoder(word_vectors))


def _open(
    path: PathLike, encoding: str | None, sheet: str | None, names_only: bool, attributes: Sequence[str] = ()
) -> tuple[ClassRows, bool]:
    """Returns the classes, and whether their attributes have names."""
    file = existing(path)
    if file.suffix.lower() in _ARRAY_SUFFIXES:
        raise InputError(
            f"{file}: an array does not say which class each row is. Give the rows their names: save a CSV with a "
            "'name' column before the numbers, or JSON that maps each name to its vector, or call tfzsl.from_arrays."
        )
    if file.suffix.lower() == ".json" and sheet is None:
        return read_class_json(file, encoding, names_only)
    table = open_table(file, encoding, sheet, NAME_HEADINGS | {"description"})
    with _with_likely_causes(table):
        return find_class_rows(table, attributes), True


@contextmanager
def _with_likely_causes(table: Table) -> Iterator[None]:
    try:
        with mentioning_encoding(table.notes):
            yield
    except InputError as error:
        if _seems_transposed(table) and "transposed" not in str(error):
            raise InputError(f"{error} {TRANSPOSED}") from error
        raise


def _seems_transposed(table: Table) -> bool:
    corner = name_key(table.header[table.columns[0]])
    return bool({corner, corner.removesuffix("s")} & _ATTRIBUTE_HEADINGS)


def _refuse_totals(table: Table, classes: ClassTable) -> None:
    if name_key(classes.names[-1]) not in _TOTAL_NAMES or not classes.vectors.size:
        return
    *above, last = classes.vectors
    # Columns of words and ticks are not added up.
    if np.allclose(last, np.sum(above, axis=0) * (last != 0), 1e-3):
        raise InputError(f"{table.path}: its last row, {classes.names[-1]!r}, adds up the others. Remove that row.")


def _identifiers(rows: ClassRows) -> dict[str, str]:
    """Returns the name for each identifier that stands for one class alone."""
    names: dict[str, set[str]] = {}
    for column in filter(rows.is_identifier, rows.others):
        for cell, name in zip(rows.cells[column], rows.names, strict=True):
            names.setdefault(name_key(cell).rstrip(".)").removesuffix(".0"), set()).add(name)
    return {key: found.pop() for key, found in names.items() if key and len(found) == 1}


def _column_notes(rows: ClassRows, columns: Columns, classes: ClassTable) -> list[str]:
    """Says which columns became what, unless the table is only names and what they plainly need."""
    table, kind = rows.table, (classes.encoder or {}).get("kind")
    left_out, became = dict(columns.left_out), []
    if kind:
        flag = (
            "--word-vectors"
            if kind == "words"
            else "--text-encoder"
            if has_numbers(rows, columns)
            else "the descriptions"
        )
        left_out |= dict.fromkeys([*columns.numbers, *columns.words], f"attributes, unused with {flag}")
    else:
        if numbers := [table.heading(column) for column in columns.numbers if column not in columns.ticks]:
            became.append(f"Attributes: {some(numbers, shown=10)}.")
        if ticks := [table.heading(column) for column in columns.ticks]:
            became.append(f"Ticks, read as 1 and 0: {some(ticks, shown=10)}.")
        if words := [f"{table.heading(column)} ({some(found)})" for column, found in columns.words.items()]:
            became.append(f"One attribute for each word: {some(words, shown=10)}.")
    if rows.description is not None and (kind == "sentences" or classes.awaits_tower):
        became.append(f"Descriptions: {table.heading(rows.description)}.")
    elif rows.description is not None:
        how = "unused with --word-vectors" if kind else "which --text-encoder NAME uses in place of the attributes"
        left_out[rows.description] = f"descriptions, {how}"
    is_plain = rows.name_column == table.columns[0] or name_key(table.header[rows.name_column]) in NAME_HEADINGS
    if is_plain and not left_out and (kind or not (columns.ticks or columns.words)):
        return []
    sentences = [f"{table.path.name}: the names are column {table.heading(rows.name_column)}.", *became]
    return [" ".join(sentences) + _left_out(table, left_out, " Left out: ") + "." * bool(left_out)]


def _left_out(table: Table, reasons: dict[int, str], opening: str) -> str:
    by_reason: dict[str, list[str]] = {}
    for column, reason in sorted(reasons.items()):
        by_reason.setdefault(reason, []).append(table.heading(column))
    listed = "; ".join(f"{some(headings, shown=10)} ({reason})" for reason, headings in by_reason.items())
    return opening + listed if listed else ""
