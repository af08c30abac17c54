"""Builds backbones by name: built-in ones, `keras.applications` and KerasHub presets."""

import inspect
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.errors import InputError, import_extra, suggestion
from tfzsl.progress import log

_UNIT_RANGE = {"scale": [1 / 255] * 3, "offset": [0.0] * 3, "bgr": False}
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build_backbone(name: str, weights: str, image_size: int) -> Backbone:
    """Builds a backbone.

    Args:
        name: `pixels`, `small`, a `keras.applications` name, or a KerasHub preset such as `hf://owner/model`.
        weights: `pretrained`, `none` or the path of a weights file.
        image_size: The side of the square that images are resized to.
    """
    if weights not in ("pretrained", "none") and not Path(weights).is_file():
        raise InputError(f"--weights {weights}: no such file. Give a .weights.h5 file, 'pretrained' or 'none'.")
    shape = (image_size, image_size, 3)
    if name in ("pixels", "small"):
        network, preprocessing = (_pixels if name == "pixels" else _small)(shape), _UNIT_RANGE
    elif "://" in name:
        network, preprocessing = _hub_preset(name, shape, pretrained=weights == "pretrained")
    else:
        network, preprocessing = _application(name, shape, pretrained=weights == "pretrained")
    if weights not in ("pretrained", "none"):
        try:
            network.load_weights(weights)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"--weights {weights}: does not fit {name} ({_first_line(error)}). "
                "Give weights saved from this network without its classification top."
            ) from error
    record = {"name": name, "weights": weights, "image_size": image_size, "preprocessing": preprocessing}
    return Backbone(network, record)


def _pixels(shape: tuple[int, int, int]) -> keras.Model:
    inputs = keras.Input(shape)
    grey = keras.layers.AveragePooling1D(3)(keras.layers.Reshape((-1, 1))(inputs))
    return keras.Model(inputs, keras.layers.Flatten()(grey))


def _small(shape: tuple[int, int, int]) -> keras.Model:
    """A network for training from scratch. It pools to a grid of at most 6 by 6, so features keep where things are."""
    inputs = x = keras.Input(shape)
    for stage, (filters, size, stride) in enumerate([(16, 5, 2), (32, 3, 1)], start=1):
        x = keras.layers.Conv2D(filters, size, stride, padding="same", use_bias=False, name=f"stage{stage}_conv")(x)
        x = keras.layers.BatchNormalization(momentum=0.9, name=f"stage{stage}_bn")(x)
        x = keras.layers.ReLU()(x)
    x = keras.layers.AveragePooling2D(math.ceil(x.shape[1] / 6), padding="same")(x)
    return keras.Model(inputs, keras.layers.Flatten()(x))


def _application(name: str, shape: tuple[int, int, int], pretrained: bool) -> tuple[keras.Model, dict[str, Any]]:
    families = {
        member: family
        for _, family in inspect.getmembers(keras.applications, inspect.ismodule)
        for member in dir(family)
        if member[0].isupper() and hasattr(family, "preprocess_input")
    }
    spelling = {member.lower(): member for member in families}.get(name.lower())
    if spelling is None:
        raise InputError(
            f"--backbone {name}: not a keras.applications name.{suggestion(name, families)} "
            "Give one such as ResNet101, a preset such as hf://timm/resnet50.a1_in1k, 'small' or 'pixels'."
        )
    family = families[spelling]
    try:
        network = getattr(family, spelling)(
            include_top=False, weights="imagenet" if pretrained else None, input_shape=shape
        )
    except ValueError as error:
        raise InputError(f"--backbone {name}: {_first_line(error)} Change --image-size or --weights.") from error
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise _unavailable(name, error) from error
    # Every family's preprocess_input is affine in each channel, so three probes describe it.
    probes = np.array([[[[0, 0, 0], [255, 255, 255], [255, 0, 0]]]], np.float64)
    black, white, red = np.asarray(family.preprocess_input(probes))[0, 0]
    return network, {
        "scale": ((white - black) / 255).tolist(),
        "offset": black.tolist(),
        "bgr": bool(red[2] > black[2]),
    }


def _hub_preset(name: str, shape: tuple[int, int, int], pretrained: bool) -> tuple[keras.Model, dict[str, Any]]:
    keras_hub = import_extra("keras_hub", "hub", f"--backbone {name}")
    try:
        network = keras_hub.models.Backbone.from_preset(name, load_weights=pretrained, image_shape=shape)
    except Exception as error:  # Each hub client has its own errors.
        raise _unavailable(name, error) from error
    try:
        converter = keras_hub.layers.ImageConverter.from_preset(name)
    except (OSError, ValueError):
        converter = None
    if converter is None or converter.scale is None:
        if "DINO" not in type(network).__name__:
            log.warning("%s does not state its pixel scaling; using ImageNet's mean and deviation.", name)
        scale, offset = 1 / (255 * _IMAGENET_DEVIATION), -_IMAGENET_MEAN / _IMAGENET_DEVIATION
    else:
        scale, offset = converter.scale, 0.0 if converter.offset is None else converter.offset
    scale, offset = (np.broadcast_to(values, 3).tolist() for values in (scale, offset))
    return network, {"scale": scale, "offset": offset, "bgr": False}


def _unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"--backbone {name}: its weights could not be fetched ({_first_line(error)}). Check the name and the network, "
        "pass a downloaded file with --weights FILE, choose another backbone such as hf://timm/resnet50.a1_in1k, "
        "or start from random weights with --weights none."
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:240]
