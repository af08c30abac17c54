"""Runs a backbone over images, and computes only the features that the cache lacks."""

import functools
import hashlib
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.int8 import QUANTISATION, quantised_backbone
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import cache_folder, portable
from tfzsl.formats.images import read_image
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.progress import log, progress_bar

BATCH_SIZE = 16
_LARGE_IMAGE = 192  # From this size a CPU is faster with half the batch.
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.
_IMAGES_THAT_REPAY_FOLDING = 256
_IMAGES_WITHOUT_GRAPH = 4
_IMAGES_IN_WINDOW, _IMAGES_IN_STREAM = 4096, 32
_SECONDS_BETWEEN_WRITES = 5
# Goes up when some image file starts to give other pixels, so that its cached features are not used.
_DECODING = 2
Features: TypeAlias = tf.types.experimental.PolymorphicFunction


class Readable(NamedTuple):
    """Some images' places among those that were given, their features, and their uint64 digests."""

    places: list[int]
    features: np.ndarray
    digests: np.ndarray


class Extractor:
    """Gives a backbone's features of images.

    Its weights must not change, except that `computed` follows them without `may_fold`. With `int8`, a quantised copy
    runs in ONNX Runtime, and the cache keeps its features apart. With `once`, a few images do without a graph, which
    takes longer to trace than it saves on them.
    """

    def __init__(self, backbone: Backbone, may_fold: bool = True, int8: bool = False, once: bool = False) -> None:
        self.backbone, self._int8, self._once = backbone, int8, once
        self._graph = functools.cache(lambda is_long: traced(backbone, is_long and may_fold).get_concrete_function())

    def computed(self, images: Sequence[ImageSource], out_of: int = 0) -> Iterator[np.ndarray]:
        """Yields blocks of features without the cache. `out_of` is the size of the job that they are part of."""
        backbone, run = self.backbone, self._runner(max(len(images), out_of))
        is_halved = backbone.image_size >= _LARGE_IMAGE and not devices.has_gpu()
        for pixels in image_batches(images, backbone.resize, BATCH_SIZE // 2 if is_halved else BATCH_SIZE):
            with devices.advising_on_memory():
                block = np.asarray(run(pixels))
            if not np.isfinite(block).all():
                tuned = backbone.record.get("fine_tuned")
                remedy = "It diverged: lower --backbone-rate." if tuned else "Check --weights."
                raise TrainingError(f"{backbone.record['name']} gave NaN or infinite features. {remedy}")
            yield block

    def blocks(self, images: Sequence[ImageSource], done: int = 0) -> Iterator[np.ndarray]:
        """Yields the features of the images after the first `done`. An image is known by its content."""
        with self._counting(len(images), done) as through_cache:
            for start in range(done, len(images), _IMAGES_IN_WINDOW):
                yield through_cache(images[start : start + _IMAGES_IN_WINDOW])[0]

    def readable(self, images: Sequence[ImageSource]) -> Iterator[Readable]:
        """Yields a few images at a time. One that cannot be read is named and left out, unless none can."""
        problems: list[str] = []
        with self._counting(len(images), 0) as through_cache:
            for start in range(0, len(images), _IMAGES_IN_STREAM):
                places = list(range(start, min(start + _IMAGES_IN_STREAM, len(images))))
                try:
                    read = through_cache([images[place] for place in places])
                except InputError:
                    broken = {place: problem for place in places if (problem := _problem(images[place]))}
                    if len(broken) in (0, len(images)):
                        raise
                    problems += broken.values()
                    for problem in broken.values():
                        log.warning("No answer for %s", problem)
                    if not (places := [place for place in places if place not in broken]):
                        continue
                    read = through_cache([images[place] for place in places])
                yield Readable(places, *read)
        if len(problems) == len(images):
            raise InputError(problems[0])
        if problems:
            log.warning("Photos that could not be read: %s of %s.", f"{len(problems):,}", f"{len(images):,}")

    @contextmanager
    def _counting(self, total: int, done: int) -> Iterator[Callable[..., tuple[np.ndarray, np.ndarray]]]:
        """Yields a function from some images to their features and short digests, and shows its progress."""
        width, counts = self.backbone.width, Counter[str]()

        def through_cache(images: Sequence[ImageSource]) -> tuple[np.ndarray, np.ndarray]:
            digests = [image_digest(image) for image in images]
            keys = [self._identity + digest[:16] for digest in digests]
            found = cache.read(keys, width)
            missing = {key: image for key, image in zip(keys, images, strict=True) if key not in found}
            if missing:
                for some in _storing(list(missing), self.computed(list(missing.values()), total)):
                    found |= some
                    bar.update(len(some))
                # Workers that computed the same image at once all go on with the same digits.
                found |= cache.read(missing, width)
            bar.update(len(keys) - len(missing))
            counts.update(extracted=len(missing), cached=len(keys) - len(missing))
            return np.stack([found[key] for key in keys]), np.frombuffer(b"".join(d[:8] for d in digests), "<u8")

        with progress_bar(f"features from {self.backbone.record['name']}", total, "image", done) as bar:
            yield through_cache
        log.info("Images extracted: %s. Taken from the cache: %s.", f"{counts['extracted']:,}", f"{counts['cached']:,}")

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
        if self._once and count <= _IMAGES_WITHOUT_GRAPH:
            return self.backbone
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


def _problem(image: ImageSource) -> str | None:
    try:
        read_image(image)
    except InputError as error:
        return str(error)
    return None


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
