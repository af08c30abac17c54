"""The two backbones that need no download: `pixels` and `small`."""

import math

import keras

from tfzsl.backbones.families.adapter import Adapted, Shape

NAMES = ("pixels", "small")


def build(name: str, shape: Shape, pretrained: bool) -> Adapted:
    network = _pixels(shape) if name == "pixels" else _small(shape)
    return network, {"scale": [1 / 255] * 3, "offset": [0.0] * 3, "bgr": False}


def _pixels(shape: Shape) -> keras.Model:
    inputs = keras.Input(shape)
    grey = keras.layers.AveragePooling1D(3)(keras.layers.Reshape((-1, 1))(inputs))
    return keras.Model(inputs, keras.layers.Flatten()(grey))


def _small(shape: Shape) -> keras.Model:
    """A network for training from scratch. It pools to a grid of at most 6 by 6, so features keep where things are."""
    inputs = x = keras.Input(shape)
    for stage, (filters, size, stride) in enumerate([(16, 5, 2), (32, 3, 1)], start=1):
        x = keras.layers.Conv2D(filters, size, stride, padding="same", use_bias=False, name=f"stage{stage}_conv")(x)
        x = keras.layers.BatchNormalization(momentum=0.9, name=f"stage{stage}_bn")(x)
        x = keras.layers.ReLU()(x)
    x = keras.layers.AveragePooling2D(math.ceil(x.shape[1] / 6), padding="same")(x)
    return keras.Model(inputs, keras.layers.Flatten()(x))
