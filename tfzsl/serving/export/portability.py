"""Keeps XLA and Python out of an export. TF Serving would load such a model, and fail on its first request."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfzsl.keras_files import layers_of


@contextmanager
def plain_grouped_convolutions(backbone: keras.Model | None) -> Iterator[None]:
    """Keras compiles grouped convolutions, as in ConvNeXt and MobileNet, with XLA. TensorFlow can run them without."""
    layers = [] if backbone is None else layers_of(backbone)
    grouped = [layer for layer in layers if isinstance(layer, keras.layers.Conv2D) and layer.groups > 1]
    for layer in grouped:
        layer.convolution_op = partial(_convolve, layer)
    try:
        yield
    finally:
        for layer in grouped:
            del layer.convolution_op


def unservable_operations(folder: Path) -> list[str]:
    """Names what needs XLA or Python, anywhere in a SavedModel."""
    found = set()
    for graph in saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs:
        functions = graph.graph_def.library.function
        nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
        found |= {node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op}
        if any("_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b for each in (*nodes, *functions)):
            found.add("a function compiled with XLA")
    return sorted(found)


def _convolve(layer: keras.layers.Conv2D, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    kernel, padding = tf.convert_to_tensor(kernel), layer.padding.upper()
    if layer.groups == inputs.shape[-1] and len(set(layer.strides)) == 1:  # This kernel is many times as fast.
        by_channel = tf.reshape(kernel, (*kernel.shape[:2], layer.groups, -1))
        return tf.nn.depthwise_conv2d(
            inputs, by_channel, (1, *layer.strides, 1), padding, dilations=layer.dilation_rate
        )
    # TensorFlow's own grouped kernel fails once the graph optimiser has fused it with the bias.
    groups = zip(tf.split(inputs, layer.groups, axis=-1), tf.split(kernel, layer.groups, axis=-1), strict=True)
    return tf.concat(
        [tf.nn.conv2d(*group, layer.strides, padding, dilations=layer.dilation_rate) for group in groups], -1
    )
