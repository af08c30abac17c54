"""ICINESS: Guo et al., "Implicit Non-linear Similarity Scoring for Recognizing Unseen Classes", 2018."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import ICINESSParameters
from tfzsl.models.base import Tensor, ZeroShotModel, build_stack
from tfzsl.models.losses import PAIR_LOSSES, hardest_pairs, smoothed_softmax

ACTIVATIONS = {"tanh": ops.tanh, "relu": ops.relu, "softplus": ops.softplus, "square": ops.square}


@keras.saving.register_keras_serializable(package="tfzsl")
class ICINESS(ZeroShotModel):
    """Scores a sample and a class with a network on the two together. Scores are logits.

    The first fusion layer is split into a sample half and a class half, so each sample and each class passes
    through it once, however many pairs they form.

    `fit` takes integer labels with either of two inputs:

    - `{"samples": [batch, ...], "candidates": [batch, pairs]}`, the paper's sampled pairs, where `candidates`
      are rows of `class_vectors` and include the sample's own. `tfzsl.pair_batches` makes them.
      An optional `"shift": [batch, vector_width]` is added to the vectors of a sample's candidates;
    - plain samples. Each is paired with every class, and the other classes together weigh `negatives`.
      With `hard_negatives`, it is paired with that many: those that it is most confused with.

    Args:
        class_vectors: `[classes, vector_width]`, the seen classes.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
        backbone: A layer that turns samples into features and is trained with the rest.

    Example:
        >>> model = ICINESS(seen_class_vectors)
        >>> model.compile(optimizer="adam")
        >>> model.fit(features, labels, epochs=20)
        >>> scores = model.score(model.embed_samples(features), model.embed_classes(unseen_class_vectors))
    """

    _parameters = ICINESSParameters

    def __init__(
        self,
        class_vectors: np.ndarray,
        feature_width: int | None = None,
        *,
        backbone: keras.layers.Layer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        if not self.fusion_units or min(self.fusion_units) < 1:
            raise ValueError(f"`fusion_units` must hold at least one positive width. Received: {self.fusion_units}")
        for name, known in (("activation", ACTIVATIONS), ("pair_loss", PAIR_LOSSES)):
            if getattr(self, name) not in known:
                raise ValueError(f"`{name}` must be one of {', '.join(known)}. Received: {getattr(self, name)!r}")
        self.backbone = backbone
        self._is_quadratic = self.activation == "square" and len(self.fusion_units) == 1
        self.pair_width = 1 if self._is_quadratic else max(self.fusion_units)
        self.term_mean = keras.metrics.Mean(self.pair_loss)
        self.softmax_mean = keras.metrics.Mean("softmax") if self.softmax_weight else None
        self.build_if_sized()

    def build(self, input_shape: Any) -> None:
        if self.backbone is not None and not self.feature_width:
            shape = input_shape["samples"] if isinstance(input_shape, dict) else input_shape
            self.feature_width = self.backbone(keras.Input(shape[1:])).shape[-1]
        super().build(input_shape)

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        def dense(units: int, deviation: float | None, **options: Any) -> keras.layers.Dense:
            start = "glorot_uniform" if deviation is None else keras.initializers.RandomNormal(stddev=deviation)
            return keras.layers.Dense(units, kernel_initializer=start, **options)

        first, deviation = self.fusion_units[0], self.first_layer_deviation
        # Behind a class network the inputs are tanh outputs of about unit size each, not of unit length together.
        class_deviation = None if self.class_units else deviation
        self.class_network = [
            dense(units, None if index else deviation, activation="tanh")
            for index, units in enumerate(self.class_units)
        ]
        self.sample_half = dense(first, deviation, use_bias=False)
        self.class_half = dense(first, class_deviation)
        self.later_layers = [dense(units, None) for units in self.fusion_units[1:]] + [dense(1, self.output_deviation)]
        self.sample_half.build((None, feature_width))
        build_stack([*self.class_network, self.class_half, *self.later_layers], vector_width)
        self.class_half.bias.assign(np.resize([self.first_layer_bias, -self.first_layer_bias], first))

    def embed_samples(self, samples: Tensor, training: bool = False) -> Tensor:
        if self.backbone is not None:
            samples = self.backbone(samples, training=training)
        return self.sample_half(samples)

    def embed_classes(self, vectors: Tensor) -> Tensor:
        for layer in self.class_network:
            vectors = layer(vectors)
        return self.class_half(vectors)

    def score(self, samples: Tensor, classes: Tensor) -> Tensor:
        if self._is_quadratic:
            # (s + c)^2 = s^2 + 2sc + c^2, so one matrix product stands for every pair's hidden units.
            output = self.later_layers[0]
            crossed = ops.einsum("nh,ch->nc", samples * ops.cast(output.kernel[:, 0], samples.dtype), classes)
            return output(ops.square(samples)) + 2 * crossed + ops.transpose(output(ops.square(classes)) - output.bias)
        return self._fuse(ops.expand_dims(samples, 1) + ops.expand_dims(classes, 0))

    def score_for_xla(self, samples: Tensor, classes: Tensor) -> Tensor:
        if len(self.fusion_units) > 1:
            return self.score(samples, classes)
        # XLA fuses a weighted sum with the activation, where a matrix product makes it store the hidden units.
        hidden = ACTIVATIONS[self.activation](ops.expand_dims(samples, 1) + ops.expand_dims(classes, 0))
        output = self.later_layers[0]
        return ops.sum(hidden * output.kernel[:, 0], axis=-1) + output.bias

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        table = ops.convert_to_tensor(self.class_vectors)
        if not isinstance(inputs, dict):
            return self.score(self.embed_samples(inputs, training), self.embed_classes(table))
        candidates = ops.cast(inputs["candidates"], "int32")
        vectors = ops.take(table, ops.reshape(candidates, (-1,)), axis=0)
        if "shift" in inputs:
            shift = ops.repeat(ops.cast(inputs["shift"], vectors.dtype), candidates.shape[1], axis=0)
            vectors = vectors + shift
        classes = self.embed_classes(vectors)
        classes = ops.reshape(classes, (-1, ops.shape(candidates)[1], self.fusion_units[0]))
        return self._fuse(ops.expand_dims(self.embed_samples(inputs["samples"], training), 1) + classes)

    def _sample_losses(self, x: Tensor, y: Tensor, scores: Tensor, sample_weight: Tensor, training: bool) -> Tensor:
        matches, logits = self._matches(x, y), ops.cast(scores, "float32")
        if isinstance(x, dict):
            weights = ops.ones_like(matches)
        elif self.hard_negatives:
            weights = hardest_pairs(logits, matches, self.negatives)
        else:
            weights = matches + (1 - matches) * self.negatives / max(self.class_vectors.shape[0] - 1, 1)
        total = PAIR_LOSSES[self.pair_loss](logits, matches, weights)
        self.term_mean.update_state(total, sample_weight)
        if self.softmax_mean is not None:
            softmax = smoothed_softmax(logits, matches)
            self.softmax_mean.update_state(softmax, sample_weight)
            total = total + self.softmax_weight * softmax
        return total

    def _score_columns(self, x: Tensor, y: Tensor) -> Tensor:
        return ops.argmax(self._matches(x, y), axis=1) if isinstance(x, dict) else y

    def _matches(self, x: Tensor, y: Tensor) -> Tensor:
        """Returns `[samples, pairs]`, 1 where the class is the sample's own."""
        classes = ops.cast(x["candidates"], "int32") if isinstance(x, dict) else ops.arange(self.class_vectors.shape[0])
        matches = ops.equal(classes, ops.cast(ops.reshape(y, (-1, 1)), "int32"))
        return _required(
            ops.cast(matches, "float32"),
            ops.all(ops.any(matches, axis=1)),
            "A label is not among the `candidates` of its sample, or not a row of `class_vectors`. "
            "Give each sample its own class as one of its candidates.",
        )

    def _fuse(self, summed: Tensor) -> Tensor:
        hidden = ops.reshape(summed, (-1, self.fusion_units[0]))
        for depth, layer in enumerate(self.later_layers):
            activation = "relu" if depth and self.activation == "square" else self.activation
            hidden = layer(ACTIVATIONS[activation](hidden))
        return ops.reshape(hidden, ops.shape(summed)[:2])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"backbone": keras.saving.serialize_keras_object(self.backbone)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        backbone = config.get("backbone")
        if isinstance(backbone, dict):
            backbone = keras.saving.deserialize_keras_object(backbone)
        return super().from_config({**config, "backbone": backbone})


def _required(value: Tensor, condition: Tensor, message: str) -> Tensor:
    """Returns `value`, or fails the step. Compiled code cannot fail, so there the value becomes NaN."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # XLA prints a warning for each assertion that it drops.
        if not tf.__internal__.get_enclosing_xla_context():
            tf.debugging.Assert(condition, [message])
    return ops.where(condition, value, np.nan)
