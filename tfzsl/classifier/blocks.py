"""Runs a score in blocks, so that memory never holds samples by classes by hidden units."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfzsl import devices
from tfzsl.classifier.terms.term import ClassWeights, Term

# One block's hidden units, sized to stay in the processor's cache.
BLOCK_VALUES = 2**21
_SCORES_IN_BLOCK = 2**22
_MOST_SAMPLES, _FEWEST_SAMPLES = 2048, 4
# Each new shape of block takes about 0.1 s to compile, which a request for a few photos should not wait for.
_VALUES_THAT_REPAY_XLA = 2**25


def samples_in_block(classes: int) -> int:
    return max(min(_SCORES_IN_BLOCK // classes, _MOST_SAMPLES), _FEWEST_SAMPLES)


def repays_xla(term: Term, pairs: int) -> bool:
    """A plain matrix product has nothing to fuse, and the gain is measured on CPUs only."""
    return term.pair_width > 1 and pairs * term.pair_width >= _VALUES_THAT_REPAY_XLA and not devices.has_gpu()


def score_in_blocks(term: Term, samples: tf.Tensor, classes: ClassWeights, xla: bool = False) -> tf.Tensor:
    """Returns `term.score`. Exports go without `xla`, which TF Serving refuses."""
    if term.pair_width == 1:
        return term.score(samples, classes)
    if tf.executing_eagerly() and len(samples) * len(classes["vector"]) * term.pair_width <= BLOCK_VALUES:
        return term.score(samples, classes)  # That takes less time than tracing would.
    return _traced(term, xla)(*tf.nest.map_structure(tf.convert_to_tensor, (samples, dict(classes))))


def in_blocks(function: Callable[[Any], Any], values: Any, size: int | tf.Tensor, dtypes: Any = tf.float32) -> Any:
    """Applies `function` to `size` rows of `values` at a time, and joins the matrices that it returns."""
    count = tf.maximum((tf.shape(tf.nest.flatten(values)[0])[0] + size - 1) // size, 1)

    def step(block: tf.Tensor, results: list[tf.TensorArray]) -> tuple:
        rows = tf.nest.map_structure(lambda value: value[block * size : (block + 1) * size], values)
        parts = tf.nest.flatten(function(rows))
        return block + 1, [result.write(block, part) for result, part in zip(results, parts, strict=True)]

    empty = [tf.TensorArray(dtype, count, infer_shape=False) for dtype in tf.nest.flatten(dtypes)]
    _, results = tf.while_loop(lambda block, _: block < count, step, (0, empty), parallel_iterations=2)
    return tf.nest.pack_sequence_as(dtypes, [tf.ensure_shape(result.concat(), (None, None)) for result in results])


@functools.lru_cache(maxsize=8)
def _traced(term: Term, xla: bool) -> Callable[[tf.Tensor, ClassWeights], tf.Tensor]:
    """The graph reads the term's variables, so it stays valid while they train."""
    specs = [
        tf.TensorSpec((None, None)),
        {key: tf.TensorSpec((None, *value.shape[1:])) for key, value in term.blank().items()},
    ]
    score = tf.function(term.score_for_xla, specs, autograph=False, jit_compile=True) if xla else term.score
    pairs = max(BLOCK_VALUES // term.pair_width, _FEWEST_SAMPLES)

    def scores(samples: tf.Tensor, classes: ClassWeights) -> tf.Tensor:
        class_block = tf.clip_by_value(tf.shape(classes["vector"])[0], 1, pairs // _FEWEST_SAMPLES)

        def for_rows(rows: tf.Tensor) -> tf.Tensor:
            return tf.transpose(in_blocks(lambda some: tf.transpose(score(rows, some)), classes, class_block))

        return in_blocks(for_rows, samples, pairs // class_block)

    return tf.function(scores, specs, autograph=False)
