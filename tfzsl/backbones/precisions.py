"""Runs a backbone with fewer bits, which is faster on a CPU: in bfloat16, or in 8 bits through ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.onnx_graphs import onnx_runner, require_onnx, write_onnx
from tfzsl.errors import InputError
from tfzsl.files import atomic, cache_folder, locked, remove_partials
from tfzsl.progress import log

Runner = Callable[[np.ndarray], Any]
# These change with the way of rounding, so that the cache's earlier models and features are not used.
BFLOAT16, INT8 = "bfloat16, 1", "int8, 2"
_WEIGHTS_THAT_REPAY_BFLOAT16 = 5_000_000
_LEAST_BFLOAT16_COSINE, _LEAST_INT8_COSINE = 0.998, 0.9


def in_bfloat16(backbone: Backbone, graph: tf.types.experimental.ConcreteFunction) -> Runner | None:
    """Returns the backbone's graph with its products in bfloat16, unless that gains nothing or spoils the features."""
    if backbone.count_params() < _WEIGHTS_THAT_REPAY_BFLOAT16:
        return None
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.auto_mixed_precision_onednn_bfloat16 = "ON"

    def run(pixels: np.ndarray) -> tf.Tensor:
        # The option belongs to this call. Set through tf.config, it would reach every graph of the process.
        arguments, options = [tf.constant(pixels), *graph.captured_inputs], config.SerializeToString()
        return tf.raw_ops.StatefulPartitionedCall(args=arguments, Tout=[tf.float32], f=graph, config_proto=options)[0]

    return run if _least_cosine(backbone, run) >= _LEAST_BFLOAT16_COSINE else None


def in_int8(load: Callable[[], Backbone], identity: str) -> Runner:
    """The backbone is loaded and converted only once, and then kept in the cache. `identity` stands for it."""
    require_onnx("--int8")
    if devices.has_gpu():
        log.warning("--int8 runs on the CPU, and leaves the GPU idle. It is probably faster to leave the flag out.")
    path = cache_folder("int8") / f"{identity}.onnx"
    with locked(path.parent, wait=True):
        if not path.exists():
            _convert(load(), path)
    try:
        return _features_from(path)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{path}: damaged. Delete it, and the backbone is converted again.") from error


def require_likeness(backbone: Backbone, run: Runner) -> None:
    """Refuses a network that 8 bits break. What they cost a sound one shows only on photos."""
    if not (cosine := _least_cosine(backbone, run)) >= _LEAST_INT8_COSINE:
        raise InputError(
            f"--int8: {backbone.record['name']} gives other features in 8 bits (a cosine of {cosine:.2f}). "
            "Leave the flag out."
        )


def probe_pixels(backbone: Backbone, count: int) -> np.ndarray:
    """Returns smooth patches of colour, which a network takes more like a photo than it does noise."""
    coarse = np.random.default_rng(0).uniform(0, 255, (count, 7, 7, 3))
    return np.stack([backbone.resize(tf.constant(each, tf.float32)) for each in coarse])


def _convert(backbone: Backbone, path: Path) -> None:
    log.info("Converting %s to 8 bits. This is done once.", backbone.record["name"])
    remove_partials(path.parent)
    spec = tf.TensorSpec((None, backbone.image_size, backbone.image_size, 3), name="pixels")
    with atomic(path) as partial:
        write_onnx(backbone, lambda pixels: {"features": backbone(pixels)}, spec, partial, backbone.name)
        require_likeness(backbone, _features_from(partial))


def _features_from(path: Path) -> Runner:
    run = onnx_runner(path)
    return lambda pixels: run(pixels)["features"]


def _least_cosine(backbone: Backbone, run: Runner) -> float:
    pixels = probe_pixels(backbone, 2)
    exact, rounded = np.asarray(backbone(pixels)), np.asarray(run(pixels))
    return float(np.min(np.vecdot(exact, rounded) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)))
