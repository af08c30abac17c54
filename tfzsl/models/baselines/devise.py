"""DeViSE: Frome et al., "DeViSE: A Deep Visual-Semantic Embedding Model", 2013."""

import keras
from keras import ops

from tfzsl.models.base import Tensor
from tfzsl.models.baselines.bilinear import BilinearRanking


@keras.saving.register_keras_serializable(package="tfzsl")
class DeViSE(BilinearRanking):
    """A bilinear score whose loss adds up every violation of the margin."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        return ops.sum(violations, axis=1)
