"""Runs a backbone over images, and computes only the features that the cache lacks."""

import functools
import hashlib
import json
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.backbone import Backbone, BackboneFile, resize_of
from tfzsl.backbones.job import FEW, Job, counting
from tfzsl.backbones.precisions import BFLOAT16, INT8, Runner, in_bfloat16, in_int8
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import cache_folder, portable
from tfzsl.formats.images import read_image
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.progress import log

BATCH_SIZE = 16
_LARGE_IMAGE = 192  # From this size a CPU is faster with half the batch.
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.
_IMAGES_THAT_REPAY_FOLDING = 256
_IMAGES_WITHOUT_GRAPH = 4
_IMAGES_IN_WINDOW, _IMAGES_IN_STREAM, _CACHED_IMAGES_IN_STREAM = 4096, 32, 256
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
    """Gives a backbone's features of images. A backbone's file is read only when the cache lacks one of them.

    The weights must not change, except that without `may_fold`, `computed` follows them, and keeps to float32.
    The cache keeps features in 8 bits, in bfloat16 and in float32 apart.
    """

    def __init__(self, backbone: Backbone | BackboneFile, may_fold: bool = True, int8: bool = False) -> None:
        self._source, self._may_fold, self.int8 = backbone, may_fold, int8
        self.record, self.width, self.resize = backbone.record, backbone.width, resize_of(backbone.record)
        self._precision = INT8 if int8 else BFLOAT16 if may_fold and devices.prefers_bfloat16() else None
        self._runners: dict[bool, Runner] = {}
        self._is_fresh, self._preparing = may_fold, threading.RLock()

    @property
    def backbone(self) -> Backbone:
        with self._preparing:
            if isinstance(self._source, BackboneFile):
                self._source = self._source.read()
            return self._source

    def with_int8(self) -> "Extractor":
        return Extractor(self._source, int8=True)

    def computed(self, images: Sequence[ImageSource], out_of: int = 0) -> Iterator[np.ndarray]:
        """Yields blocks of features without the cache. `out_of` is the size of the job that they are part of."""
        run = self._runner(max(len(images), out_of))
        is_halved = self.resize.size >= _LARGE_IMAGE and not devices.has_gpu()
        for pixels in image_batches(images, self.resize, BATCH_SIZE // 2 if is_halved else BATCH_SIZE):
            with devices.advising_on_memory():
                block = np.asarray(run(pixels))
            if not np.isfinite(block).all():
                remedy = "It diverged: lower --backbone-rate." if self.record.get("fine_tuned") else "Check --weights."
                raise TrainingError(f"{self.record['name']} gave NaN or infinite features. {remedy}")
            yield block

    def blocks(self, images: Sequence[ImageSource], done: int = 0) -> Iterator[np.ndarray]:
        """Yields the features of the images after the first `done`. An image is known by its content."""
        with counting(self.record["name"], len(images), done) as job:
            for start in range(done, len(images), _IMAGES_IN_WINDOW):
                yield self._through_cache(images[start : start + _IMAGES_IN_WINDOW], job)[0]

    def features(self, images: Sequence[ImageSource]) -> np.ndarray:
        """Returns `[images, width]`. Many are mapped from a temporary file, so that they need not fit in memory."""
        if len(images) < FEW:
            return np.concatenate([np.empty((0, self.width), np.float32), *self.blocks(images)])
        with tempfile.TemporaryFile(dir=cache_folder("scratch")) as file:
            file.writelines(block.data for block in self.blocks(images))
            file.flush()
            return np.memmap(file, np.float32, "r", shape=(len(images), self.width))

    def readable(self, images: Sequence[ImageSource]) -> Iterator[Readable]:
        """Yields a few images at a time. One that cannot be read is named and left out, unless none can."""
        problems: list[str] = []
        start, count = 0, _IMAGES_IN_STREAM
        with counting(self.record["name"], len(images), 0) as job:
            while places := list(range(start, min(start + count, len(images)))):
                start, extracted = start + count, job.extracted
                try:
                    read = self._through_cache([images[place] for place in places], job)
                except InputError:
                    broken = {place: problem for place in places if (problem := _problem(images[place]))}
                    if len(broken) in (0, len(images)):
                        raise
                    problems += broken.values()
                    for problem in broken.values():
                        log.warning("No answer for %s", problem)
                    if not (places := [place for place in places if place not in broken]):
                        continue
                    read = self._through_cache([images[place] for place in places], job)
                # Each visit to the cache waits for the disk.
                count = min(2 * count, _CACHED_IMAGES_IN_STREAM) if job.extracted == extracted else _IMAGES_IN_STREAM
                yield Readable(places, *read)
        if problems and len(problems) == len(images):
            raise InputError(problems[0])
        if problems:
            log.warning("Photos that could not be read: %s of %s.", f"{len(problems):,}", f"{len(images):,}")

    def _through_cache(self, images: Sequence[ImageSource], job: Job) -> tuple[np.ndarray, np.ndarray]:
        """Returns the images' features and short digests."""
        digests = [image_digest(image) for image in images]
        short = np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")
        if job.total < FEW and not cache.is_usable():  # A machine that is read-only can still answer.
            return np.concatenate(list(self.computed(images))), short
        keys = [self._identity + digest[:16] for digest in digests]
        found = cache.read(keys, self.width)
        missing = {key: image for key, image in zip(keys, images, strict=True) if key not in found}
        if missing:
            for some in _storing(list(missing), self.computed(list(missing.values()), job.total)):
                found |= some
                job.add_extracted(len(some))
            # Workers that computed the same image at once all go on with the same digits.
            found |= cache.read(missing, self.width)
        job.add_cached(len(keys) - len(missing))
        return np.stack([found[key] for key in keys]), short

    def _runner(self, count: int) -> Runner:
        with self._preparing:
            is_fresh, self._is_fresh = self._is_fresh, False
            if is_fresh and count <= _IMAGES_WITHOUT_GRAPH and not self.int8:
                return self.backbone  # Tracing takes longer than it saves on a first few images.
            folds = self._may_fold and count >= _IMAGES_THAT_REPAY_FOLDING and not self.int8
            if folds not in self._runners:
                self._runners[folds] = self._new_runner(folds)
            return self._runners[folds]

    def _new_runner(self, folds: bool) -> Runner:
        if self.int8:
            return in_int8(lambda: self.backbone, self._identity.hex())
        graph = traced(self.backbone, folds).get_concrete_function()
        rounded = in_bfloat16(self.backbone, graph) if self._precision == BFLOAT16 else None
        return rounded or (lambda pixels: graph(tf.constant(pixels)))

    @functools.cached_property
    def _identity(self) -> bytes:
        """The cache remembers which weights a file holds, so that it need not be read again to tell."""
        if not isinstance(file := self._source, BackboneFile):
            return self._weights_identity()
        key = hashlib.sha256(json.dumps(["file", file.digest, _DECODING, self._precision]).encode()).digest()
        if known := cache.read([key], 16):
            return known[key].astype(np.uint8).tobytes()
        cache.write({key: np.frombuffer(identity := self._weights_identity(), np.uint8)})
        return identity

    def _weights_identity(self) -> bytes:
        """The weights themselves count, since a name says nothing of fine-tuning or of a file that has changed."""
        described = [_DECODING, portable(self.backbone.record), *filter(None, [self._precision])]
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
