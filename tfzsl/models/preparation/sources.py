"""Makes one class vector of a class's attributes, embedded name and embedded descriptions."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from tfzsl.data.classes import Sources
from tfzsl.models.base import Tensor
from tfzsl.models.preparation.layer import Preparation


@keras.saving.register_keras_serializable(package="tfzsl")
class SourceMix(keras.layers.Layer):
    """Prepares some sources, each by itself, and joins them. A source that a class lacks is estimated from its name.

    Args:
        text_width: The width of an embedded name.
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

    def call(self, sources: Sources) -> Tensor:
        name, blocks = sources["name"].vectors - self.name_mean, []
        for index, (source, part, filler) in enumerate(zip(self.sources, self.parts, self.fillers, strict=True)):
            vectors, present = sources[source]
            blocks.append(ops.where(present[:, None], part(vectors), ops.matmul(name, filler)) * self.scales[index])
        return ops.concatenate(blocks, axis=1)

    def get_config(self) -> dict[str, Any]:
        parts = zip(self.sources, map(keras.saving.serialize_keras_object, self.parts), strict=True)
        return {"text_width": self.text_width, "parts": [list(pair) for pair in parts]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = [(source, keras.saving.deserialize_keras_object(part)) for source, part in config["parts"]]
        return cls(config["text_width"], parts)


def class_inputs(sources: Sources) -> Sources | Tensor:
    """Returns what a class preparation takes: all sources for a `SourceMix`, or else the only one's vectors."""
    return sources if len(sources) > 1 else sources["attributes"].vectors
