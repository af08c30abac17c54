"""The term that knows a class by its name and description, through the backbone's text tower."""

import keras
from keras import ops

from tfzsl.classifier.terms.term import ClassWeights, Term
from tfzsl.data.classes import Sources
from tfzsl.models.base import Tensor, unit_length


@keras.saving.register_keras_serializable(package="tfzsl")
class TextTerm(Term):
    """Weighted cosines of an image's features with a class's embedded name and description."""

    arguments = ("width", "name_weight", "description_weight")

    def __init__(self, width: int, name_weight: float, description_weight: float) -> None:
        super().__init__(width)
        self.name_weight, self.description_weight = float(name_weight), float(description_weight)

    def embed_samples(self, features: Tensor) -> Tensor:
        return unit_length(features)

    def embed_classes(self, sources: Sources) -> ClassWeights:
        name, (description, present) = sources["name"].vectors, sources["description"]
        # The name takes the place of a missing description, so that every class's cosines count the same.
        description = ops.where(present[:, None], description, name)
        return {"vector": self.name_weight * name + self.description_weight * description}
