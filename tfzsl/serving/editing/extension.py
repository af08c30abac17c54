"""Adds described classes to a trained classifier, and removes classes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.backbones.text_tower import with_text
from tfzsl.class_vectors.scales import scale_warnings
from tfzsl.data.checks import check_limit, some
from tfzsl.data.classes import WORD_SIGN, ClassTable, name_key
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.limits import MAX_CLASSES
from tfzsl.models.preparation.sources import source_columns
from tfzsl.progress import log
from tfzsl.serving.storage import Parts


def extended(parts: Parts, added: ClassTable) -> Parts:
    """Appends new classes as unseen. A class that is already known only takes the given description."""
    known, examples = parts.classes, parts.examples
    vectors, fresh, redescribed = known.vectors.copy(), [], list(parts.redescribed)
    descriptions = _descriptions(known)
    for warning in scale_warnings(_with_attributes(added), _with_attributes(known)) if known.attribute_width else ():
        log.warning("%s", warning)
    for row, (name, index) in enumerate(zip(added.names, _places(added, known), strict=True)):
        if index is None:
            fresh.append(row)
            continue
        vector = added.vectors[row]
        if examples and not examples.is_described[examples.names == known.names[index]].all():
            examples = replace(examples, is_described=examples.is_described | (examples.names == known.names[index]))
        else:
            vector = _keeping_sources(vectors[index], vector, known.text_width)
            if np.allclose(vectors[index], vector, rtol=1e-4, atol=1e-5):
                continue
            log.warning("%r is already a class. Its description is replaced by the new one.", name)
        vectors[index] = vector
        descriptions[index] = _descriptions(added)[row] or descriptions[index]
        redescribed.append(known.names[index])
    classes = replace(known, vectors=vectors, texts=None, descriptions=tuple(descriptions))
    parts = replace(parts, classes=classes, redescribed=tuple(redescribed), examples=examples)
    return appended(parts, added.take(np.array(fresh, np.int64)))


def limited(parts: Parts, names: Any, keep: bool) -> Parts:
    """Keeps only the named classes, or else removes them."""
    flag, names = "--only" if keep else "--remove", [names] if isinstance(names, str) else names
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{flag}: a {type(names).__name__} cannot be used. Give a list of class names.")
    is_named = np.isin(
        np.arange(len(parts.classes)), ClassIndex(parts.classes.names, "the classifier").rows(names, flag)
    )
    if not len(kept := np.flatnonzero(is_named == keep)):
        raise InputError(f"{flag}: leaves no class. Keep at least one.")
    classes, examples = parts.classes.take(kept), parts.examples
    if examples is not None:
        examples = examples.take(np.isin(examples.names, classes.names))
    examples = examples if examples and len(examples.names) else None
    return replace(parts, classes=classes, seen=parts.seen[kept], examples=examples)


def _keeping_sources(known: np.ndarray, given: np.ndarray, text_width: int) -> np.ndarray:
    """A row that lacks a source leaves it as it was, and another spelling of the name changes nothing."""
    vector = given.copy()
    for source, columns in source_columns(len(known), text_width).items() if text_width else ():
        if source == "name" or not given[columns].any():
            vector[columns] = known[columns]
    return vector


def _with_attributes(table: ClassTable) -> ClassTable:
    if not table.text_width:
        return table
    return table.without_text().take(np.flatnonzero(table.vectors[:, : table.attribute_width].any(axis=1)))


def _descriptions(table: ClassTable) -> list[tuple[str, ...]]:
    return list(table.descriptions or [()] * len(table))


def covering(parts: Parts, table: ClassTable) -> tuple[Parts, np.ndarray]:
    """Takes over a table's edits and new classes, and returns where each of its rows is in the result."""
    if table.names == parts.classes.names and np.array_equal(table.vectors, parts.classes.vectors):
        return parts, np.arange(len(table))
    if parts.classes.text_width:
        table = _for_same_tower(table, parts.classes)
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
        parts = appended(parts, in_same_columns(table.take(missing), parts.classes))
    return parts, positions


def _for_same_tower(table: ClassTable, like: ClassTable) -> ClassTable:
    bare, known = table.without_text(), like.without_text()
    if bare.vectors.size and known.vectors.size:
        bare = in_same_columns(bare, known)
    else:
        bare = replace(
            bare, vectors=np.zeros((len(bare), like.attribute_width), np.float32), attributes=like.attributes
        )
    return with_text(bare, like.encoder or {}, like)


def _is_comparable(table: ClassTable, like: ClassTable) -> bool:
    if like.text_width:
        return True
    if table.attributes and like.attributes:
        return _headings(map(name_key, table.attributes)) == _headings(map(name_key, like.attributes))
    theirs, ours = (each.encoder and Path(each.encoder["source"]).name for each in (table, like))
    return theirs == ours and table.vectors.shape[1] == like.vectors.shape[1]


def in_same_columns(table: ClassTable, like: ClassTable) -> ClassTable:
    """Orders a table's attributes as those of `like`. A column of words may have other words in each."""
    if table.text_width and like.text_width:
        return table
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


def appended(parts: Parts, added: ClassTable) -> Parts:
    known = parts.classes
    check_limit("the extended classifier", len(known) + len(added), MAX_CLASSES, "classes")
    classes = replace(
        known,
        names=known.names + added.names,
        vectors=np.concatenate([known.vectors, added.vectors]),
        texts=None,
        descriptions=(*_descriptions(known), *_descriptions(added)),
    )
    return replace(parts, classes=classes, seen=np.concatenate([parts.seen, np.zeros(len(added), bool)]))
