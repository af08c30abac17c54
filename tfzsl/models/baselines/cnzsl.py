"""CN-ZSL: Skorokhodov and Elhoseiny, "Class Normalization for (Continual)? Generalized Zero-Shot Learning", 2021."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import CNZSLParameters
from tfzsl.models.base import Tensor, ZeroShotModel, build_stack, unit_length


@keras.saving.register_keras_serializable(package="tfzsl")
class CNZSL(ZeroShotModel):
    """Scores by the cosine with a prototype, from a network whose hidden units are standardised over the classes.

    The statistics are always those of the model's own table, so a class's prototype does not depend on which others
    are scored with it.

    Args:
        class_vectors: `[classes, vector_width]`, the seen classes.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
    """

    _parameters = CNZSLParameters

    def __init__(self, class_vectors: np.ndarray, feature_width: int | None = None, **kwargs: Any) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        bound = (3 / (self.hidden_units * feature_width)) ** 0.5
        self.hidden = [keras.layers.Dense(self.hidden_units, "relu"), keras.layers.Dense(self.hidden_units)]
        self.last = keras.layers.Dense(
            feature_width,
            "relu" if self.rectified else None,
            kernel_initializer=keras.initializers.RandomUniform(-bound, bound),
        )
        build_stack([*self.hidden, self.last], vector_width)

    def embed_samples(self, samples: Tensor) -> Tensor:
        return self.cosine_scale * unit_length(ops.convert_to_tensor(samples, self.compute_dtype))

    def embed_classes(self, vectors: Tensor) -> Tensor:
        seen = self.class_vectors.shape[0]
        return self._prototypes(ops.concatenate([self.class_vectors, ops.cast(vectors, "float32")]))[seen:]

    def call(self, inputs: Tensor) -> Tensor:
        return self.score(self.embed_samples(inputs), self._prototypes(ops.convert_to_tensor(self.class_vectors)))

    def _prototypes(self, vectors: Tensor) -> Tensor:
        """`vectors` begins with the model's own table."""
        hidden = self.hidden[1](self.hidden[0](unit_length(vectors) * vectors.shape[1] ** 0.5))
        return unit_length(self.last(self._standardised(ops.relu(self._standardised(hidden)))))

    def _standardised(self, hidden: Tensor) -> Tensor:
        seen = self.class_vectors.shape[0]
        mean, variance = ops.moments(hidden[:seen], axes=[0])
        if self.by_variance:
            return (hidden - mean) / (variance * seen / max(seen - 1, 1) + 1e-5)
        return (hidden - mean) * ops.rsqrt(variance + 1e-5)
