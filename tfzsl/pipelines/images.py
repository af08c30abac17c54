"""Decodes and resizes images for a backbone that only reads them."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfzsl.formats.images import read_image

ImageSource = str | Path | bytes


@dataclass(frozen=True)
class Resize:
    """Squashes one image to float32 `[size, size, 3]`. Extraction, prediction and the export all use this."""

    size: int
    interpolation: str = "bilinear"

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        resized = tf.image.resize(pixels, (self.size, self.size), self.interpolation, antialias=True)
        in_range = resized if self.interpolation == "bilinear" else tf.clip_by_value(resized, 0, 255)
        return tf.ensure_shape(in_range, (self.size, self.size, 3))


def image_batches(images: Sequence[ImageSource], resize: Resize, batch_size: int) -> Iterator[np.ndarray]:
    """Yields the images in order, without augmentation. The next batch is decoded while one is in use."""
    resized = _traced(resize)

    def load(image: ImageSource) -> np.ndarray:
        return resized(tf.constant(read_image(image))).numpy()

    if len(images) == 1:  # Starting a thread would take longer than a small image does.
        yield load(images[0])[None]
        return
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        upcoming = pool.map(load, images[:batch_size])
        for start in range(batch_size, len(images) + batch_size, batch_size):
            batch, upcoming = upcoming, pool.map(load, images[start : start + batch_size])
            yield np.stack(list(batch))


@functools.cache
def _traced(resize: Resize) -> Callable[[tf.Tensor], tf.Tensor]:
    return tf.function(resize.__call__, autograph=False).get_concrete_function(tf.TensorSpec((None, None, 3), tf.uint8))
