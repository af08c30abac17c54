"""ESZSL: Romera-Paredes and Torr, "An embarrassingly simple approach to zero-shot learning", 2015."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from tfzsl.data.rows import Rows
from tfzsl.models.base import Tensor
from tfzsl.models.closed_form import ClosedFormModel, Solve
from tfzsl.models.statistics import eigen, moments


@keras.saving.register_keras_serializable(package="tfzsl")
class ESZSL(ClosedFormModel):
    """The bilinear score `x V a`, with `V = (X'X + gI)^-1 X'Y S (S'S + lI)^-1` and one-hot targets `Y`.

    Args:
        class_vectors: `[classes, vector_width]`. The rows that labels name form `S`.
        feature_ridge: `g`, in mean eigenvalues of `X'X`.
        class_ridge: `l`, in mean squared singular values of `S`.
    """

    grid: ClassVar = {"feature_ridge": (0.1, 0.3, 1, 3, 10, 30), "class_ridge": (0.001, 0.01, 0.03, 0.1, 0.3, 1)}

    def __init__(
        self, class_vectors: np.ndarray, *, feature_ridge: float = 3.0, class_ridge: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(class_vectors, **kwargs)
        self.feature_ridge, self.class_ridge = feature_ridge, class_ridge
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        rank = min(self.seen_count, vector_width)
        self.sample_projection = self.add_weight((feature_width, rank), "zeros", trainable=False)
        self.class_projection = self.add_weight((vector_width, rank), "zeros", trainable=False)

    def embed_samples(self, samples: Tensor) -> Tensor:
        return ops.matmul(samples, self.sample_projection)

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return ops.matmul(vectors, self.class_projection)

    def decompose(self, rows: Rows, labels: np.ndarray, weights: np.ndarray | None) -> Solve:
        vectors = ops.convert_to_numpy(self.class_vectors)
        measured = moments(rows, labels, len(vectors), with_outer=True, weights=weights)
        seen = measured.counts > 0
        values, basis = eigen(measured.outer)
        left, singular, right = np.linalg.svd(vectors[seen], full_matrices=False)
        targets = basis.T @ (measured.sums[seen].T @ left).astype(np.float32)

        def solve(feature_ridge: float, class_ridge: float) -> None:
            self.sample_projection.assign(basis @ (targets / (values + feature_ridge * values.mean())[:, None]))
            self.class_projection.assign(right.T * singular / (singular**2 + class_ridge * np.mean(singular**2)))

        return solve
