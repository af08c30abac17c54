"""Adds classes to a trained classifier."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.data.checks import check_classes, check_limit
from tfzsl.data.classes import ClassTable, name_key
from tfzsl.errors import InputError
from tfzsl.limits import MAX_CLASSES
from tfzsl.progress import log
from tfzsl.serving.storage import Parts


def new_classes(
    source: str | os.PathLike[str] | Mapping[str, Any], like: ClassTable, word_vectors: Any, text_encoder: Any
) -> ClassTable:
    """Reads classes from a file or a mapping, with vectors made the way that `like`'s were."""
    if not isinstance(source, Mapping):
        from tfzsl.class_vectors.class_tables import read_new_classes

        return read_new_classes(Path(source), like, word_vectors=word_vectors, text_encoder=text_encoder)
    width, vectors = like.vectors.shape[1], []
    for name, value in source.items():
        if np.shape(value) != (width,):
            raise InputError(f"classes[{name!r}]: has shape {np.shape(value)}. Give a vector of {width} numbers.")
        vectors.append(value)
    table = replace(like, names=tuple(source), vectors=np.array(vectors, np.float32).reshape(-1, width))
    check_classes(table, "classes")
    return table


def extended(parts: Parts, added: ClassTable) -> Parts:
    """Appends new classes as unseen. A class that is already known only takes the given vector."""
    known = {name_key(name): index for index, name in enumerate(parts.classes.names)}
    vectors, fresh = parts.classes.vectors.copy(), []
    for row, name in enumerate(added.names):
        index = known.get(name_key(name))
        if index is None:
            fresh.append(row)
        elif not np.allclose(vectors[index], added.vectors[row], rtol=1e-4, atol=1e-5):
            log.warning("%r is already a class. Its description is replaced by the new one.", name)
            vectors[index] = added.vectors[row]
    check_limit("the extended classifier", len(vectors) + len(fresh), MAX_CLASSES, "classes")
    names = parts.classes.names + tuple(added.names[row] for row in fresh)
    classes = replace(parts.classes, names=names, vectors=np.concatenate([vectors, added.vectors[fresh]]))
    return replace(parts, classes=classes, seen=np.concatenate([parts.seen, np.zeros(len(fresh), bool)]))


def covering(parts: Parts, table: ClassTable) -> tuple[Parts, np.ndarray]:
    """Adds the classes of `table` that are missing, and returns where each of its rows is in the result."""
    if table.names == parts.classes.names:
        return parts, np.arange(len(table))
    known = {name_key(name) for name in parts.classes.names}
    missing = np.flatnonzero([name_key(name) not in known for name in table.names])
    if len(missing):
        parts = extended(parts, _in_same_columns(table.take(missing), parts.classes))
    position = {name_key(name): index for index, name in enumerate(parts.classes.names)}
    return parts, np.array([position[name_key(name)] for name in table.names])


def _in_same_columns(table: ClassTable, like: ClassTable) -> ClassTable:
    theirs, ours = ([name_key(name) for name in each.attributes or ()] for each in (table, like))
    if theirs and ours and sorted(theirs) == sorted(ours):
        return replace(table, vectors=table.vectors[:, [theirs.index(name) for name in ours]])
    if (theirs and ours) or table.vectors.shape[1] != like.vectors.shape[1]:
        raise InputError(
            f"Class {table.names[0]!r} is new to the classifier, and its vector has other columns than in training "
            f"({table.vectors.shape[1]} against {like.vectors.shape[1]}). Use class vectors of the same kind."
        )
    return table
