"""The `names` model, which learns nothing."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from tfzsl.models.base import Tensor
from tfzsl.models.closed_form import ClosedFormModel, Solve


@keras.saving.register_keras_serializable(package="tfzsl")
class Names(ClosedFormModel):
    """Scores every class 0, which leaves the backbone's own image-text score that a classifier adds to any model."""

    grid: ClassVar = {}

    def __init__(self, class_vectors: np.ndarray, **kwargs: Any) -> None:
        super().__init__(class_vectors, **kwargs)
        self.built = True

    def embed_samples(self, samples: Tensor) -> Tensor:
        return ops.zeros_like(samples[:, :1])

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return ops.zeros_like(vectors[:, :1])

    def solver(self, *_: Any, **__: Any) -> Solve:
        return lambda: None
