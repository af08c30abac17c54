"""DeViSE, SJE and ALE: one bilinear score, and three ways to add up its ranking errors.

- Frome et al., "DeViSE: A Deep Visual-Semantic Embedding Model", 2013.
- Akata et al., "Evaluation of Output Embeddings for Fine-Grained Image Classification", 2015.
- Akata et al., "Label-Embedding for Image Classification", 2016.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import RankingParameters
from tfzsl.models.base import Tensor, ZeroShotModel


class BilinearRanking(ZeroShotModel):
    """Scores by `x W a`. A subclass writes `ranking_loss`.

    Args:
        class_vectors: `[classes, vector_width]`, the seen classes.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
    """

    _parameters = RankingParameters

    def __init__(self, class_vectors: np.ndarray, feature_width: int | None = None, **kwargs: Any) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        # Random weights would stay in the directions that no seen class uses, and add noise to the unseen ones.
        self.compatibility = self.add_weight((feature_width, vector_width), keras.initializers.RandomNormal(0, 1e-4))

    def embed_samples(self, samples: Tensor) -> Tensor:
        return ops.matmul(samples, self.compatibility)

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return ops.convert_to_tensor(vectors, self.compute_dtype)

    def ranking_loss(self, violations: Tensor) -> Tensor:
        """Maps `[samples, classes]` to `[samples]`. A violation is how far another class is inside the margin."""
        raise NotImplementedError

    def _sample_losses(self, x: Tensor, y: Tensor, scores: Tensor, sample_weight: Tensor, training: bool) -> Tensor:
        is_own = ops.one_hot(ops.cast(ops.reshape(y, (-1,)), "int32"), self.class_vectors.shape[0])
        own = ops.sum(scores * is_own, axis=1, keepdims=True)
        return self.ranking_loss(ops.relu(self.margin + scores - own) * (1 - is_own))


@keras.saving.register_keras_serializable(package="tfzsl")
class DeViSE(BilinearRanking):
    """A bilinear score whose loss adds up every violation of the margin."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        return ops.sum(violations, axis=1)


@keras.saving.register_keras_serializable(package="tfzsl")
class SJE(BilinearRanking):
    """A bilinear score whose loss is the worst violation of the margin, as in a structured SVM."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        return ops.max(violations, axis=1)


@keras.saving.register_keras_serializable(package="tfzsl")
class ALE(BilinearRanking):
    """A bilinear score whose loss is the mean of `r` violations times `1 + 1/2 + ... + 1/r`. Top ranks count most."""

    def ranking_loss(self, violations: Tensor) -> Tensor:
        count = ops.sum(ops.cast(violations > 0, "float32"), axis=1, keepdims=True)
        ranks = ops.arange(1, violations.shape[1] + 1, dtype="float32")
        harmonic = ops.sum(ops.cast(ranks <= count, "float32") / ranks, axis=1)
        return harmonic * ops.sum(violations / ops.maximum(count, 1), axis=1)
