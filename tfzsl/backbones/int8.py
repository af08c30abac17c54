"""A backbone in 8 bits, which is converted once and kept in the cache."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.onnx_graphs import onnx_runner, require_onnx, write_onnx
from tfzsl.errors import InputError
from tfzsl.files import atomic, cache_folder, locked, remove_partials
from tfzsl.progress import log

# Changes with the way of rounding, so that the cache's earlier models and features are not used.
QUANTISATION = "int8, 1"
_LEAST_COSINE = 0.9


def quantised_backbone(backbone: Backbone, identity: str) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function from pixels to features. `identity` stands for the weights."""
    require_onnx("--int8")
    path = cache_folder("int8") / f"{identity}.onnx"
    with locked(path.parent, wait=True):
        if not path.exists():
            log.info("Converting %s to 8 bits. This is done once.", backbone.record["name"])
            remove_partials(path.parent)
            spec = tf.TensorSpec((None, backbone.image_size, backbone.image_size, 3), name="pixels")
            with atomic(path) as partial:
                write_onnx(backbone, lambda pixels: {"features": backbone(pixels)}, spec, partial, backbone.name)
                _require_likeness(backbone, partial)
    try:
        run = onnx_runner(path)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{path}: damaged. Delete it, and the backbone is converted again.") from error
    return lambda pixels: run(pixels)["features"]


def probe_pixels(backbone: Backbone, count: int) -> np.ndarray:
    """Returns smooth patches of colour, which a network takes more like a photo than it does noise."""
    coarse = np.random.default_rng(0).uniform(0, 255, (count, 7, 7, 3))
    return np.stack([backbone.resize(tf.constant(each, tf.float32)) for each in coarse])


def _require_likeness(backbone: Backbone, path: Path) -> None:
    pixels = probe_pixels(backbone, 2)
    exact, rounded = np.asarray(backbone(pixels)), onnx_runner(path)(pixels)["features"]
    cosines = np.sum(exact * rounded, axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)
    if not cosines.min() >= _LEAST_COSINE:
        raise InputError(
            f"--int8: {backbone.record['name']} gives other features in 8 bits (a cosine of {cosines.min():.2f}). "
            "Leave the flag out."
        )
