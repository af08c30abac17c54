"""Builds a backbone by name, through the adapter of its family."""

from pathlib import Path

import keras

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone, read_backbone
from tfzsl.backbones.families import applications, built_in, hub
from tfzsl.backbones.families.adapter import first_line
from tfzsl.backbones.image_text import family_of
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest
from tfzsl.errors import InputError
from tfzsl.formats.presets import is_preset, weights_files


def backbone_for(dataset: Dataset, name: str, weights: str, image_size: int, seed: int = 0) -> Backbone:
    """Reads the backbone that a dataset brings, or else builds it. `seed` fixes random weights."""
    if dataset.backbone_file:
        return read_backbone(dataset.backbone_file)
    keras.utils.set_random_seed(seed)
    return build_backbone(name, weights, image_size)


def build_backbone(name: str, weights: str, image_size: int) -> Backbone:
    """Builds a backbone.

    Args:
        name: `pixels`, `small`, a `keras.applications` name, or a preset: `hf://owner/model` or a folder.
        weights: `pretrained`, `none` or the path of a weights file.
        image_size: The side of the square that images are resized to.
    """
    if weights not in ("pretrained", "none") and not Path(weights).is_file():
        raise InputError(f"--weights {weights}: no such file. Give a .weights.h5 file, 'pretrained' or 'none'.")
    devices.set_up()
    text_family = family_of(name)
    is_preset_name = "://" in name or is_preset(name)
    family = built_in if name in built_in.NAMES else text_family or (hub if is_preset_name else applications)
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
    if files := weights_files(name, weights):
        record["digest"] = files_digest(files)
    if text_family:
        record["has_text_tower"] = True
    if type(network).__name__ == "ViTBackbone":
        record["pooling"] = "class_token"  # It alone was trained to stand for the image.
    return Backbone(network, record)
