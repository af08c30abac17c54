"""Shows where in a photo a score comes from: a late layer's values times the score's gradient."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf
from keras.layers import Layer
from PIL import Image
from scipy.ndimage import binary_erosion, gaussian_filter

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone
from tfzsl.formats.images import read_image
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.images import ImageSource, image_batches

Score = Callable[[tf.Tensor, slice], tf.Tensor]
_BATCH_SIZE = 8
_BLUR = 1 / 16  # Of a photo's side. A transformer gathers what it knows of an object in a few of its patches.
_LEAST_LIGHT, _OUTLINED_FROM, _OUTLINE = 0.3, 0.5, (255, 221, 0)
_mapping = threading.Lock()
_mapped_layers: WeakKeyDictionary[Backbone, list[Layer]] = WeakKeyDictionary()


@devices.advising_on_memory()
def heat_maps(backbone: Backbone, images: Sequence[ImageSource], score: Score) -> list[np.ndarray]:
    """Returns for each image a square float32 grid that spans it, from 0 up to 1 where it adds most to the score.

    Args:
        score: Maps some images' features `[n, width]` and their places among `images` to `[n]`, differentiably.
    """
    maps: list[np.ndarray] = []
    with _mapping:
        if backbone not in _mapped_layers:
            _mapped_layers[backbone] = _last_grid_that_counts(backbone)
        for pixels in image_batches(images, backbone.resize, _BATCH_SIZE):
            with _watching(_mapped_layers[backbone]) as (tape, grids):
                if not _mapped_layers[backbone]:
                    tape.watch(pixels := tf.constant(pixels))
                scores = score(backbone(pixels), slice(len(maps), len(maps) + len(pixels)))
            maps += map(_scaled, _contributions(tape, scores, grids[-1][1] if grids else pixels)[: len(pixels)])
    return maps


def drawn_over(image: ImageSource, heat_map: np.ndarray, longest_side: int) -> Image.Image:
    """Returns the photo, no larger than `longest_side`, dimmed where the map is weak and outlined where strong."""
    photo = Image.fromarray(read_image(image, at_least=longest_side))
    photo.thumbnail((longest_side, longest_side))
    stretched = Image.fromarray(heat_map.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC)
    heat = np.asarray(stretched).clip(0, 1)
    light = _LEAST_LIGHT + (1 - _LEAST_LIGHT) * (heat / _OUTLINED_FROM).clip(max=1)[..., None]
    pixels, is_strong = (np.asarray(photo) * light).astype(np.uint8), heat >= _OUTLINED_FROM
    # Light alone would not show on a dark object, and could be taken for the photo's own.
    pixels[is_strong & ~binary_erosion(is_strong, iterations=1 + max(photo.size) // 400, border_value=1)] = _OUTLINE
    return Image.fromarray(pixels)


def _scaled(contributions: np.ndarray) -> np.ndarray:
    heat = gaussian_filter(contributions, _BLUR * len(contributions)).clip(min=0)
    return heat / (heat.max() or 1)


def _last_grid_that_counts(backbone: Backbone) -> list[Layer]:
    """Returns one layer, or none if only the pixels form a grid. After its last attention, a ViT reads no patch."""
    random = np.random.default_rng(0)
    with _watching(layers_of(backbone.network)) as (tape, grids):
        features = backbone(random.uniform(0, 255, (1, backbone.image_size, backbone.image_size, 3)))
        score = features * random.normal(size=features.shape)
    return next(([layer] for layer, grid in reversed(grids) if _contributions(tape, score, grid).any()), [])


def _contributions(tape: tf.GradientTape, scores: tf.Tensor, grid: tf.Tensor) -> np.ndarray:
    """Returns `[images, side, side]`. Class and register tokens come before the patches, and are left out."""
    gradient = tape.gradient(scores, grid, unconnected_gradients="zero")
    sums = np.sum(np.float32(grid) * np.float32(gradient), axis=-1).reshape(len(grid), -1)
    side = math.isqrt(sums.shape[1])
    return sums[:, -side * side :].reshape(-1, side, side)


def _is_grid(outputs: object) -> bool:
    shape = list(outputs.shape) if isinstance(outputs, tf.Tensor) and outputs.dtype.is_floating else []
    return (len(shape) == 4 and shape[1] == shape[2] > 1) or (len(shape) == 3 and shape[1] >= 4)


@contextmanager
def _watching(layers: Sequence[Layer]) -> Iterator[tuple[tf.GradientTape, list[tuple[Layer, tf.Tensor]]]]:
    """Collects the feature maps and tokens that these layers put out. Keras has no hooks for nested layers."""
    grids: list[tuple[Layer, tf.Tensor]] = []
    thread = threading.get_ident()

    def watched(layer: Layer, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        outputs = call(*arguments, **keywords)
        if threading.get_ident() == thread and _is_grid(outputs):  # Another thread may be extracting features.
            tape.watch(outputs)
            grids.append((layer, outputs))
        return outputs

    calls = [layer.call for layer in layers]
    try:
        for layer, call in zip(layers, calls, strict=True):
            vars(layer)["call"] = partial(watched, layer, call)
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            yield tape, grids
    finally:
        for layer, call in zip(layers, calls, strict=True):
            vars(layer)["call"] = call
