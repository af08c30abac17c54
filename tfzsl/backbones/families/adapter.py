"""What the families' adapters share. Each has a `build` that returns a network and its pixel scaling."""

from typing import Any

import keras
import numpy as np

from tfzsl.errors import InputError
from tfzsl.formats.presets import preset_json

Shape = tuple[int, int, int]
Adapted = tuple[keras.Model, dict[str, Any]]


def stated_scaling(preset: str) -> dict[str, Any]:
    """Returns the pixel scaling in a Hugging Face model's `preprocessor_config.json`."""
    stated = preset_json(preset, "preprocessor_config.json")
    if not stated.get("do_normalize", True):
        stated |= {"image_mean": 0.0, "image_std": 1.0}
    try:
        mean, deviation = (np.broadcast_to(np.array(stated[key], float), 3) for key in ("image_mean", "image_std"))
        top = round(1 / stated.get("rescale_factor", 1 / 255), 6) if stated.get("do_rescale", True) else 1
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        raise InputError(
            f"--backbone {preset}: does not state its pixel scaling, and a guess would spoil its features. "
            "Give a copy of it with `image_mean` and `image_std` in a preprocessor_config.json."
        ) from None
    return {"scale": (1 / (top * deviation)).tolist(), "offset": (-mean / deviation).tolist(), "bgr": False}


def stated_interpolation(preset: str) -> dict[str, str]:
    """Returns the resize method in a Hugging Face model's config, if it has one that tfzsl has too."""
    stated = preset_json(preset, "config.json").get("pretrained_cfg", {}).get("interpolation")  # As timm writes it.
    if "model_type" in preset_json(preset, "config.json"):
        stated = {2: "bilinear", 3: "bicubic"}.get(preset_json(preset, "preprocessor_config.json").get("resample", 0))
    return {"interpolation": stated} if stated in ("bilinear", "bicubic") else {}


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"--backbone {name}: its weights could not be fetched ({first_line(error)}). Check the network, "
        "pass a downloaded file with --weights FILE, choose another backbone such as hf://timm/resnet50.a1_in1k, "
        "or start from random weights with --weights none."
    )


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:240]
