"""What every term of a classifier's score is."""

from typing import Any, ClassVar, NamedTuple, Self

import keras
from keras import ops

from tfzsl.data.classes import Sources
from tfzsl.models.base import Tensor

# A term's weights for some classes. Each array has a row for each class.
ClassWeights = dict[str, Tensor]


class Subtotal(NamedTuple):
    """What the earlier terms add up to.

    Attributes:
        scores: `[samples, classes]`.
        baseline: `[samples, 1]`, the same for a class that nothing describes.
        before_heap: The scores without a heap's term. It is these that say whether any class fits.
    """

    scores: Tensor
    baseline: Tensor
    before_heap: Tensor = None


class Term(keras.layers.Layer):
    """One part of the score, in three steps. A subclass writes `embed_samples`, and whatever else is special to it.

    Args:
        width: The width of an embedded class.
    """

    #: How many values `score` holds for one sample and one class.
    pair_width = 1
    #: The constructor's arguments. Each is kept as an attribute, and saved.
    arguments: ClassVar[tuple[str, ...]] = ("width",)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.average_class = self.add_weight((1, width), "zeros", trainable=False, name="average_class")
        self.built = True

    def embed_samples(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def embed_classes(self, sources: Sources) -> ClassWeights:
        """Returns the weights of described classes. A term that reads no description leaves them all blank."""
        count = ops.shape(sources["attributes"].vectors)[0]
        return {key: ops.repeat(value, count, axis=0) for key, value in self.blank().items()}

    def blank(self) -> ClassWeights:
        """Returns the weights of one class of which this term knows nothing."""
        return {"vector": ops.convert_to_tensor(self.average_class)}

    def score(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        return ops.einsum("nd,cd->nc", samples, classes["vector"])

    def score_for_xla(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        return self.score(samples, classes)

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        """Returns the new subtotal. This sees all classes at once, so a term may subtract a normaliser here."""
        return before.scores + scores

    def get_config(self) -> dict[str, Any]:
        return {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in self.arguments}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: keras.saving.deserialize_keras_object(value) for name, value in config.items()})
