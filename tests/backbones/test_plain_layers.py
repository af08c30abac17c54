import keras
import numpy as np
import pytest
import tensorflow as tf

from tfzsl.backbones.plain_layers import flatten_products


def operations(network, shape):
    graph = tf.function(network).get_concrete_function(tf.TensorSpec((None, *shape))).graph
    return {operation.type for operation in graph.get_operations()}


@pytest.mark.parametrize(
    ("shape", "options", "is_product"),
    [
        ((12, 20, 3), {"kernel_size": (3, 4), "strides": (3, 4)}, True),
        ((12, 12, 3), {"kernel_size": 4, "strides": 4, "padding": "same", "activation": "relu"}, True),
        ((13, 12, 3), {"kernel_size": 4, "strides": 4}, False),
        ((12, 13, 3), {"kernel_size": 4, "strides": 4, "padding": "same"}, False),
        ((12, 12, 3), {"kernel_size": 4, "strides": 2}, False),
    ],
)
def test_a_convolution_of_whole_patches_is_a_product_with_the_same_result(shape, options, is_product):
    network = keras.Sequential(
        [keras.Input(shape), keras.layers.Conv2D(5, bias_initializer="random_normal", **options)]
    )
    pixels = np.random.default_rng(0).normal(size=(2, *shape)).astype("float32")
    expected = network(pixels)
    flatten_products(network)
    np.testing.assert_allclose(network(pixels), expected, atol=1e-5)
    assert ("Conv2D" not in operations(network, shape)) == is_product


@pytest.mark.parametrize(
    "options", [{}, {"use_causal_mask": True}, {"attention_mask": np.tri(5, dtype=bool)[None, ::-1]}]
)
def test_attention_and_normalisation_give_the_results_of_keras(options):
    inputs = keras.Input((5, 6))
    tokens = keras.layers.LayerNormalization(beta_initializer="normal", gamma_initializer="normal", epsilon=0.1)(inputs)
    attention = keras.layers.MultiHeadAttention(
        2, 4, value_dim=4, kernel_initializer=keras.initializers.RandomNormal(0, 3)
    )
    network = keras.Model(inputs, attention(tokens, tokens, **options))
    given = np.random.default_rng(0).normal(size=(2, 5, 6)).astype("float32")
    expected = network(given)
    flatten_products(network)
    np.testing.assert_allclose(network(given), expected, atol=1e-4)
    assert ("Einsum" in operations(network, (5, 6))) == bool(options)
