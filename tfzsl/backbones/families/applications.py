"""The networks of `keras.applications`."""

import inspect

import keras
import numpy as np

from tfzsl.backbones.families.adapter import Adapted, Shape, first_line, unavailable
from tfzsl.errors import InputError, suggestion


def build(name: str, shape: Shape, pretrained: bool) -> Adapted:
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
        raise InputError(f"--backbone {name}: {first_line(error)} Change --image-size or --weights.") from error
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise unavailable(name, error) from error
    # Every family's preprocess_input is affine in each channel, so three colours describe it.
    colours = np.array([[[[0, 0, 0], [255, 255, 255], [255, 0, 0]]]], np.float64)
    black, white, red = np.asarray(family.preprocess_input(colours))[0, 0]
    return network, {
        "scale": ((white - black) / 255).tolist(),
        "offset": black.tolist(),
        "bgr": bool(red[2] > black[2]),
    }
