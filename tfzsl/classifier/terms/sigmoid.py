"""The ICINESS paper's sigmoid, which comes between the model's score and the seen-class penalty."""

import keras
from keras import ops

from tfzsl.classifier.terms.term import ClassWeights, Subtotal, Term
from tfzsl.models.base import Tensor

# In float32 a sigmoid is flat above about 16, where classes would lose their order.
_SLOPE = 1e-6


@keras.saving.register_keras_serializable(package="tfzsl")
class SigmoidTerm(Term):
    """Squashes the subtotal to the range from 0 to 1, and scores nothing itself."""

    arguments = ()

    def __init__(self) -> None:
        super().__init__(1)

    def embed_samples(self, features: Tensor) -> Tensor:
        return features[:, :1]

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        return ops.sigmoid(before.scores) + _SLOPE * ops.relu(before.scores)
