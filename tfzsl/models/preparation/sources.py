"""The layers for class vectors that hold attributes, an embedded name and embedded descriptions."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from tfzsl.models.base import Tensor, unit_length
from tfzsl.models.preparation.layer import Preparation

SOURCES = ("attributes", "name", "description")


def source_columns(width: int, text_width: int) -> dict[str, slice]:
    edges = (0, width - 2 * text_width, width - text_width, width)
    return {source: slice(*edges[index : index + 2]) for index, source in enumerate(SOURCES)}


@keras.saving.register_keras_serializable(package="tfzsl")
class SourceMix(keras.layers.Layer):
    """Prepares some sources, each by itself, and joins them. A source of zeros is estimated from the name.

    Args:
        text_width: The width of the text tower's vectors.
        parts: The preparation of each source that is used.
    """

    def __init__(self, text_width: int, parts: Sequence[tuple[str, Preparation]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text_width, self.sources = text_width, [source for source, _ in parts]
        self.parts = [part for _, part in parts]
        self.scales = self.add_weight((len(parts),), "ones", trainable=False, name="scales")
        self.name_mean = self.add_weight((text_width,), "zeros", trainable=False, name="name_mean")
        self.fillers = [
            self.add_weight((text_width, part.output_width), "zeros", trainable=False) for part in self.parts
        ]
        self.built = True

    def call(self, vectors: Tensor) -> Tensor:
        columns = source_columns(vectors.shape[1], self.text_width)
        name, blocks = vectors[:, columns["name"]] - self.name_mean, []
        for index, (source, part, filler) in enumerate(zip(self.sources, self.parts, self.fillers, strict=True)):
            given = vectors[:, columns[source]]
            block = ops.where(_is_given(given), part(given), ops.matmul(name, filler))
            blocks.append(block * self.scales[index])
        return ops.concatenate(blocks, axis=1)

    def get_config(self) -> dict[str, Any]:
        parts = zip(self.sources, map(keras.saving.serialize_keras_object, self.parts), strict=True)
        return {"text_width": self.text_width, "parts": [list(pair) for pair in parts]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = [(source, keras.saving.deserialize_keras_object(part)) for source, part in config["parts"]]
        return cls(config["text_width"], parts)


@keras.saving.register_keras_serializable(package="tfzsl")
class TextScore(keras.layers.Layer):
    """The two embeddings of a backbone's own score: weighted cosines of an image with a name and its descriptions."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.name_and_description = self.add_weight((2,), "zeros", trainable=False, name="name_and_description")
        self.built = True

    def embed_features(self, features: Tensor) -> Tensor:
        return unit_length(ops.cast(features, "float32"))

    def embed_vectors(self, vectors: Tensor) -> Tensor:
        name, description = vectors[:, -2 * self.width : -self.width], vectors[:, -self.width :]
        # The name takes the place of a missing description, so that every class's cosines count the same.
        description = ops.where(_is_given(description), description, name)
        return self.name_and_description[0] * name + self.name_and_description[1] * description

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width}


def _is_given(block: Tensor) -> Tensor:
    return ops.any(ops.not_equal(block, 0), axis=1, keepdims=True)
