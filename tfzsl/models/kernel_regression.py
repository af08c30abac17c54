"""Predicts a class's mean features from its vector, by kernel ridge regression over the seen classes."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.limits import MAX_KERNEL_CLASSES
from tfzsl.models.base import Tensor
from tfzsl.models.statistics import Moments

KERNEL_WIDTHS = (1.0, 2.0, 4.0, 8.0)
KERNEL_RIDGES = (0.003, 0.01, 0.03, 0.1, 0.3)
# Regression shrinks an unseen class's prototype. Dividing by more than its length gives such classes their due.
LENGTH_POWER = 1.25
# How far to discount the directions in which held-out classes are badly predicted.
_DAMPING = 0.3


@keras.saving.register_keras_serializable(package="tfzsl")
class PrototypePredictor(keras.layers.Layer):
    """Maps class vectors `[classes, vector_width]` to prototypes `[classes, rank]`."""

    def __init__(self, seen_count: int, vector_width: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seen_count, self.vector_width, self.rank = seen_count, vector_width, rank
        anchors = min(seen_count, MAX_KERNEL_CLASSES)
        self.anchors = self.add_weight((anchors, vector_width), "zeros", trainable=False, name="anchors")
        self.coefficients = self.add_weight((anchors, rank), "zeros", trainable=False, name="coefficients")
        self.sharpness = self.add_weight((), "ones", trainable=False, name="sharpness")
        self.built = True

    def call(self, vectors: Tensor) -> Tensor:
        products = ops.einsum("cd,ad->ca", vectors, self.anchors)
        distances = (
            ops.sum(vectors**2, axis=1, keepdims=True) + ops.sum(ops.square(self.anchors), axis=1) - 2 * products
        )
        prototypes = ops.matmul(ops.exp(-distances * self.sharpness), self.coefficients)
        squared_length = ops.maximum(ops.sum(prototypes**2, axis=1, keepdims=True), 1e-12)
        return prototypes * ops.power(squared_length, -LENGTH_POWER / 2)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in ("seen_count", "vector_width", "rank")}


class KernelRidge:
    """Solves the regression for many settings, with one decomposition for each kernel width.

    Args:
        vectors: Every class's vector.
        measured: Their features' moments. The seen classes' means are predicted in their leading `rank` directions.
    """

    def __init__(self, vectors: np.ndarray, measured: Moments, rank: int) -> None:
        kept = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(measured.counts))[:MAX_KERNEL_CLASSES])
        self._anchors, means = vectors[kept].astype(np.float64), measured.means_of(kept)
        self._basis = np.linalg.svd(means, full_matrices=False)[2][:rank].T
        self._targets = means @ self._basis
        squares = np.sum(self._anchors**2, axis=1)
        self._distances = np.maximum(squares[:, None] + squares - 2 * self._anchors @ self._anchors.T, 0)
        apart = self._distances[self._distances > 1e-9 * squares.max()]
        self._median = float(np.median(apart)) if apart.size else 1.0
        self._decompositions: dict[float, tuple[np.ndarray, np.ndarray]] = {}

    def solve(self, predictor: PrototypePredictor, width: float, ridge: float) -> np.ndarray:
        """Sets the predictor's weights, and returns the matrix that takes features to the same space."""
        coefficients, errors = self._fit(width, ridge)
        values, directions = np.linalg.eigh(errors.T @ errors)
        damping = (directions / np.sqrt(1 + _DAMPING * values / max(values.mean(), 1e-30))) @ directions.T
        predictor.anchors.assign(self._anchors)
        predictor.coefficients.assign(coefficients @ damping)
        predictor.sharpness.assign(1 / (self._median * width))
        return self._basis @ damping

    def leave_one_out_cosine(self, width: float, ridge: float) -> float:
        """How well each seen class's mean is predicted from the others."""
        predicted = self._targets - self._fit(width, ridge)[1]
        lengths = np.linalg.norm(predicted, axis=1) * np.linalg.norm(self._targets, axis=1)
        return float(np.mean(np.sum(predicted * self._targets, axis=1) / np.maximum(lengths, 1e-30)))

    def _fit(self, width: float, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the coefficients, and each class's error when it is left out."""
        if width not in self._decompositions:
            self._decompositions[width] = np.linalg.eigh(np.exp(-self._distances / (self._median * width)))
        values, basis = self._decompositions[width]
        scaled = basis / (np.maximum(values, 0) + ridge)
        coefficients = scaled @ (basis.T @ self._targets)
        return coefficients, coefficients / np.sum(scaled * basis, axis=1, keepdims=True)


def full_rank(seen_count: int, feature_width: int) -> int:
    return min(seen_count, feature_width, MAX_KERNEL_CLASSES)
