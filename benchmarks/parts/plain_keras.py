"""Each paper's equations in plain Keras, with tfzsl's weights: the yardstick of the speed benchmark."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.models import ICINESS, SSAE


def plain_iciness(like: ICINESS) -> keras.Model:
    """One row for each pair, with the sample and the class concatenated."""
    sample, vector = keras.Input((like.feature_width,)), keras.Input((like.class_vectors.shape[1],))
    hidden = keras.layers.Dense(like.fusion_units[0], like.activation)(keras.layers.Concatenate()([sample, vector]))
    model = keras.Model([sample, vector], keras.layers.Dense(1)(hidden))
    kernel = np.vstack([like.sample_half.kernel, like.class_half.kernel])
    model.set_weights([kernel, like.class_half.bias.numpy(), *like.later_layers[0].get_weights()])
    return model


class PlainSSAE(keras.Model):
    """Encodes and decodes the class table, and looks up each sample's rows. Its output is the loss."""

    def __init__(self, like: SSAE) -> None:
        super().__init__()
        self.vectors = like.class_vectors.numpy()
        products = self.vectors @ self.vectors.T
        self.targets = ops.softmax(like.temperature * (products - products.mean(axis=1, keepdims=True)))
        self.encoder, self.decoder = (self._copy(half, like.negative_slope) for half in (like.encoder, like.decoder))

    @staticmethod
    def _copy(layers: list[keras.layers.Dense], slope: float) -> keras.Sequential:
        first, second = (keras.layers.Dense(layer.units) for layer in layers)
        network = keras.Sequential(
            [keras.Input(layers[0].kernel.shape[:1]), first, keras.layers.LeakyReLU(slope), second]
        )
        network.set_weights([weight for layer in layers for weight in layer.get_weights()])
        return network

    def call(self, inputs: Any) -> Any:
        samples, labels = inputs
        prototypes = self.encoder(self.vectors)
        distance = ops.mean(ops.square(samples - ops.take(prototypes, labels, axis=0)), axis=1)
        errors = ops.mean(ops.square(self.vectors - self.decoder(prototypes)), axis=1)
        logits = ops.matmul(samples, ops.transpose(prototypes))
        entropy = ops.categorical_crossentropy(ops.take(self.targets, labels, axis=0), logits, from_logits=True)
        return distance + ops.take(errors, labels) + entropy
