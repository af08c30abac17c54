"""A class's sources side by side in one vector, as a SavedModel's `class_vectors` input takes them."""

import numpy as np
from keras import ops

from tfzsl.data.classes import ClassTable, Source, Sources
from tfzsl.models.base import Tensor


def packed(classes: ClassTable) -> np.ndarray:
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
