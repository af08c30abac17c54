"""Runs a backbone over images, and computes only the features that the cache lacks."""

import functools
import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.int8 import QUANTISATION, quantised_backbone
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import TrainingError
from tfzsl.files import cache_folder, portable
from tfzsl.formats.images import read_image
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.progress import log, progress_bar

BATCH_SIZE = 16
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.
_IMAGES_THAT_REPAY_FOLDING = 256
_IMAGES_IN_WINDOW = 4096
_SECONDS_BETWEEN_WRITES = 5
# Goes up when some image file starts to give other pixels, so that its cached features are not used.
_DECODING = 2
Features: TypeAlias = tf.types.experimental.PolymorphicFunction


class Extractor:
    """Gives a backbone's features of images.

    Its weights must not change, except that `computed` follows them without `may_fold`. With `int8`, a quantised copy
    runs in ONNX Runtime, and the cache keeps its features apart.
    """

    def __init__(self, backbone: Backbone, may_fold: bool = True, int8: bool = False) -> None:
        self.backbone, self._int8 = backbone, int8
        self._graph = functools.cache(lambda is_long: traced(backbone, is_long and may_fold).get_concrete_function())

    def computed(self, images: Sequence[ImageSource]) -> Iterator[np.ndarray]:
        """Yields blocks of features without the cache."""
        backbone, run = self.backbone, self._runner(len(images))
        for pixels in image_batches(images, backbone.resize, BATCH_SIZE):
            with devices.advising_on_memory():
                block = np.asarray(run(pixels))
            if not np.isfinite(block).all():
                tuned = backbone.record.get("fine_tuned")
                remedy = "It diverged: lower --backbone-rate." if tuned else "Check --weights."
                raise TrainingError(f"{backbone.record['name']} gave NaN or infinite features. {remedy}")
            yield block

    def blocks(self, images: Sequence[ImageSource], done: int = 0) -> Iterator[np.ndarray]:
        """Yields the features of the images after the first `done`. An image is known by its content."""
        backbone, extracted = self.backbone, 0
        with progress_bar(f"features from {backbone.record['name']}", len(images), "image", done) as bar:
            for start in range(done, len(images), _IMAGES_IN_WINDOW):
                window = images[start : start + _IMAGES_IN_WINDOW]
                keys = [self._identity + image_digest(image)[:16] for image in window]
                found = cache.read(keys, backbone.width)
                missing = {key: image for key, image in zip(keys, window, strict=True) if key not in found}
                bar.update(len(keys) - len(missing))
                if missing:
                    for some in _storing(list(missing), self.computed(list(missing.values()))):
                        found |= some
                        bar.update(len(some))
                    # Workers that computed the same image at once all go on with the same digits.
                    found |= cache.read(missing, backbone.width)
                extracted += len(missing)
                yield np.stack([found[key] for key in keys])
        cached = len(images) - done - extracted
        log.info("Images extracted: %s. Taken from the cache: %s.", f"{extracted:,}", f"{cached:,}")

    def features(self, images: Sequence[ImageSource]) -> np.ndarray:
        """Returns `[images, width]`, mapped from a temporary file so that it need not fit in memory."""
        if not images:
            return np.empty((0, self.backbone.width), np.float32)
        with tempfile.TemporaryFile(dir=cache_folder("scratch")) as file:
            file.writelines(block.data for block in self.blocks(images))
            file.flush()
            return np.memmap(file, np.float32, "r", shape=(len(images), self.backbone.width))

    def _runner(self, count: int) -> Callable[[np.ndarray], Any]:
        if self._int8:
            return self._quantised
        graph = self._graph(count >= _IMAGES_THAT_REPAY_FOLDING)
        return lambda pixels: graph(tf.constant(pixels))

    @functools.cached_property
    def _quantised(self) -> Callable[[np.ndarray], np.ndarray]:
        return quantised_backbone(self.backbone, self._identity.hex())

    @functools.cached_property
    def _identity(self) -> bytes:
        """The weights themselves count, since a name says nothing of fine-tuning or of a file that has changed."""
        described = [_DECODING, portable(self.backbone.record), *[QUANTISATION] * self._int8]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for weight in self.backbone.weights:
            digest.update(np.ascontiguousarray(weight.numpy()).data)
        return digest.digest()[:16]


def image_digest(image: ImageSource) -> bytes:
    try:
        return content_digest(image)
    except OSError:
        read_image(image)  # Words the failure as for any image.
        raise


def traced(backbone: Backbone, may_fold: bool = True) -> Features:
    """Returns the backbone as a graph. With constant weights, TensorFlow folds batch norm into the convolutions."""
    has_batch_norm = any(isinstance(layer, keras.layers.BatchNormalization) for layer in layers_of(backbone))
    folds = may_fold and has_batch_norm and backbone.count_params() <= _CONSTANT_WEIGHTS_AT_MOST
    values = [(weight, weight.numpy()) for weight in backbone.weights if folds]
    size = backbone.image_size

    @tf.function(input_signature=[tf.TensorSpec((None, size, size, 3))], autograph=False)
    def features(pixels: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope([(weight, tf.constant(value)) for weight, value in values]):
            return backbone(pixels, training=False)

    return features


def _storing(keys: list[bytes], blocks: Iterator[np.ndarray]) -> Iterator[dict[bytes, np.ndarray]]:
    """Passes the blocks on by key, and writes them to the cache now and then, so that a kill loses little."""
    remaining, written_at = iter(keys), time.monotonic()
    waiting: dict[bytes, np.ndarray] = {}
    try:
        for block in blocks:
            waiting |= (some := {next(remaining): row for row in block})
            if time.monotonic() - written_at > _SECONDS_BETWEEN_WRITES:
                cache.write(waiting)
                waiting, written_at = {}, time.monotonic()
            yield some
    finally:
        cache.write(waiting)
