"""Reads a table of classes, whose vectors are attributes, word vectors or embedded descriptions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfzsl.class_vectors.attributes import attribute_names, find_attributes, read_attributes, split_attributes
from tfzsl.class_vectors.class_names import main_descriptions, named_classes
from tfzsl.class_vectors.class_rows import class_roles, has_unnamed_numbers
from tfzsl.class_vectors.scales import check_scale
from tfzsl.class_vectors.texts import embed_classes, encoder_of, sentence_encoder, word_encoder
from tfzsl.data.checks import check_classes, refuse_totals
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike
from tfzsl.tables.cells import is_number
from tfzsl.tables.roles import VALUES, Role, Roles, log_passed_over
from tfzsl.tables.table_file import TableOptions


def read_class_table(
    path: PathLike,
    options: TableOptions | None = None,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
    for_tower: bool = False,
) -> ClassTable:
    """Reads a text table, workbook, label map or list of names. Its `notes` say which columns became what.

    The vectors are the names' `word_vectors`, or the descriptions under `text_encoder`, or else the attributes. A table
    with no numbers or ticks has its descriptions embedded anyway. With `for_tower`, a backbone will embed all text
    later, and a row may lack attributes or a description. A table of names alone is always read so.
    """
    if word_vectors and text_encoder:
        raise InputError("--word-vectors and --text-encoder each give the class vectors. Pass only one of them.")
    roles = class_roles(path, options or TableOptions(), wants_descriptions=bool(text_encoder))
    table, classes, spelling = roles.table, (bare := named_classes(roles)), dict[str, Any]()
    described, valued = roles.of(Role.DESCRIPTION), roles.of(*VALUES, Role.WORDS)
    has_numbers = roles.of(Role.TICKS) or any(any(map(is_number, table.top(column))) for column in valued)
    if word_vectors:
        classes = classes_from_words(bare.names, word_vectors)
        roles.give(Role.IGNORED, valued + described)
    elif not for_tower and (text_encoder or (described and not has_numbers)):
        classes = embed_classes(bare.names, main_descriptions(roles), sentence_encoder(text_encoder))
        roles.give(Role.IGNORED, valued)
    elif valued:
        attributes = find_attributes(roles)
        vectors, spelling = read_attributes(table, attributes, None, may_lack_rows=for_tower)
        names = None if has_unnamed_numbers(table) else attribute_names(attributes)
        if vectors.any() or not for_tower:
            classes = ClassTable(bare.names, vectors, names, awaits_tower=for_tower)
        if described and not for_tower:
            table.notes.append(f"{table.path.name}: the attributes are used. To use descriptions, pass --text-encoder.")
    check_classes(classes, table.path)
    refuse_totals(table.path, classes.names[-1], classes.vectors)
    listed = f"{table.path.name} lists {len(classes):,} classes, from {classes.names[0]!r} to {classes.names[-1]!r}."
    notes = (roles.note() if table.header_row or valued or not any(table.header) else listed, *table.notes)
    schema = roles.schema(spelling)
    return replace(classes, identifiers=bare.identifiers, descriptions=bare.descriptions, schema=schema, notes=notes)


def named(names: Sequence[str], attribute_width: int = 0) -> ClassTable:
    """Returns classes of which nothing but the name is known yet."""
    return ClassTable(tuple(names), np.zeros((len(names), attribute_width), np.float32), awaits_tower=True)


def read_new_classes(
    path: PathLike,
    like: ClassTable,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ClassTable:
    """Reads classes whose vectors mean the same as those of `like`, by its schema.

    `word_vectors` and `text_encoder` say where those of `like` are, if they have moved. If `like` awaits a text
    tower, the table or any row may lack attributes.
    """
    encoder, width = encoder_of(like, word_vectors, text_encoder), like.vectors.shape[1]
    wants_descriptions = encoder is not None and encoder["kind"] == "sentences"
    roles = class_roles(path, TableOptions(encoding, sheet), wants_descriptions, like)
    table, bare, columns = roles.table, named_classes(roles), list[int]()
    if encoder and not has_unnamed_numbers(table):
        texts = main_descriptions(roles) if wants_descriptions else [[name] for name in bare.names]
        classes = embed_classes(bare.names, texts, encoder)
    else:
        vectors, columns = _new_attributes(roles, bare.names, like)
        classes = ClassTable(bare.names, vectors, like.attributes, like.encoder, awaits_tower=like.awaits_tower)
    if (found := classes.vectors.shape[1]) != width:
        raise InputError(
            f"{table.path}: gives {found} numbers a class, and the classifier takes {width}. Give as many."
        )
    check_classes(classes, table.path)
    if columns:
        check_scale(classes, like, table.path)
    log_passed_over(table, columns + roles.of(Role.NAME, Role.DESCRIPTION, Role.IDENTIFIER), like.schema)
    return replace(classes, descriptions=bare.descriptions, schema=like.schema)


def _new_attributes(roles: Roles, names: tuple[str, ...], like: ClassTable) -> tuple[np.ndarray, list[int]]:
    """Returns the attributes of `like`, found by name or else by position, and the columns that gave them."""
    table, width, numeric = roles.table, like.vectors.shape[1], roles.of(*VALUES)
    attributes = [] if has_unnamed_numbers(table) else split_attributes(like, table)
    headings = {name_key(heading) for heading, _ in attributes}
    columns = table.find(headings)
    if like.awaits_tower and not (width and (columns or numeric)):
        return named(names, width).vectors, []
    if not columns and headings & set(map(name_key, names)):
        raise InputError(f"{table.path}: is transposed, with the attributes in rows. Give each class a row.")
    if not attributes:
        # Without names to go by, a column that is needed to fill the vector is no identifier.
        others = roles.of(*VALUES, Role.IDENTIFIER)
        columns = others if len(others) == width and table.header_row else numeric
        attributes = [(table.key(column), "") for column in columns]
    return read_attributes(table, attributes, like.schema, like.awaits_tower)[0], columns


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
