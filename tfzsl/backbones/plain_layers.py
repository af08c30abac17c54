"""Has some of Keras's layers compute in a plainer way. Their results, and how they are saved, stay as they are."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfzsl.keras_files import layers_of

PATCH_PRODUCT = "patch_product"
# How many axes the product sums over, for the two projections of `MultiHeadAttention`.
_SUMMED_AXES = {"abc,cde->abde": 1, "abcd,cde->abe": 2}


def flatten_products(network: keras.layers.Layer) -> None:
    """Makes each dense layer, and each convolution of separate patches, one matrix product for the whole batch.

    Keras multiplies each image's tokens apart, which is a quarter slower on a CPU, and which converters do not
    quantise. With AVX2, oneDNN can take seconds over a convolution with a kernel as large as a patch.
    """
    for layer in layers_of(network):
        if type(layer) is keras.layers.Dense:
            layer.call = partial(_product, layer, 1)
        elif type(layer) is keras.layers.EinsumDense and layer.built and (summed := _SUMMED_AXES.get(layer.equation)):
            layer.call = partial(_product, layer, summed)
        elif type(layer) is keras.layers.Conv2D and _takes_patches(layer):
            layer.convolution_op = partial(_patch_product, layer)
        elif type(layer) is keras.layers.LayerNormalization and _is_usual(layer):
            layer.call = partial(_normalised, layer)
        elif type(layer) is keras.layers.MultiHeadAttention and not layer.dropout:
            layer._compute_attention = partial(_attention, layer)


def _is_usual(layer: keras.layers.LayerNormalization) -> bool:
    return layer.axis in (-1, [-1]) and layer.scale and layer.center and not layer.rms_scaling


def _normalised(layer: keras.layers.LayerNormalization, inputs: Any) -> Any:
    """These are the very steps that ONNX Runtime knows for one operation."""
    rows = ops.reshape(ops.cast(inputs, "float32"), (-1, inputs.shape[-1]))
    centred = rows - tf.reduce_mean(rows, -1, keepdims=True)
    scaled = centred / tf.sqrt(tf.reduce_mean(centred**2, -1, keepdims=True) + layer.epsilon)
    outputs = ops.cast(scaled * layer.gamma + layer.beta, layer.compute_dtype)
    return ops.reshape(outputs, ops.shape(inputs) if None in inputs.shape[1:] else (-1, *inputs.shape[1:]))


def _attention(
    layer: Any, query: Any, key: Any, value: Any, mask: Any, training: Any, *wishes: Any, **named: Any
) -> Any:
    """Two batched products. Keras's einsums are slower, and become forty operations in ONNX."""
    if mask is not None or any([*wishes, *named.values()]) or len(query.shape) != 4:
        return type(layer)._compute_attention(layer, query, key, value, mask, training, *wishes, **named)
    query, key, value = (tf.transpose(each, (0, 2, 1, 3)) for each in (query * layer.key_dim**-0.5, key, value))
    weights = tf.nn.softmax(tf.cast(tf.matmul(query, key, transpose_b=True), tf.float32))
    return tf.transpose(tf.cast(weights, value.dtype) @ value, (0, 2, 1, 3)), None


def has_convolutions(network: keras.layers.Layer) -> bool:
    kinds = keras.layers.Conv2D, keras.layers.DepthwiseConv2D, keras.layers.SeparableConv2D
    return any(isinstance(layer, kinds) and "convolution_op" not in vars(layer) for layer in layers_of(network))


def _takes_patches(layer: keras.layers.Conv2D) -> bool:
    is_plain = layer.groups == 1 and layer.data_format == "channels_last"
    return is_plain and layer.kernel_size == layer.strides != (1, 1)


def _patch_product(layer: keras.layers.Conv2D, inputs: Any, kernel: Any) -> Any:
    (high, wide, channels, filters), (height, width) = kernel.shape, inputs.shape[1:3]
    if height is None or width is None or height % high or width % wide:
        return keras.layers.Conv2D.convolution_op(layer, inputs, kernel)
    patches = ops.transpose(ops.reshape(inputs, (-1, high, width // wide, wide * channels)), (0, 2, 1, 3))
    rows, kernel = ops.reshape(patches, (-1, high * wide * channels)), ops.reshape(kernel, (-1, filters))
    outputs = tf.matmul(rows, kernel, name=PATCH_PRODUCT)
    return ops.reshape(outputs, (-1, height // high, width // wide, filters))


def _product(layer: Any, summed: int, inputs: Any, training: bool | None = None) -> Any:
    kernel = ops.convert_to_tensor(layer.kernel)
    width, produced, kept = math.prod(kernel.shape[:summed]), kernel.shape[summed:], tuple(inputs.shape[1:-summed])
    outputs = ops.matmul(ops.reshape(inputs, (-1, width)), ops.reshape(kernel, (width, -1)))
    outputs = ops.reshape(outputs, (*(ops.shape(inputs)[:-summed] if None in kept else (-1, *kept)), *produced))
    # After the reshape the bias is not fused with the product. With AVX2, oneDNN's fused kernel is half as fast.
    outputs = outputs if layer.bias is None else ops.add(outputs, layer.bias)
    if layer.activation is keras.activations.gelu:  # TensorFlow's own takes erfc, which is three times as slow.
        return outputs * (1 + ops.erf(outputs / math.sqrt(2))) * 0.5
    return outputs if layer.activation is None else layer.activation(outputs)


@contextmanager
def plain_grouped_convolutions(backbone: keras.Model | None) -> Iterator[None]:
    """Keras compiles grouped convolutions, as in ConvNeXt and MobileNet, with XLA, which no export can hold."""
    layers = [] if backbone is None else layers_of(backbone)
    grouped = [layer for layer in layers if isinstance(layer, keras.layers.Conv2D) and layer.groups > 1]
    for layer in grouped:
        layer.convolution_op = partial(_convolve, layer)
    try:
        yield
    finally:
        for layer in grouped:
            del layer.convolution_op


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
