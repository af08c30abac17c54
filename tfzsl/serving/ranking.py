"""Ranks classes in blocks with a running top-k. Evaluation, prediction and the export all run these graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

# One block's hidden units, sized to stay in the processor's cache.
BLOCK_VALUES = 2**21
_MAX_PAIRS_IN_BLOCK = 2**19
_MIN_SAMPLES_IN_BLOCK = 4
_MAX_CLASSES_IN_BLOCK = 2048

Ranked = tuple[tf.Tensor, ...]
Logit = Callable[[tf.Tensor], tf.Tensor] | None


class Scoring(Protocol):
    """What ranking needs of a model."""

    pair_width: int

    def score(self, samples: tf.Tensor, classes: tf.Tensor) -> tf.Tensor: ...


@dataclass(frozen=True)
class Calibration:
    """How seen classes are held back, and scores become probabilities.

    Attributes:
        penalty: Subtracted from every seen class's score.
        sigmoid: Whether scores pass through a sigmoid first, as in the ICINESS paper.
        temperature: Divides the penalised scores before the softmax that gives probabilities, if there are any.
    """

    penalty: float = 0.0
    sigmoid: bool = False
    temperature: float | None = None

    def link(self, scores: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(scores) if self.sigmoid else scores


def top_classes(model: Scoring, samples: tf.Tensor, classes: tf.Tensor, k: int | tf.Tensor) -> Ranked:
    """Returns the scores and indices of each embedded sample's best `min(k, classes)` classes, best first."""
    return _top_and_total(model, samples, classes, k, None)


def _top_and_total(model: Scoring, samples: tf.Tensor, classes: tf.Tensor, k: tf.Tensor, logit: Logit) -> Ranked:
    """With `logit`, also returns `[samples, 1]`: the log-sum-exp of the logits of all classes."""
    sample_count, class_count = tf.shape(samples)[0], tf.shape(classes)[0]
    pairs = max(min(BLOCK_VALUES // model.pair_width, _MAX_PAIRS_IN_BLOCK), _MIN_SAMPLES_IN_BLOCK)
    class_block = tf.clip_by_value(class_count, 1, min(pairs // _MIN_SAMPLES_IN_BLOCK, _MAX_CLASSES_IN_BLOCK))
    sample_block = pairs // class_block
    block_count = tf.maximum((sample_count + sample_block - 1) // sample_block, 1)

    def rank_block(block: tf.Tensor, results: list[tf.TensorArray]) -> tuple:
        rows = samples[block * sample_block : (block + 1) * sample_block]
        best = _running_top(model, rows, classes, k, class_block, logit)
        return block + 1, [result.write(block, part) for result, part in zip(results, best, strict=True)]

    dtypes = (tf.float32, tf.int32, tf.float32)[: 3 if logit else 2]
    results = [tf.TensorArray(dtype, block_count, infer_shape=False) for dtype in dtypes]
    _, results = tf.while_loop(lambda block, _: block < block_count, rank_block, (0, results), parallel_iterations=4)
    return tuple(tf.ensure_shape(result.concat(), (None, None)) for result in results)


def all_scores(model: Scoring, samples: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Returns `[samples, classes]` without ever holding every pair's hidden units."""
    scores, indices = top_classes(model, samples, classes, tf.shape(classes)[0])
    return tf.gather(scores, tf.argsort(indices), batch_dims=1)


def calibrated_top(
    model: Scoring, samples: tf.Tensor, seen: tf.Tensor, unseen: tf.Tensor, calibration: Calibration, k: tf.Tensor
) -> Ranked:
    """Ranks two groups of embedded classes together. Indices count through `seen` and then `unseen`.

    With a temperature, their probabilities among all classes follow the scores and indices.
    Each group is ordered before the sigmoid, which saturates, and `top_k` keeps the order of equal values.
    """
    temperature = calibration.temperature

    def ranked(classes: tf.Tensor, penalty: float) -> Ranked:
        def calibrated(scores: tf.Tensor) -> tf.Tensor:
            return calibration.link(scores) - penalty

        logit = (lambda scores: calibrated(scores) / temperature) if temperature else None
        scores, indices, *total = _top_and_total(model, samples, classes, k, logit)
        return calibrated(scores), indices, *total

    scores, indices, *total = ranked(unseen, 0.0)
    scores, indices, *total = _merged(
        ranked(seen, calibration.penalty), (scores, indices + tf.shape(seen)[0], *total), k
    )
    return (scores, indices, tf.exp(tf.minimum(scores / temperature - total[0], 0))) if total else (scores, indices)


def _running_top(
    model: Scoring, rows: tf.Tensor, classes: tf.Tensor, k: tf.Tensor, block: tf.Tensor, logit: Logit
) -> Ranked:
    def best_from(start: tf.Tensor) -> Ranked:
        scores = model.score(rows, classes[start : start + block])
        best, positions = tf.math.top_k(scores, tf.minimum(k, tf.shape(scores)[1]))
        return best, positions + start, *([_total(logit(scores))] if logit else [])

    first = best_from(tf.constant(0))
    return tf.while_loop(
        lambda start, _: start < tf.shape(classes)[0],
        lambda start, best: (start + block, _merged(best, best_from(start), k)),
        (block, first),
        shape_invariants=(tf.TensorShape(()), (tf.TensorShape((None, None)),) * len(first)),
        parallel_iterations=2,
    )[1]


def _merged(first: Ranked, second: Ranked, k: tf.Tensor) -> Ranked:
    scores, indices, *totals = (tf.concat(parts, axis=1) for parts in zip(first, second, strict=True))
    best, positions = tf.math.top_k(scores, tf.minimum(k, tf.shape(scores)[1]))
    return best, tf.gather(indices, positions, batch_dims=1), *map(_total, totals)


def _total(logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_logsumexp(logits, axis=1, keepdims=True)
