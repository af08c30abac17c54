"""Streams images from disk through tf.data."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfzsl.formats.images import read_image
from tfzsl.pipelines.untuned import untuned

ImageSource = str | Path | bytes


def resize(pixels: tf.Tensor, size: int) -> tf.Tensor:
    """Squashes one image to float32 `[size, size, 3]`. Training, prediction and the export all use this."""
    return tf.ensure_shape(tf.image.resize(pixels, (size, size), antialias=True), (size, size, 3))


def load(images: Sequence[ImageSource], index: tf.Tensor, size: int) -> tf.Tensor:
    """Decodes and resizes `images[index]`. The list stays in Python, so the graph does not grow with it."""
    pixels = tf.numpy_function(lambda i: read_image(images[int(i)]), [index], tf.uint8, stateful=False)
    return resize(tf.ensure_shape(pixels, (None, None, 3)), size)


def image_batches(images: Sequence[ImageSource], size: int, batch_size: int) -> tf.data.Dataset:
    """Returns the images in order, without augmentation."""
    dataset = untuned(tf.data.Dataset.range(len(images)))
    dataset = dataset.map(lambda index: load(images, index, size), num_parallel_calls=tf.data.AUTOTUNE)
    return dataset.batch(batch_size).prefetch(2)


def augment(pixels: tf.Tensor, mirrored: tf.Tensor, degrees: tf.Tensor, side: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    """Mirrors, turns and crops each square image of a batch in one transform. The caller draws the random values.

    `side` is the crop's share of the image's side. `place`, `[batch, 2]` from -1 to 1, moves it from edge to edge.
    """
    centre = (pixels.shape[1] - 1) / 2
    radians = degrees * np.float32(math.pi / 180)
    cos, sin, direction = side * tf.cos(radians), side * tf.sin(radians), tf.where(mirrored, -1.0, 1.0)
    # Each row maps an output position to the input position that it reads.
    xx, xy, yx, yy = direction * cos, -direction * sin, sin, cos
    zero = tf.zeros_like(cos)
    x, y = tf.unstack(place * (1 - side)[:, None], 2, axis=1)
    transforms = tf.stack([xx, xy, centre * (1 - xx - xy + x), yx, yy, centre * (1 - yx - yy + y), zero, zero], axis=1)
    turned = tf.raw_ops.ImageProjectiveTransformV3(
        images=pixels,
        transforms=transforms,
        output_shape=pixels.shape[1:3],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.ensure_shape(turned, pixels.shape)
