"""The Keras part of a classifier."""

from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
from keras import ops

# Loading a network finds its layers in Keras's registry, so every kind that it may hold is imported here.
from tfzsl.backbones.backbone import Backbone
from tfzsl.models import names  # noqa: F401
from tfzsl.models.base import Tensor, ZeroShotModel, unit_length
from tfzsl.models.chain import Chain
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.preparation.sources import TextScore

_PARTS = ("model", "sample_preparation", "class_preparation", "backbone", "text_score", "photo_space")


@keras.saving.register_keras_serializable(package="tfzsl")
class Network(keras.Model):
    """A model's three steps, with the fitted preparation of its two inputs.

    Args:
        backbone: Makes features from images.
        text_score: Added to the model's score. Its embeddings follow the model's in the same rows.
        photo_space: Whitens features to unit vectors in which samples are compared with one another.
            None where `sample_preparation` does that.
    """

    def __init__(
        self,
        model: ZeroShotModel,
        sample_preparation: Preparation,
        class_preparation: Preparation | Chain,
        backbone: Backbone | None = None,
        text_score: TextScore | None = None,
        photo_space: Preparation | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.model = model
        self.sample_preparation = sample_preparation
        self.class_preparation = class_preparation
        self.backbone = backbone
        self.text_score = text_score
        self.photo_space = photo_space
        self.built = True

    @property
    def pair_width(self) -> int:
        return self.model.pair_width

    @cached_property
    def largest_features(self) -> np.ndarray:
        return self.sample_preparation.largest_inputs()

    @property
    def photo_width(self) -> int:
        return (self.photo_space or self.sample_preparation).output_width

    def with_parts(self, **parts: Any) -> "Network":
        return Network(**{part: getattr(self, part) for part in _PARTS} | parts)

    def embed_features(self, features: Tensor) -> Tensor:
        embedded = self.model.embed_samples(self.sample_preparation(features))
        if self.text_score is None:
            return embedded
        return ops.concatenate([embedded, self.text_score.embed_features(features)], axis=1)

    def embed_vectors(self, vectors: Tensor) -> Tensor:
        embedded = self.model.embed_classes(self.class_preparation(vectors))
        if self.text_score is None:
            return embedded
        return ops.concatenate([embedded, self.text_score.embed_vectors(vectors)], axis=1)

    def photo_points(self, features: Tensor) -> Tensor:
        return unit_length((self.photo_space or self.sample_preparation)(features))

    def score(self, samples: Tensor, classes: Tensor, for_xla: bool = False) -> Tensor:
        own_score = self.model._score_for_xla if for_xla else self.model.score
        if self.text_score is None:
            return own_score(samples, classes)
        edge = -self.text_score.width
        text = ops.einsum("nd,cd->nc", samples[:, edge:], classes[:, edge:])
        return own_score(samples[:, :edge], classes[:, :edge]) + text

    def get_config(self) -> dict[str, Any]:
        return {part: keras.saving.serialize_keras_object(getattr(self, part)) for part in _PARTS}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{part: keras.saving.deserialize_keras_object(config.get(part)) for part in _PARTS})
