"""Adds example samples of known or new classes to a trained classifier."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.backbones.features import cached_features
from tfzsl.class_vectors.class_tables import named
from tfzsl.data.checks import check_classes
from tfzsl.data.classes import ClassTable
from tfzsl.data.fingerprint import content_digest, row_digests
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.formats.images import read_image
from tfzsl.formats.prediction_inputs import find_examples
from tfzsl.serving.editing.extension import appended
from tfzsl.serving.inputs import as_samples
from tfzsl.serving.scorer import require_backbone
from tfzsl.serving.statistics import Examples, lacking
from tfzsl.serving.storage import Parts


def with_examples(parts: Parts, source: Any, encoding: str | None) -> Parts:
    """`source` is a folder of class folders, or a mapping from each class's name to what `predict` takes."""
    if parts.statistics is None:
        raise lacking("--examples")
    if isinstance(source, str | os.PathLike):
        columns = None if parts.network.backbone else (parts.feature_names, parts.network.sample_preparation.width)
        source = find_examples(Path(source), columns, encoding)
    if not isinstance(source, Mapping) or not source or not all(isinstance(n, str) and n.strip() for n in source):
        raise InputError("examples: cannot be used. Give a folder of class folders, or a dict from names to samples.")
    given = [unicodedata.normalize("NFC", name) for name in source]
    samples = [_samples(inputs, name, parts) for name, inputs in source.items()]
    places = ClassIndex(parts.classes.names, "the classifier").match(given)
    names = [name if place is None else parts.classes.names[place] for name, place in zip(given, places, strict=True)]
    new = [name for name, place in zip(given, places, strict=True) if place is None]
    undescribed = [*new, *(parts.examples.names[~parts.examples.is_described] if parts.examples else ())]
    owners = np.repeat(names, [len(each) for each in samples])
    features, digests = _features_and_digests(samples, parts)
    examples = Examples(owners, np.array(features), digests, ~np.isin(owners, undescribed))
    if parts.examples is not None:
        examples = Examples(
            *map(np.concatenate, zip(vars(parts.examples).values(), vars(examples).values(), strict=True))
        )
    if new:
        parts = replace(appended(parts, _placeholders(new, parts.classes)), redescribed=(*parts.redescribed, *new))
    # A sample that is given again counts once.
    first = {key: row for row, key in reversed(list(enumerate(zip(examples.names, examples.digests, strict=True))))}
    return replace(parts, examples=examples.take(np.sort(list(first.values()))))


def _placeholders(names: list[str], like: ClassTable) -> ClassTable:
    """Any vector will do, since it gets no weight. With a text tower, zeros say that every source is missing."""
    check_classes(named(names), "examples")
    vectors = np.repeat(like.vectors[:1] * (not like.text_width), len(names), axis=0)
    return replace(like, names=tuple(names), vectors=vectors, texts=None, descriptions=None)


def _samples(inputs: Any, name: str, parts: Parts) -> Any:
    try:
        return as_samples(inputs, parts)
    except InputError as error:
        raise InputError(str(error).replace("inputs", f"examples[{name!r}]", 1)) from error


def _features_and_digests(samples: list[Any], parts: Parts) -> tuple[np.ndarray, np.ndarray]:
    if all(isinstance(each, Rows) for each in samples):
        rows = np.concatenate([each.read(slice(None)) for each in samples])
        return rows, np.frombuffer(row_digests(Rows(rows)), "<u8")
    if any(isinstance(each, Rows) for each in samples):
        raise InputError("examples: mixes images and feature rows. Give one kind at a time.")
    images, backbone = [image for each in samples for image in each], require_backbone(parts.network.backbone)
    try:
        digests = b"".join(content_digest(image)[:8] for image in images)
    except OSError as error:
        read_image(error.filename)  # Words the failure as for any image.
        raise
    return cached_features(images, backbone), np.frombuffer(digests, "<u8")
