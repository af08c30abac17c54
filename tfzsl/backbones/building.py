"""Builds a backbone by name, through the adapter of its family."""

from pathlib import Path

from tfzsl.backbones import applications, built_in, hub
from tfzsl.backbones.adapter import first_line
from tfzsl.backbones.backbone import Backbone
from tfzsl.errors import InputError


def build_backbone(name: str, weights: str, image_size: int) -> Backbone:
    """Builds a backbone.

    Args:
        name: `pixels`, `small`, a `keras.applications` name, or a KerasHub preset such as `hf://owner/model`.
        weights: `pretrained`, `none` or the path of a weights file.
        image_size: The side of the square that images are resized to.
    """
    if weights not in ("pretrained", "none") and not Path(weights).is_file():
        raise InputError(f"--weights {weights}: no such file. Give a .weights.h5 file, 'pretrained' or 'none'.")
    family = built_in if name in built_in.NAMES else hub if "://" in name else applications
    network, preprocessing = family.build(name, (image_size, image_size, 3), pretrained=weights == "pretrained")
    if weights not in ("pretrained", "none"):
        try:
            network.load_weights(weights)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"--weights {weights}: does not fit {name} ({first_line(error)}). "
                "Give weights saved from this network without its classification top."
            ) from error
    record = {"name": name, "weights": weights, "image_size": image_size, "preprocessing": preprocessing}
    return Backbone(network, record)
