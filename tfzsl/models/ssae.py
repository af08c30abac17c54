"""SSAE: Shen and Lu, "A Semantic Similarity Supervised Autoencoder for Zero-Shot Learning", 2020."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import SSAEParameters
from tfzsl.models import losses
from tfzsl.models.base import Tensor, ZeroShotModel, build_stack
from tfzsl.models.kernel_regression import LENGTH_POWER

# A scaled prototype must be computed whole. Past this many classes the softmax takes those in the batch alone.
_MAX_SCALED_CLASSES = 1024


@keras.saving.register_keras_serializable(package="tfzsl")
class SSAE(ZeroShotModel):
    """Encodes class vectors as prototypes in feature space, and decodes them back.

    `fit` takes features and integer labels, and logs the three terms as `prototype`, `reconstruction` and
    `classification`.

    Args:
        class_vectors: `[classes, vector_width]`. The softmax runs over all of them. The paper includes the unseen
            ones, which training then holds back, so that a class added later has an advantage over them.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.

    Example:
        >>> model = SSAE(class_vectors)
        >>> model.compile(optimizer=keras.optimizers.Adam(1e-4))
        >>> model.fit(features, labels, batch_size=64, epochs=10)
    """

    _parameters = SSAEParameters

    def __init__(self, class_vectors: np.ndarray, feature_width: int | None = None, **kwargs: Any) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        if not self.temperature > 0:
            raise ValueError(f"`temperature` must be positive. Received: {self.temperature}")
        self.noise_seed = keras.random.SeedGenerator()
        self.term_means = [keras.metrics.Mean(name) for name in ("prototype", "reconstruction", "classification")]
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        output = keras.layers.Dense(feature_width, kernel_initializer="zeros" if self.zero_start else "glorot_uniform")
        self.encoder = [keras.layers.Dense(self.hidden_units), output]
        self.decoder = [keras.layers.Dense(self.hidden_units), keras.layers.Dense(vector_width)]
        build_stack([*self.encoder, *self.decoder], vector_width)

    def embed_samples(self, samples: Tensor) -> Tensor:
        return ops.convert_to_tensor(samples, self.compute_dtype)

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return self._scaled(self._through(self.encoder, vectors))

    def decode(self, prototypes: Tensor) -> Tensor:
        """Maps `[classes, feature_width]` prototypes back to class vectors."""
        return self._through(self.decoder, prototypes)

    def _sample_losses(self, x: Tensor, y: Tensor, scores: Tensor, sample_weight: Tensor, training: bool) -> Tensor:
        labels = ops.cast(ops.reshape(y, (-1,)), "int32")
        samples, vectors = ops.cast(x, "float32"), ops.convert_to_tensor(self.class_vectors)
        # The terms need more than the scores, so those go unused and the graph optimiser drops them.
        noisy = self._noisy if training and self.class_noise else ops.convert_to_tensor
        own_vectors = rivals = _rows(vectors, labels)
        if self.prototype_length and vectors.shape[0] > _MAX_SCALED_CLASSES:
            outputs = self._for_the_table(samples, ops.arange(ops.shape(labels)[0]), noisy(own_vectors))
        else:
            has_many_classes = not self.prototype_length and 3 * vectors.shape[0] > 5 * (labels.shape[0] or 0)
            outputs = (self._for_the_batch if has_many_classes else self._for_the_table)(
                samples, labels, noisy(vectors)
            )
            rivals = vectors
        own_prototypes, decoded, logits = (ops.cast(output, "float32") for output in outputs)
        terms = (
            losses.squared_distance(samples, own_prototypes) / (samples.shape[1] if self.mean_errors else 1),
            losses.squared_distance(own_vectors, decoded) / (vectors.shape[1] if self.mean_errors else 1),
            losses.soft_cross_entropy(logits, losses.similarity_targets(own_vectors, rivals, self.temperature)),
        )
        for mean, term in zip(self.term_means, terms, strict=True):
            mean.update_state(term, sample_weight)
        weights = (self.prototype_weight, self.reconstruction_weight, self.classification_weight)
        return sum(weight * term for weight, term in zip(weights, terms, strict=True))

    def _for_the_table(self, samples: Tensor, labels: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each sample's prototype, that decoded, and its logits. Cheaper when classes are few."""
        prototypes = self._through(self.encoder, vectors)
        logits = self.score(self.embed_samples(samples), self._scaled(prototypes))
        return _rows(prototypes, labels), _rows(self.decode(prototypes), labels), logits

    def _for_the_batch(self, samples: Tensor, labels: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the same from the batch's own classes alone, since `x . (h W + b) = (x W') . h + x . b`."""
        first, second = self.encoder
        hidden = ops.leaky_relu(first(vectors), self.negative_slope)
        own_prototypes = second(_rows(hidden, labels))
        # `x . b` is the same for every class, so the softmax does not need it.
        logits = ops.einsum("nh,ch->nc", ops.einsum("nd,hd->nh", samples, second.kernel), hidden)
        return own_prototypes, self.decode(own_prototypes), logits

    def _scaled(self, prototypes: Tensor) -> Tensor:
        """A plain dot product favours long prototypes, and those of unseen classes come out short."""
        if not self.prototype_length:
            return prototypes
        # The constant keeps the slope gentle at a zero start, where SGD would diverge.
        squares = ops.sum(ops.square(prototypes), axis=1, keepdims=True) / self.prototype_length**2 + 0.1
        return prototypes * ops.power(squares, -LENGTH_POWER / 2)

    def _noisy(self, vectors: Tensor) -> Tensor:
        deviation = self.class_noise * ops.sqrt(ops.mean(ops.square(vectors), axis=1, keepdims=True))
        return vectors + deviation * keras.random.normal(ops.shape(vectors), seed=self.noise_seed)

    def _through(self, layers: list[keras.layers.Dense], inputs: Tensor) -> Tensor:
        return layers[1](ops.leaky_relu(layers[0](inputs), self.negative_slope))


def _rows(table: Tensor, indices: Tensor) -> Tensor:
    return ops.take(table, indices, axis=0)
