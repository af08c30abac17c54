"""SJE: Akata et al., "Evaluation of Output Embeddings for Fine-Grained Image Classification", 2015."""

import keras
from keras import ops

from tfzsl.models.base import Tensor
from tfzsl.models.baselines.bilinear import BilinearRanking


@keras.saving.register_keras_serializable(package="tfzsl")
class SJE(BilinearRanking):
    """A bilinear score whose loss is the worst violation of the margin, as in a structured SVM."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        return ops.max(violations, axis=1)
