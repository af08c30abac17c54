"""The term that knows a class by its labelled samples: those of training, and examples."""

import keras
from keras import ops

from tfzsl.classifier.terms.term import ClassWeights, Subtotal, Term
from tfzsl.models.base import Tensor, unit_length
from tfzsl.models.preparation.layer import Preparation

_NEVER = -1e30


@keras.saving.register_keras_serializable(package="tfzsl")
class PhotoTerm(Term):
    """Compares a sample with the mean of each class's photos, and lets the description count for less beside it.

    A class has these weights, and one without photos keeps the score that it had:

    - `vector`: the direction of its photos' mean, times how much a cosine with that counts.
    - `kept`: the share that is left of what its description adds to the baseline.
    - `offset`: a constant.
    - `shares`: 1 if it has both photos and a description. Such classes share the probability that their descriptions
      gave them together. Otherwise they would take samples from the classes that have no photos.
    - `penalty`: what ranking takes from its score. Probabilities are those after it.

    Args:
        preparation: Centres and whitens features.
        temperature: Divides scores to give logits.
        sharing: From 0 to 1, how strictly those classes are held to their total.
    """

    arguments = ("preparation", "temperature", "sharing")

    def __init__(self, preparation: Preparation, temperature: float = 1.0, sharing: float = 0.0) -> None:
        super().__init__(preparation.output_width)
        self.preparation, self.temperature, self.sharing = preparation, float(temperature), float(sharing)

    def embed_samples(self, features: Tensor) -> Tensor:
        return unit_length(self.preparation(features))

    def blank(self) -> ClassWeights:
        return super().blank() | {"kept": ops.ones(1)} | dict.fromkeys(("offset", "shares", "penalty"), ops.zeros(1))

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        return with_photos(scores, before, classes, self.temperature, self.sharing)


def with_photos(
    scores: Tensor, before: Subtotal, classes: ClassWeights, temperature: Tensor, sharing: Tensor
) -> Tensor:
    def together(each: Tensor) -> Tensor:
        logits = ops.where(classes["shares"] > 0, (each - classes["penalty"]) / temperature, _NEVER)
        return temperature * ops.logsumexp(logits, axis=1, keepdims=True)

    after = classes["kept"] * before.scores + (1 - classes["kept"]) * before.baseline + scores + classes["offset"]
    return after - sharing * classes["shares"] * (together(after) - together(before.scores))
