"""Layers applied one after another."""

from collections.abc import Sequence
from typing import Any, Self

import keras

from tfzsl.models.base import Tensor


@keras.saving.register_keras_serializable(package="tfzsl")
class Chain(keras.layers.Layer):
    """Joins layers that are already built. Unlike `keras.Sequential`, it does not trace them again."""

    def __init__(self, links: Sequence[keras.layers.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.links = list(links)
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        for link in self.links:
            inputs = link(inputs, training=training)
        return inputs

    def get_config(self) -> dict[str, Any]:
        return {"links": [keras.saving.serialize_keras_object(link) for link in self.links]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls([keras.saving.deserialize_keras_object(link) for link in config["links"]])
