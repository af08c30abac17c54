"""The tf.data pipelines that feed `fit`. They start at any step, which is how a run resumes exactly."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.pipelines.mixing import ClassMixer
from tfzsl.pipelines.sampler import CHANCES, Sampler
from tfzsl.pipelines.training_images import TrainingImages


@dataclass(frozen=True)
class Shard:
    """This worker's part of each batch, which it hands to its replicas one piece after another."""

    worker: int = 0
    workers: int = 1
    local_replicas: int = 1

    def of(self, batches: np.ndarray) -> np.ndarray:
        """Maps `[steps, batch, ...]` to `[steps * local_replicas, batch per replica, ...]`."""
        own = np.split(batches, self.workers, axis=1)[self.worker]
        return own.reshape(len(batches) * self.local_replicas, -1, *batches.shape[2:])


def pair_batches(
    features: np.ndarray, labels: np.ndarray, batch_size: int = 32, *, negatives: int = 3, seed: int = 0
) -> tf.data.Dataset:
    """Returns ICINESS's endless `({"samples": ..., "candidates": ...}, labels)`, so `fit` needs `steps_per_epoch`.

    A sample's candidates are its own class and `negatives` others, drawn evenly from the classes in `labels`.
    """
    features, labels = np.asanyarray(features), np.asarray(labels)
    if features.ndim != 2 or labels.shape != features.shape[:1] or labels.dtype.kind not in "iu":
        raise InputError(
            f"features and labels: have shapes {features.shape} and {labels.shape}. "
            "Give [samples, width], and one integer for each sample."
        )
    if len(np.unique(labels)) < 2 or min(batch_size, negatives) < 1:
        raise InputError("Pairs need two classes in `labels`, and a `batch_size` and `negatives` of at least 1.")
    return training_batches(Rows(features), Sampler(labels, batch_size, negatives, seed), 0, Shard())


def training_batches(
    source: Rows | TrainingImages, sampler: Sampler, first_step: int, shard: Shard, mixer: ClassMixer | None = None
) -> tf.data.Dataset:
    """Returns endless `(inputs, labels)`. With negatives, inputs are `{"samples": ..., "candidates": ...}`."""
    batch_size = sampler.batch_size // (shard.workers * shard.local_replicas)

    # Features are read in Python, a chunk at a time, so they may be memory-mapped and never enter the graph.
    def read_chunk(number: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chunk = sampler.chunk(int(number))
        indices, variation = shard.of(chunk.indices), chunk.chance
        samples = source.read(indices) if isinstance(source, Rows) else indices.astype(np.int64)
        if mixer is not None:
            sample_shift, variation = mixer.shifts(int(number), chunk.indices.shape)
            samples += shard.of(sample_shift)
        return samples, shard.of(chunk.candidates).astype(np.int32), shard.of(variation)

    def chunk_tensors(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        dtype, sample_shape = (tf.float32, (source.width,)) if isinstance(source, Rows) else (tf.int64, ())
        tensors = tf.numpy_function(read_chunk, [number], (dtype, tf.int32, tf.float32), stateful=False)
        shapes = (sample_shape, (sampler.negatives + 1,), (mixer.vector_width if mixer else CHANCES,))
        return tuple(tf.ensure_shape(t, (None, batch_size, *shape)) for t, shape in zip(tensors, shapes, strict=True))

    def as_inputs(samples: tf.Tensor, candidates: tf.Tensor, variation: tf.Tensor) -> tuple:
        pairs = {"samples": samples, "candidates": candidates} | ({"shift": variation} if mixer else {})
        return pairs if sampler.negatives else samples, candidates[..., 0]

    first_chunk, skipped = divmod(first_step, sampler.steps_in_chunk)
    chunks = _untuned(tf.data.Dataset.counter(first_chunk)).map(chunk_tensors)
    if isinstance(source, Rows):
        # `unbatch` would copy each batch out of its chunk, slowly and while the step waits.
        sliced = chunks.map(as_inputs).prefetch(2).flat_map(lambda *chunk: tf.data.Dataset.from_tensor_slices(chunk))
        return sliced.skip(skipped * shard.local_replicas)
    batches = chunks.unbatch().skip(skipped * shard.local_replicas)
    return _with_pixels(batches, source, batch_size).map(as_inputs).prefetch(2)


def _with_pixels(batches: tf.data.Dataset, images: TrainingImages, batch_size: int) -> tf.data.Dataset:
    def with_image(index: tf.Tensor, candidates: tf.Tensor, chance: tf.Tensor) -> tuple[tf.Tensor, ...]:
        pixels = tf.numpy_function(images.varied, [index, chance], tf.uint8, stateful=False)
        return tf.ensure_shape(pixels, (images.resize.size, images.resize.size, 3)), candidates, chance

    loaded = batches.unbatch().map(with_image, num_parallel_calls=tf.data.AUTOTUNE)
    return loaded.batch(batch_size, drop_remainder=True).map(lambda pixels, *rest: (tf.cast(pixels, tf.float32), *rest))


def _untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Closing a pipeline can wait out the sleep of tf.data's tuner, which doubles as the pipeline ages.

    Without the tuner, a map with `AUTOTUNE` keeps its starting parallelism, which follows the number of cores.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
