"""KerasHub's presets, such as `hf://timm/resnet50.a1_in1k`."""

import numpy as np

from tfzsl.backbones.adapter import Adapted, Shape, unavailable
from tfzsl.errors import import_extra
from tfzsl.progress import log

_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build(name: str, shape: Shape, pretrained: bool) -> Adapted:
    keras_hub = import_extra("keras_hub", "hub", f"--backbone {name}")
    try:
        network = keras_hub.models.Backbone.from_preset(name, load_weights=pretrained, image_shape=shape)
    except Exception as error:  # Each hub client has its own errors.
        raise unavailable(name, error) from error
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
