"""Converts a Keras model to LiteRT, and runs it."""

import contextlib
import io
import os
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import for_another_runtime
from tfzsl.backbones.families.adapter import first_line
from tfzsl.backbones.onnx_graphs import Outputs, quietly
from tfzsl.backbones.plain_layers import plain_grouped_convolutions
from tfzsl.errors import InputError, import_extra

_MOST_WEIGHTS = 500_000_000  # The converter takes one protobuf message, which holds 2 GB.


def require_litert(purpose: str) -> None:
    import_extra("ai_edge_litert", "litert", purpose)


def write_litert(model: keras.Model, outputs: Outputs, spec: tf.TensorSpec, path: Path, int8_scope: str | None) -> None:
    """As `write_onnx`, except that this converter quantises every large matrix, and not only those of one layer."""
    if model.count_params() > _MOST_WEIGHTS:
        raise InputError(f"LiteRT holds at most {_MOST_WEIGHTS:,} weights in a file. Choose a smaller backbone.")
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    try:
        with (
            plain_grouped_convolutions(model),
            for_another_runtime(),
            quietly(),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            graph = tf.function(outputs, input_signature=[spec], autograph=False).get_concrete_function()
            converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], module)
            converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8_scope else []
            converted = converter.convert()
    except OSError:
        raise
    except Exception as error:  # The converter's errors share no base class.
        raise InputError(
            f"The model cannot be converted to LiteRT ({first_line(error)}). Use another format, or another backbone."
        ) from error
    path.write_bytes(converted)


def litert_runner(path: Path) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    from ai_edge_litert.interpreter import Interpreter

    threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or os.cpu_count() or 1)
    signature = Interpreter(model_content=path.read_bytes(), num_threads=threads).get_signature_runner()
    (taken,) = signature.get_input_details()
    return lambda samples: signature(**{taken: samples})
