"""The `prototypes` model: predicted class means."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from tfzsl.data.rows import Rows
from tfzsl.models.base import Tensor
from tfzsl.models.closed_form import ClosedFormModel, Solve
from tfzsl.models.kernel_regression import KERNEL_RIDGES, KERNEL_WIDTHS, KernelRidge, PrototypePredictor, full_rank
from tfzsl.models.statistics import moments


@keras.saving.register_keras_serializable(package="tfzsl")
class Prototypes(ClosedFormModel):
    """Predicts each class's mean from its vector by kernel ridge regression, and scores samples against it.

    Features should be centred, whitened and of unit length. `tfzsl.train` prepares them so.

    Args:
        class_vectors: `[classes, vector_width]`. Labels index its rows.
        kernel_width: The Gaussian kernel's width, in median squared distances between the seen classes.
        kernel_ridge: Added to the kernel matrix's diagonal.
    """

    grid: ClassVar = {"kernel_width": KERNEL_WIDTHS, "kernel_ridge": KERNEL_RIDGES}

    def __init__(
        self, class_vectors: np.ndarray, *, kernel_width: float = 2.0, kernel_ridge: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(class_vectors, **kwargs)
        self.kernel_width, self.kernel_ridge = kernel_width, kernel_ridge
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        rank = full_rank(self.seen_count, feature_width)
        self.sample_projection = self.add_weight((feature_width, rank), "zeros", trainable=False)
        self.predictor = PrototypePredictor(self.seen_count, vector_width, rank)

    def embed_samples(self, samples: Tensor) -> Tensor:
        return ops.matmul(samples, self.sample_projection)

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return self.predictor(vectors)

    def decompose(self, rows: Rows, labels: np.ndarray, weights: np.ndarray | None) -> Solve:
        vectors = ops.convert_to_numpy(self.class_vectors)
        regression = KernelRidge(vectors, moments(rows, labels, len(vectors), weights=weights), self.predictor.rank)

        def solve(kernel_width: float, kernel_ridge: float) -> None:
            self.sample_projection.assign(regression.solve(self.predictor, kernel_width, kernel_ridge))

        return solve
