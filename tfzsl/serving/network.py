"""The Keras part of a classifier."""

from typing import Any, Self

import keras

# Loading a network finds its layers in Keras's registry, so every kind that it may hold is imported here.
from tfzsl.backbones.backbone import Backbone
from tfzsl.models.base import Tensor, ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.models.preparation import Preparation

_PARTS = ("model", "sample_preparation", "class_preparation", "backbone")


@keras.saving.register_keras_serializable(package="tfzsl")
class Network(keras.Model):
    """A model with the fitted preparation of its two inputs and, if it takes images, its backbone."""

    def __init__(
        self,
        model: ZeroShotModel,
        sample_preparation: Preparation,
        class_preparation: Preparation | Chain,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.model = model
        self.sample_preparation = sample_preparation
        self.class_preparation = class_preparation
        self.backbone = backbone
        self.built = True

    def with_backbone(self, backbone: Backbone | None) -> "Network":
        return Network(self.model, self.sample_preparation, self.class_preparation, backbone)

    def embed_features(self, features: Tensor) -> Tensor:
        return self.model.embed_samples(self.sample_preparation(features))

    def embed_vectors(self, vectors: Tensor) -> Tensor:
        return self.model.embed_classes(self.class_preparation(vectors))

    def get_config(self) -> dict[str, Any]:
        return {part: keras.saving.serialize_keras_object(getattr(self, part)) for part in _PARTS}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{part: keras.saving.deserialize_keras_object(config[part]) for part in _PARTS})
