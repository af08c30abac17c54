"""Adds classes to a trained classifier."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.class_vectors.scales import scale_warnings
from tfzsl.data.checks import check_classes, check_limit, some
from tfzsl.data.classes import WORD_SIGN, ClassTable, name_key
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.limits import MAX_CLASSES
from tfzsl.progress import log
from tfzsl.serving.storage import Parts


def new_classes(
    source: str | os.PathLike[str] | Mapping[str, Any],
    like: ClassTable,
    word_vectors: Any,
    text_encoder: Any,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ClassTable:
    """Reads classes from a file or a mapping, with vectors made the way that `like`'s were."""
    if not isinstance(source, Mapping):
        from tfzsl.class_vectors.class_tables import read_new_classes

        return read_new_classes(
            Path(source), like, word_vectors=word_vectors, text_encoder=text_encoder, encoding=encoding, sheet=sheet
        )
    width, vectors = like.vectors.shape[1], []
    for name, value in source.items():
        if np.shape(value) != (width,):
            raise InputError(f"classes[{name!r}]: has shape {np.shape(value)}. Give a vector of {width} numbers.")
        vectors.append(value)
    table = replace(like, names=tuple(source), texts=None, vectors=np.array(vectors, np.float32).reshape(-1, width))
    check_classes(table, "classes")
    return table


def extended(parts: Parts, added: ClassTable) -> Parts:
    """Appends new classes as unseen. A class that is already known only takes the given vector."""
    vectors, fresh, redescribed = parts.classes.vectors.copy(), [], list(parts.redescribed)
    for warning in scale_warnings(added, parts.classes):
        log.warning("%s", warning)
    for row, (name, index) in enumerate(zip(added.names, _places(added, parts.classes), strict=True)):
        if index is None:
            fresh.append(row)
        elif not np.allclose(vectors[index], added.vectors[row], rtol=1e-4, atol=1e-5):
            log.warning("%r is already a class. Its description is replaced by the new one.", name)
            vectors[index] = added.vectors[row]
            redescribed.append(parts.classes.names[index])
    parts = replace(parts, classes=replace(parts.classes, vectors=vectors, texts=None), redescribed=tuple(redescribed))
    return _appended(parts, added.take(np.array(fresh, np.int64)))


def covering(parts: Parts, table: ClassTable) -> tuple[Parts, np.ndarray]:
    """Takes over a table's edits and new classes, and returns where each of its rows is in the result."""
    if table.names == parts.classes.names and np.array_equal(table.vectors, parts.classes.vectors):
        return parts, np.arange(len(table))
    places = _places(table, parts.classes)
    missing = np.flatnonzero([place is None for place in places])
    positions = np.array([place or 0 for place in places])
    positions[missing] = len(parts.classes) + np.arange(len(missing))
    # A description that the user gave the classifier itself is newer than the data's.
    known = [
        row for row, at in enumerate(places) if at is not None and parts.classes.names[at] not in parts.redescribed
    ]
    if known and _is_comparable(table, parts.classes):
        parts = extended(parts, in_same_columns(table.take(np.array(known)), parts.classes))
    elif known:
        log.warning("The data's class vectors are of another kind than in training, so the classifier keeps its own.")
    if len(missing):
        parts = _appended(parts, in_same_columns(table.take(missing), parts.classes))
    return parts, positions


def _is_comparable(table: ClassTable, like: ClassTable) -> bool:
    if table.attributes and like.attributes:
        return _headings(map(name_key, table.attributes)) == _headings(map(name_key, like.attributes))
    theirs, ours = (each.encoder and Path(each.encoder["source"]).name for each in (table, like))
    return theirs == ours and table.vectors.shape[1] == like.vectors.shape[1]


def in_same_columns(table: ClassTable, like: ClassTable) -> ClassTable:
    """Orders a table's attributes as those of `like`. A column of words may have other words in each."""
    theirs, ours = (
        {name_key(name): index for index, name in enumerate(each.attributes or ())} for each in (table, like)
    )
    if theirs and ours and _headings(theirs) == _headings(ours):
        if unknown := sorted(theirs.keys() - ours.keys()):
            log.warning("Words that no training class had are ignored: %s", some(unknown))
        padded = np.pad(table.vectors, ((0, 0), (0, 1)))
        return replace(table, vectors=padded[:, [theirs.get(name, -1) for name in ours]], attributes=like.attributes)
    if (theirs and ours) or table.vectors.shape[1] != like.vectors.shape[1]:
        raise InputError(
            f"Class {table.names[0]!r} is new to the classifier, and its vector has other columns than in training "
            f"({table.vectors.shape[1]} against {like.vectors.shape[1]}). Use class vectors of the same kind."
        )
    return table


def _headings(attributes: Iterable[str]) -> set[tuple[str, str]]:
    return {name.partition(WORD_SIGN)[:2] for name in attributes}


def _places(table: ClassTable, known: ClassTable) -> list[int | None]:
    """Matches names as training does, so that "Bird 10" is "011.Bird_10"."""
    return ClassIndex(known.names, "the classifier").match(table.names)


def _appended(parts: Parts, added: ClassTable) -> Parts:
    known = parts.classes
    check_limit("the extended classifier", len(known) + len(added), MAX_CLASSES, "classes")
    classes = replace(
        known, names=known.names + added.names, vectors=np.concatenate([known.vectors, added.vectors]), texts=None
    )
    return replace(parts, classes=classes, seen=np.concatenate([parts.seen, np.zeros(len(added), bool)]))
