"""Reads classes to add, with vectors made the way that the classifier's own were."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from keras import ops

from tfzsl.backbones.text_tower import with_text
from tfzsl.class_vectors.class_tables import classes_from_texts, named, read_new_classes
from tfzsl.class_vectors.scales import check_scale
from tfzsl.data.checks import check_classes
from tfzsl.data.classes import ClassTable, Source, Sources
from tfzsl.errors import InputError
from tfzsl.formats.presets import HUB
from tfzsl.formats.reading import PathLike, existing
from tfzsl.models.base import Tensor


def new_classes(
    source: Any,
    like: ClassTable,
    word_vectors: PathLike | None,
    text_encoder: PathLike | None,
    encoding: str | None,
    sheet: str | None,
) -> ClassTable:
    """`source` is a table's path, a list of names, or a mapping from each name to its text or vector."""
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, list | tuple) and all(isinstance(name, str) for name in source):
        if not like.tower and (like.encoder or {}).get("kind") != "words":
            raise InputError("classes: this classifier cannot go by a name alone. Give each name a text or a vector.")
        source = {name: None if like.tower else name for name in source}
    if not is_path and not isinstance(source, Mapping):
        raise InputError(f"classes: a {type(source).__name__} cannot be used. Give a table's path, or a dict.")
    if not is_path and not (source and all(isinstance(name, str) and name.strip() for name in source)):
        raise InputError("classes: is empty, or a name is not text. Give at least one class, by its name.")
    places = {"word_vectors": word_vectors, "text_encoder": text_encoder}
    if like.tower:
        if word_vectors:
            raise InputError("--word-vectors: the classifier's class vectors were not made that way. Leave it out.")
        tower = dict(like.tower)
        if text_encoder:
            tower["source"] = str(text_encoder if str(text_encoder).startswith(HUB) else existing(text_encoder))
        if is_path:
            return with_text(read_new_classes(source, like.without_text(), encoding=encoding, sheet=sheet), tower, like)
        if not all(not _is_text(value) and np.shape(value) == (packed_width(like),) for value in source.values()):
            return with_text(_for_tower(source, like), tower, like)
    elif is_path:
        return read_new_classes(source, like, **places, encoding=encoding, sheet=sheet)
    elif any(map(_is_text, source.values())):
        return classes_from_texts(source, like, **places)
    vectors = np.stack([_vector(name, value, packed_width(like)) for name, value in source.items()])
    table = replace(like, names=tuple(source), vectors=vectors, texts=None, descriptions=None)
    check_classes(table, "classes")
    table = table.with_sources(unpacked(vectors, like))
    check_scale(table, like, "classes")
    return table


def packed(classes: ClassTable) -> np.ndarray:
    """Returns each class's sources side by side, as a SavedModel's `class_vectors` input takes them."""
    return np.concatenate([source.vectors for source in classes.sources.values()], axis=1, dtype=np.float32)


def packed_width(classes: ClassTable) -> int:
    return sum(source.vectors.shape[1] for source in classes.sources.values())


def unpacked(vectors: Tensor, like: ClassTable) -> Sources:
    """Zeros stand for a source that a class lacks."""
    sources, start = {}, 0
    for name, source in like.sources.items():
        part = vectors[:, start : (start := start + source.vectors.shape[1])]
        is_array = isinstance(part, np.ndarray)
        sources[name] = Source.of(part) if is_array else Source(part, ops.any(ops.not_equal(part, 0), axis=1))
    return sources


def _for_tower(source: Mapping[str, Any], like: ClassTable) -> ClassTable:
    table, descriptions = named(list(source), like.vectors.shape[1]), []
    for row, (name, value) in enumerate(source.items()):
        texts = [value] if isinstance(value, str) else value if _is_text(value) else []
        descriptions.append(tuple(str(text) for text in texts if str(text).strip()))
        if value is not None and not _is_text(value):
            table.vectors[row] = _vector(name, value, like.vectors.shape[1])
    check_classes(table, "classes")
    check_scale(table, like, "classes")
    return replace(table, descriptions=tuple(descriptions))


def _vector(name: str, value: Any, width: int) -> np.ndarray:
    if np.shape(value) != (width,):
        raise InputError(f"classes[{name!r}]: has shape {np.shape(value)}. Give a vector of {width} numbers.")
    return np.array(value, np.float32)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Sequence) and any(isinstance(item, str) for item in value))
