"""KerasHub's presets, such as `hf://timm/resnet50.a1_in1k`."""

from typing import Any

import numpy as np

from tfzsl.backbones.families.adapter import (
    Adapted,
    Shape,
    first_line,
    stated_interpolation,
    stated_scaling,
    unavailable,
)
from tfzsl.errors import InputError, import_extra
from tfzsl.formats.presets import is_preset, preset_json, require_file


def build(name: str, shape: Shape, pretrained: bool) -> Adapted:
    keras_hub = import_extra("keras_hub", "hub", f"--backbone {name}")
    config = preset_json(name, "config.json") if is_preset(name) else {}
    if is_preset(name):
        require_file(name, "config.json")
    try:
        network = keras_hub.models.Backbone.from_preset(name, load_weights=pretrained, image_shape=shape)
    except Exception as error:  # Each hub client and each converter has its own errors.
        raise _explained(name, config, error, shape[0]) from error
    outputs = network.outputs
    if len(network.inputs) != 1 or len(network.inputs[0].shape) != 4 or len(outputs) != 1:
        raise _unsupported(name, config)
    return network, _scaling(keras_hub, name, config) | (stated_interpolation(name) if is_preset(name) else {})


def _scaling(keras_hub: Any, name: str, config: dict[str, Any]) -> dict[str, Any]:
    if "model_type" in config:
        return stated_scaling(name)
    try:
        converter = keras_hub.layers.ImageConverter.from_preset(name)
    except (OSError, ValueError, KeyError):
        converter = None
    if converter is None or converter.scale is None:
        raise InputError(
            f"--backbone {name}: does not state its pixel scaling, and a guess would spoil its features. "
            "Choose another preset, or in Python pass a Keras model that scales pixels itself as `backbone=`."
        )
    offset = 0.0 if converter.offset is None else converter.offset
    scale, offset = (np.broadcast_to(values, 3).tolist() for values in (converter.scale, offset))
    return {"scale": scale, "offset": offset, "bgr": False}


def _explained(name: str, config: dict[str, Any], error: Exception, size: int) -> InputError:
    if "has no converter" in str(error) or "image_shape" in str(error):
        return _unsupported(name, config)
    stated_size = config.get("image_size", size)
    if isinstance(error, ValueError) and stated_size != size:
        return InputError(
            f"--backbone {name}: cannot be built for images of {size} pixels ({first_line(error)}). "
            f"Pass --image-size {stated_size}."
        )
    return unavailable(name, error)


def _unsupported(name: str, config: dict[str, Any]) -> InputError:
    kind = config.get("model_type") or config.get("architecture") or config.get("class_name") or "unknown"
    return InputError(
        f"--backbone {name}: the model is there, but its architecture ({kind}) is not supported as an image backbone. "
        "Choose one such as hf://timm/resnet50.a1_in1k, hf://facebook/dinov2-small or "
        "hf://google/siglip-base-patch16-224."
    )
