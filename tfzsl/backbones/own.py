"""A user's own Keras model as the backbone."""

import hashlib

import keras
import numpy as np

from tfzsl.backbones import DEFAULT_IMAGE_SIZE, OWN_BACKBONE
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.families.adapter import first_line
from tfzsl.data.checks import check_limit
from tfzsl.errors import InputError
from tfzsl.keras_files import saved_and_reloaded
from tfzsl.limits import MAX_FEATURE_WIDTH


def adapt(model: keras.Model, image_size: int | None) -> Backbone:
    """Returns a copy of a model that takes RGB pixels from 0 to 255. The user's own is never changed."""
    inputs = getattr(model, "inputs", None) or []
    size = image_size or (inputs and len(inputs[0].shape) == 4 and inputs[0].shape[1]) or DEFAULT_IMAGE_SIZE
    pixels = keras.Input((size, size, 3))
    try:
        outputs = model(pixels)
        if not isinstance(outputs, keras.KerasTensor) or outputs.ndim < 2 or outputs.shape[-1] is None:
            raise ValueError("it does not return one tensor of a known width")
    except Exception as error:  # The model's own code may raise anything.
        raise InputError(
            f"backbone: {model.name} cannot turn images of {size} by {size} pixels into features "
            f"({first_line(error)}). Give a model with one RGB input and one output, or another `image_size`."
        ) from error
    check_limit(f"backbone: {model.name}", outputs.shape[-1], MAX_FEATURE_WIDTH, "features")
    # A model that knows its own graph stays unwrapped, so that `freeze_until` sees its layers' names.
    has_graph = inputs and None not in inputs[0].shape[1:]
    network = keras.Model(inputs[0], model.outputs[0]) if has_graph else keras.Model(pixels, outputs)
    scaling = {"scale": [1.0] * 3, "offset": [0.0] * 3, "bgr": False}
    record = {"name": OWN_BACKBONE, "weights": "", "image_size": size, "preprocessing": scaling}
    backbone = saved_and_reloaded(Backbone(network, record), "backbone")
    backbone.record = record | {"weights": _digest(backbone)}
    return backbone


def _digest(backbone: Backbone) -> str:
    """Identifies the network in the cache. Layer names change between builds, so an output stands for its graph."""
    digest = hashlib.sha256()
    noise = np.random.default_rng(0).uniform(0, 255, (1, backbone.image_size, backbone.image_size, 3))
    for values in (*backbone.get_weights(), np.float16(backbone(noise))):
        digest.update(np.ascontiguousarray(values).tobytes())
    return digest.hexdigest()[:24]
