"""Reads a table of classes, whose vectors are attributes, word vectors or embedded descriptions."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfzsl import limits
from tfzsl.class_vectors.sentences import embed_sentences, encoder_source
from tfzsl.data.checks import check_classes, check_limit, some
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError
from tfzsl.formats.cells import possible_marks
from tfzsl.formats.reading import PathLike, existing
from tfzsl.formats.tables import Table
from tfzsl.formats.word_vectors import embed_names
from tfzsl.progress import log

_NAME_HEADINGS = frozenset({"name", "names", "class", "classes", "class name", "label", "category", "species"})
_TOTAL_NAMES = frozenset({"total", "totals", "grand total", "sum"})


def read_class_table(
    path: PathLike, *, word_vectors: PathLike | None = None, text_encoder: PathLike | None = None
) -> ClassTable:
    """Reads a CSV, TSV or xlsx table whose first column names the classes.

    Args:
        path: The table.
        word_vectors: A word2vec or GloVe file in which to look the names up. Other columns are then ignored.
        text_encoder: The model or folder that embeds the `description` column. Attribute columns are then ignored.
            Without it, descriptions are used only in a table that has no attributes.
    """
    if word_vectors and text_encoder:
        raise InputError("--word-vectors and --text-encoder each give the class vectors. Pass only one of them.")
    table, names, columns = _open(path)
    description = table.find("description")
    attributes = [column for column in columns if column != description]
    has_numbers = any(possible_marks(cells[column]) for _, cells in table.rows() for column in attributes)
    if word_vectors:
        classes = classes_from_words(names, word_vectors)
    elif text_encoder or (description is not None and not has_numbers):
        classes = _from_descriptions(table, names, text_encoder)
    elif attributes:
        remedy = ", or remove the column" if description is None else ", or use the descriptions with --text-encoder"
        classes = ClassTable(names, table.numbers(attributes, remedy), table.headings(attributes))
    else:
        raise InputError(
            f"{table.path}: has only names. Add attribute columns or a 'description' column, or pass --word-vectors."
        )
    check_classes(classes, table.path)
    if name_key(names[-1]) in _TOTAL_NAMES and np.allclose(classes.vectors[-1], classes.vectors[:-1].sum(0), 1e-3):
        raise InputError(f"{table.path}: its last row, {names[-1]!r}, adds up the others. Remove that row.")
    return classes


def read_new_classes(
    path: PathLike, like: ClassTable, *, word_vectors: PathLike | None = None, text_encoder: PathLike | None = None
) -> ClassTable:
    """Reads classes whose vectors mean the same as those of `like`.

    Args:
        path: The table. Its attribute columns may be in any order.
        like: The classes that a classifier was trained with.
        word_vectors: Where the word vectors of `like` are now, if they have moved.
        text_encoder: Where the encoder of `like` is now, if it has moved.
    """
    encoder, width = like.encoder or {}, like.vectors.shape[1]
    _check_flags(like, word_vectors, text_encoder)
    table, names, columns = _open(path)
    if encoder.get("kind") == "words":
        classes = classes_from_words(names, word_vectors or _remembered(encoder["source"], "--word-vectors"))
    elif encoder:
        classes = _from_descriptions(table, names, text_encoder or _remembered(encoder["source"], "--text-encoder"))
    else:
        description = table.find("description")
        columns = [column for column in columns if column != description]
        chosen = table.require(like.attributes) if like.attributes else columns
        if unknown := [repr(table.header[column]) for column in sorted(set(columns) - set(chosen))]:
            log.warning("%s: columns that the classifier does not know are ignored: %s", table.path, some(unknown))
        classes = ClassTable(names, table.numbers(chosen), like.attributes)
    if classes.vectors.shape[1] != width:
        raise InputError(
            f"{table.path}: gives {classes.vectors.shape[1]} numbers a class, and the classifier takes {width}. "
            "Describe the classes in the same way as in training."
        )
    check_classes(classes, table.path)
    return classes


def classes_from_texts(
    texts: Mapping[str, str | Sequence[str]],
    like: ClassTable,
    *,
    word_vectors: PathLike | None = None,
    text_encoder: PathLike | None = None,
) -> ClassTable:
    """Embeds each class's text as those of `like` were embedded. Several texts of a class are averaged."""
    _check_flags(like, word_vectors, text_encoder)
    if not like.encoder:
        raise InputError("classes: the classifier's class vectors were not made from text. Give each class a vector.")
    groups = [[text] if isinstance(text, str) else list(text) for text in texts.values()]
    for name, group in zip(texts, groups, strict=True):
        if not group or not all(isinstance(text, str) and text.strip() for text in group):
            raise InputError(f"classes[{name!r}]: is empty, or is not text. Give a text or a list of texts.")
    if not groups:
        raise InputError("classes: is empty. Give at least one class.")
    flat = [text for group in groups for text in group]
    if like.encoder["kind"] == "words":
        vectors = embed_names(flat, existing(word_vectors or _remembered(like.encoder["source"], "--word-vectors")))
    else:
        source = encoder_source(text_encoder) if text_encoder else _remembered(like.encoder["source"], "--text-encoder")
        vectors = embed_sentences(flat, source)
    means = [part.mean(axis=0) for part in np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])]
    classes = ClassTable(tuple(texts), np.stack(means), encoder=like.encoder)
    check_classes(classes, "classes")
    return classes


def _check_flags(like: ClassTable, word_vectors: PathLike | None, text_encoder: PathLike | None) -> None:
    for flag, value, kind in (("--word-vectors", word_vectors, "words"), ("--text-encoder", text_encoder, "sentences")):
        if value and (like.encoder or {}).get("kind") != kind:
            raise InputError(f"{flag}: the classifier's class vectors were not made that way. Leave it out.")


def classes_from_words(names: Sequence[str], word_vectors: PathLike) -> ClassTable:
    path = existing(word_vectors)
    return ClassTable(tuple(names), embed_names(names, path), encoder={"kind": "words", "source": str(path)})


def _from_descriptions(table: Table, names: tuple[str, ...], text_encoder: PathLike | None) -> ClassTable:
    descriptions = list(table.texts(*table.require(["description"])).values())
    source = encoder_source(text_encoder)
    return ClassTable(names, embed_sentences(descriptions, source), encoder={"kind": "sentences", "source": source})


def _remembered(source: str, flag: str) -> str:
    try:
        return encoder_source(source)
    except InputError:
        raise InputError(f"{source}: made the class vectors, and is gone. Give its new place with {flag}.") from None


def _open(path: PathLike) -> tuple[Table, tuple[str, ...], list[int]]:
    """Returns the table, its class names and the other columns."""
    table = Table(existing(path))
    columns = table.columns
    if len(columns) > 1 and name_key(table.header[columns[1]]) in _NAME_HEADINGS:
        columns = table.without_row_numbers(columns)
    name_column = columns[0]
    if name_key(table.header[name_column]) not in _NAME_HEADINGS:
        name_column = table.find("name") or name_column
    others = [column for column in columns if column != name_column]
    heading = name_key(table.header[name_column])
    # Taking a class for the header would lose it without a word.
    if heading and heading not in _NAME_HEADINGS and all(possible_marks(table.header[column]) for column in others):
        raise InputError(
            f"{table.path}, row {table.header_row}: {table.header[name_column]!r} looks like a class, not a heading. "
            "Start the table with a header row whose first cell is 'name'."
        )
    names = table.texts(name_column)
    check_limit(table.path, len(names), limits.MAX_CLASSES, "classes")
    first_with_key: dict[str, int] = {}
    for row, name in names.items():
        if (first := first_with_key.setdefault(name_key(name), row)) != row:
            raise InputError(f"{table.place(row, name_column)}: {name!r} is in row {first} too. Rename or remove one.")
    return table, tuple(names.values()), others
