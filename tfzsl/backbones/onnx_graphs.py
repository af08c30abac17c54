"""Converts a Keras model to ONNX, and runs it."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import for_another_runtime
from tfzsl.backbones.families.adapter import first_line
from tfzsl.backbones.plain_layers import plain_grouped_convolutions
from tfzsl.errors import InputError, import_extra

_OPSET = 17
_MOST_WEIGHTS = 500_000_000  # An ONNX file is one protobuf message, which holds 2 GB.
Outputs = Callable[[tf.Tensor], dict[str, tf.Tensor]]


def require_onnx(purpose: str) -> None:
    for module in ("onnx", "onnxruntime", "tf2onnx"):
        import_extra(module, "onnx", purpose)


def write_onnx(model: keras.Model, outputs: Outputs, spec: tf.TensorSpec, path: Path, int8_scope: str | None) -> None:
    """Writes `outputs`, a function that uses the model's weights. The layer named `int8_scope` is quantised."""
    import onnxruntime

    from tfzsl.backbones.quantising import quantise

    if model.count_params() > _MOST_WEIGHTS:
        raise InputError(f"ONNX holds at most {_MOST_WEIGHTS:,} weights in a file. Choose a smaller backbone.")
    with quietly(), tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        # This level folds the constants, and uses no operation that only ONNX Runtime has.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded := Path(scratch, "float.onnx") if int8_scope else path)
        options.log_severity_level = 3
        try:
            onnxruntime.InferenceSession(_converted(model, outputs, spec), options, ["CPUExecutionProvider"])
        except OSError:
            raise
        except Exception as error:  # The converter's and the runtime's errors share no base class.
            raise InputError(
                f"The model cannot be converted to ONNX ({first_line(error)}). Use a SavedModel, or another backbone."
            ) from error
        if int8_scope:
            quantise(folded, path, int8_scope)


def onnx_runner(path: Path) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Runs one sample at a time. Values are rounded to 8 bits by their range, which a batch would share."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # Kernels are then unpacked only once.
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    taken, given = session.get_inputs()[0].name, [output.name for output in session.get_outputs()]

    def run(samples: np.ndarray) -> dict[str, np.ndarray]:
        answers = [session.run(given, {taken: sample[None]}) for sample in samples]
        return dict(zip(given, map(np.concatenate, zip(*answers, strict=True)), strict=True))

    return run


def _converted(model: keras.Model, outputs: Outputs, spec: tf.TensorSpec) -> bytes:
    """The weights go in as inputs and are filled in afterwards, since the converter copies its graph many times."""
    import onnx
    import tf2onnx

    @tf.function(autograph=False)
    def with_weights(inputs: tf.Tensor, *values: tf.Tensor) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(list(zip(model.weights, values, strict=True))):
            return outputs(inputs)

    weights = {f"weight_{index}": weight for index, weight in enumerate(model.weights)}
    specs = [spec, *(tf.TensorSpec(weight.shape, weight.dtype, name) for name, weight in weights.items())]
    with plain_grouped_convolutions(model), for_another_runtime():
        converted, _ = tf2onnx.convert.from_function(
            with_weights, specs, opset=_OPSET, custom_op_handlers={"Erfc": (_erfc, [])}
        )
    graph = converted.graph
    graph.initializer.extend(onnx.numpy_helper.from_array(weight.numpy(), name) for name, weight in weights.items())
    del graph.input[1:]
    return bytes(converted.SerializeToString())


def _erfc(graph: Any, node: Any, name: str, arguments: list[Any]) -> None:
    """GELU needs it, and ONNX has only erf."""
    one, erf = graph.make_const(f"{name}/one", np.array(1, np.float32)), graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


@contextmanager
def quietly() -> Iterator[None]:
    """Both tools log advice for their own users, and one of them sets up the root logger to do it."""
    handlers, before = logging.root.handlers[:], logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)
        logging.root.handlers[:] = handlers
