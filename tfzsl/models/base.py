"""What every model shares: a table of class vectors and the three steps that score against it."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

Tensor = Any


class ZeroShotModel(keras.Model):
    """Scores samples against class vectors in three steps: `embed_samples`, `embed_classes` and `score`.

    Calling the model scores samples against its own table. Other classes go through the three steps.

    Args:
        class_vectors: `[classes, vector_width]`. Labels index its rows.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
    """

    #: How many values `score` holds for one sample and one class. Callers size their blocks by it.
    pair_width = 1

    def __init__(self, class_vectors: np.ndarray, feature_width: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        vectors = np.asarray(class_vectors, np.float32)
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError(
                f"`class_vectors` must be a finite [classes, width] matrix. Received shape {vectors.shape}."
            )
        self.class_vectors = self.add_weight(vectors.shape, "zeros", trainable=False, name="class_vectors")
        self.class_vectors.assign(vectors)
        self.feature_width = feature_width

    def embed_samples(self, samples: Tensor) -> Tensor:
        """Maps `[samples, feature_width]` to `[samples, embedding]`."""
        raise NotImplementedError

    def embed_classes(self, vectors: Tensor) -> Tensor:
        """Maps `[classes, vector_width]` to `[classes, embedding]`."""
        raise NotImplementedError

    def score(self, samples: Tensor, classes: Tensor) -> Tensor:
        """Maps the two embeddings to `[samples, classes]`. Higher is a better match."""
        return ops.einsum("nd,cd->nc", samples, classes)

    def _score_for_xla(self, samples: Tensor, classes: Tensor) -> Tensor:
        """The same scores, written as XLA runs them fastest."""
        return self.score(samples, classes)

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        """Creates the model's weights, once."""
        raise NotImplementedError

    def call(self, inputs: Tensor) -> Tensor:
        return self.score(self.embed_samples(inputs), self.embed_classes(ops.convert_to_tensor(self.class_vectors)))

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        shape = input_shape["samples"] if isinstance(input_shape, dict) else input_shape
        self.feature_width = self.feature_width or int(shape[-1])
        self.create_weights(self.feature_width, self.class_vectors.shape[1])

    def build_if_sized(self) -> None:
        """Ends a subclass's constructor: with a known feature width, weights need not wait for data."""
        if self.feature_width:
            self.build((None, self.feature_width))

    def get_config(self) -> dict[str, Any]:
        # The vectors themselves are a weight, which keeps a large table out of the JSON.
        table = {"table_shape": list(self.class_vectors.shape), "feature_width": self.feature_width}
        return {"name": self.name, "trainable": self.trainable, "dtype": self.dtype_policy.name, **table}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = dict(config)
        return cls(np.zeros(arguments.pop("table_shape"), np.float32), **arguments)


def build_stack(layers: Sequence[keras.layers.Dense], width: int) -> int:
    """Builds dense layers that follow one another, and returns the last one's width."""
    for layer in layers:
        layer.build((None, width))
        width = layer.units
    return width


def unit_length(vectors: Tensor) -> Tensor:
    return vectors * ops.rsqrt(ops.maximum(ops.sum(ops.square(vectors), axis=-1, keepdims=True), 1e-24))
