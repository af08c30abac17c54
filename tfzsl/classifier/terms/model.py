"""The term that knows a class by its vector, through SSAE, ICINESS or another model."""

import keras

from tfzsl.classifier.terms.term import ClassWeights, Term
from tfzsl.data.classes import Sources
from tfzsl.models.base import Tensor, ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.preparation.sources import class_inputs


@keras.saving.register_keras_serializable(package="tfzsl")
class ModelTerm(Term):
    """A model's three steps, with the fitted preparation of its two inputs."""

    arguments = ("model", "sample_preparation", "class_preparation")

    def __init__(
        self, model: ZeroShotModel, sample_preparation: Preparation, class_preparation: Preparation | Chain
    ) -> None:
        super().__init__(model.embed_classes(model.class_vectors[:1]).shape[1])
        self.model, self.sample_preparation, self.class_preparation = model, sample_preparation, class_preparation
        self.pair_width = model.pair_width

    def embed_samples(self, features: Tensor) -> Tensor:
        return self.model.embed_samples(self.sample_preparation(features))

    def embed_classes(self, sources: Sources) -> ClassWeights:
        return {"vector": self.model.embed_classes(self.class_preparation(class_inputs(sources)))}

    def score(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        return self.model.score(samples, classes["vector"])

    def score_for_xla(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        return self.model.score_for_xla(samples, classes["vector"])
