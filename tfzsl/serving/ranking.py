"""Ranks classes in blocks with a running top-k. Evaluation, prediction and the export all run these graphs."""

from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

# One block's hidden units, sized to stay in the processor's cache.
_BLOCK_VALUES = 2**21
_MAX_PAIRS_IN_BLOCK = 2**19
_MIN_SAMPLES_IN_BLOCK = 4
_MAX_CLASSES_IN_BLOCK = 2048

Ranked = tuple[tf.Tensor, tf.Tensor]


class Scoring(Protocol):
    """What ranking needs of a model."""

    pair_width: int

    def score(self, samples: tf.Tensor, classes: tf.Tensor) -> tf.Tensor: ...


@dataclass(frozen=True)
class Calibration:
    """How seen classes are held back.

    Attributes:
        penalty: Subtracted from every seen class's score.
        sigmoid: Whether scores pass through a sigmoid first, as in the ICINESS paper.
    """

    penalty: float = 0.0
    sigmoid: bool = False

    def link(self, scores: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(scores) if self.sigmoid else scores


def top_classes(model: Scoring, samples: tf.Tensor, classes: tf.Tensor, k: int | tf.Tensor) -> Ranked:
    """Returns the scores and indices of each embedded sample's best `min(k, classes)` classes, best first."""
    sample_count, class_count = tf.shape(samples)[0], tf.shape(classes)[0]
    pairs = max(min(_BLOCK_VALUES // model.pair_width, _MAX_PAIRS_IN_BLOCK), _MIN_SAMPLES_IN_BLOCK)
    class_block = tf.clip_by_value(class_count, 1, min(pairs // _MIN_SAMPLES_IN_BLOCK, _MAX_CLASSES_IN_BLOCK))
    sample_block = pairs // class_block
    block_count = tf.maximum((sample_count + sample_block - 1) // sample_block, 1)

    def rank_block(block: tf.Tensor, scores: tf.TensorArray, indices: tf.TensorArray) -> tuple:
        rows = samples[block * sample_block : (block + 1) * sample_block]
        best_scores, best_indices = _running_top(model, rows, classes, k, class_block)
        return block + 1, scores.write(block, best_scores), indices.write(block, best_indices)

    results = [tf.TensorArray(dtype, block_count, infer_shape=False) for dtype in (tf.float32, tf.int32)]
    _, scores, indices = tf.while_loop(
        lambda block, *_: block < block_count, rank_block, (0, *results), parallel_iterations=4
    )
    return tf.ensure_shape(scores.concat(), (None, None)), tf.ensure_shape(indices.concat(), (None, None))


def all_scores(model: Scoring, samples: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Returns `[samples, classes]` without ever holding every pair's hidden units."""
    scores, indices = top_classes(model, samples, classes, tf.shape(classes)[0])
    return tf.gather(scores, tf.argsort(indices), batch_dims=1)


def calibrated_top(
    model: Scoring, samples: tf.Tensor, seen: tf.Tensor, unseen: tf.Tensor, calibration: Calibration, k: tf.Tensor
) -> Ranked:
    """Ranks two groups of embedded classes together. Indices count through `seen` and then `unseen`.

    Each group is ordered before the sigmoid, which saturates, and `top_k` keeps the order of equal values.
    """
    seen_scores, seen_indices = top_classes(model, samples, seen, k)
    unseen_scores, unseen_indices = top_classes(model, samples, unseen, k)
    return _merged(
        (calibration.link(seen_scores) - calibration.penalty, seen_indices),
        (calibration.link(unseen_scores), unseen_indices + tf.shape(seen)[0]),
        k,
    )


def _running_top(model: Scoring, rows: tf.Tensor, classes: tf.Tensor, k: tf.Tensor, block: tf.Tensor) -> Ranked:
    def best_from(start: tf.Tensor) -> Ranked:
        scores = model.score(rows, classes[start : start + block])
        best, positions = tf.math.top_k(scores, tf.minimum(k, tf.shape(scores)[1]))
        return best, positions + start

    unsized = tf.TensorShape((None, None))
    return tf.while_loop(
        lambda start, _: start < tf.shape(classes)[0],
        lambda start, best: (start + block, _merged(best, best_from(start), k)),
        (block, best_from(tf.constant(0))),
        shape_invariants=(tf.TensorShape(()), (unsized, unsized)),
        parallel_iterations=2,
    )[1]


def _merged(first: Ranked, second: Ranked, k: tf.Tensor) -> Ranked:
    scores, indices = (tf.concat(parts, axis=1) for parts in zip(first, second, strict=True))
    best, positions = tf.math.top_k(scores, tf.minimum(k, tf.shape(scores)[1]))
    return best, tf.gather(indices, positions, batch_dims=1)
