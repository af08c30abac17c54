"""ALE: Akata et al., "Label-Embedding for Image Classification", 2016."""

import keras
from keras import ops

from tfzsl.models.base import Tensor
from tfzsl.models.baselines.bilinear import BilinearRanking


@keras.saving.register_keras_serializable(package="tfzsl")
class ALE(BilinearRanking):
    """A bilinear score whose loss is the mean of `r` violations times `1 + 1/2 + ... + 1/r`. Top ranks count most."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        count = ops.sum(ops.cast(violations > 0, "float32"), axis=1, keepdims=True)
        ranks = ops.arange(1, violations.shape[1] + 1, dtype="float32")
        harmonic = ops.sum(ops.cast(ranks <= count, "float32") / ranks, axis=1)
        return harmonic * ops.sum(violations / ops.maximum(count, 1), axis=1)
