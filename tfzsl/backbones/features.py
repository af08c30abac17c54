"""Runs a backbone over images, and computes only the features that the cache lacks."""

import hashlib
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache as once
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.backbone import Backbone
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import TrainingError
from tfzsl.files import cache_folder
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.progress import log, progress_bar

BATCH_SIZE = 16
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.
_IMAGES_THAT_REPAY_FOLDING = 256
_IMAGES_IN_WINDOW = 4096
_SECONDS_BETWEEN_WRITES = 5
Features: TypeAlias = tf.types.experimental.PolymorphicFunction


def cached_blocks(images: Sequence[ImageSource], backbone: Backbone, done: int = 0) -> Iterator[np.ndarray]:
    """Yields the features of the images after the first `done`. An image is known by its content."""
    identity, function, extracted = _identity(backbone), once(lambda: traced(backbone, len(images) - done)), 0
    with progress_bar(f"features from {backbone.record['name']}", len(images), "image", done) as bar:
        for start in range(done, len(images), _IMAGES_IN_WINDOW):
            window = images[start : start + _IMAGES_IN_WINDOW]
            keys = [identity + content_digest(image)[:16] for image in window]
            found = cache.read(keys)
            missing = {key: image for key, image in zip(keys, window, strict=True) if key not in found}
            bar.update(len(keys) - len(missing))
            if missing:
                for some in _storing(list(missing), _computed(list(missing.values()), backbone, function())):
                    found |= some
                    bar.update(len(some))
                # Workers that computed the same image at once all go on with the same digits.
                found |= cache.read(missing)
            extracted += len(missing)
            yield np.stack([found[key] for key in keys])
    log.info("Images extracted: %s. Taken from the cache: %s.", f"{extracted:,}", f"{len(images) - done - extracted:,}")


def cached_features(images: Sequence[ImageSource], backbone: Backbone) -> np.ndarray:
    """Returns `[images, width]`, mapped from a temporary file so that it need not fit in memory."""
    if not images:
        return np.empty((0, backbone.width), np.float32)
    with tempfile.TemporaryFile(dir=cache_folder("scratch")) as file:
        file.writelines(block.data for block in cached_blocks(images, backbone))
        file.flush()
        return np.memmap(file, np.float32, "r", shape=(len(images), backbone.width))


def traced(backbone: Backbone, count: int = _IMAGES_THAT_REPAY_FOLDING) -> Features:
    """Returns the backbone as a graph. With constant weights, TensorFlow folds batch norm into the convolutions."""
    has_batch_norm = any(isinstance(layer, keras.layers.BatchNormalization) for layer in layers_of(backbone))
    folds = has_batch_norm and count >= _IMAGES_THAT_REPAY_FOLDING
    folds = folds and backbone.count_params() <= _CONSTANT_WEIGHTS_AT_MOST
    values = [(weight, weight.numpy()) for weight in backbone.weights if folds]
    size = backbone.image_size

    @tf.function(input_signature=[tf.TensorSpec((None, size, size, 3))], autograph=False)
    def features(pixels: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope([(weight, tf.constant(value)) for weight, value in values]):
            return backbone(pixels, training=False)

    return features


def _computed(images: Sequence[ImageSource], backbone: Backbone, features: Features) -> Iterator[np.ndarray]:
    for pixels in image_batches(images, backbone.resize, BATCH_SIZE):
        with devices.advising_on_memory():
            block = features(pixels).numpy()
        if not np.isfinite(block).all():
            remedy = "It diverged: lower --backbone-rate." if backbone.record.get("fine_tuned") else "Check --weights."
            raise TrainingError(f"{backbone.record['name']} gave NaN or infinite features. {remedy}")
        yield block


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


def _identity(backbone: Backbone) -> bytes:
    """The weights themselves count, since a name says nothing of fine-tuning or of a file that has changed."""
    record = backbone.record
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for weight in backbone.weights:
        digest.update(np.ascontiguousarray(weight.numpy()).data)
    return digest.digest()[:16]
