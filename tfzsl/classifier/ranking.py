"""From scores to answers: the best classes, their probabilities, and "unknown". `predict` and every export run this."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from tfzsl.classifier import blocks
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.term import Subtotal
from tfzsl.data.classes import Sources
from tfzsl.models.base import Tensor

Ranked = dict[str, Tensor]


def is_unknown(scores: Tensor, thresholds: Tensor) -> Tensor:
    """Whether each top score is under its class's threshold. Classes beyond the thresholds take the last one."""
    top = tf.minimum(tf.argmax(scores, 1, tf.int32), len(thresholds) - 1)  # ONNX cannot take Keras's argmax.
    return ops.max(scores, axis=1) < ops.take(ops.convert_to_tensor(thresholds), top)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Ranks a scorer's classes.

    Attributes:
        penalties: `[classes]`, subtracted from the scores. An infinite one takes a class off the list.
        temperature: Divides the scores before the softmax. Without it there are no probabilities.
        thresholds: Those of `Classifier.thresholds`. Without them nothing says "unknown".
    """

    scorer: Scorer
    penalties: np.ndarray
    temperature: float | None
    thresholds: np.ndarray | None

    @cached_property
    def listed(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.penalties)).astype(np.int32)

    @cached_property
    def variables(self) -> Any:
        """The classes' weights and penalties. As variables they stay out of a graph, whose size is limited."""
        with tf.init_scope():
            return tf.nest.map_structure(partial(tf.Variable, trainable=False), (self.scorer.classes, self.penalties))

    def answers(self, total: Subtotal, penalties: Tensor, pick: Any) -> Ranked:
        """`pick` takes the columns to return from a `[samples, classes]` matrix."""
        scores = total.scores - penalties
        answers = {"scores": pick(scores)}
        if self.temperature:
            answers["probabilities"] = pick(tf.nn.softmax(scores / self.temperature))
        if self.thresholds is not None:
            answers["unknown"] = is_unknown(total.before_heap - penalties, self.thresholds)
        return answers

    def best(self, total: Subtotal, k: int | Tensor, penalties: Tensor = None) -> Ranked:
        """Returns `indices`, `scores` and `probabilities`, each `[samples, k]` and best first, and `unknown`."""
        penalties = self.penalties if penalties is None else penalties
        indices = tf.math.top_k(total.scores - penalties, k).indices
        return self.answers(total, penalties, lambda each: tf.gather(each, indices, batch_dims=1)) | {
            "indices": indices
        }

    def top(self, features: tf.Tensor, k: int | tf.Tensor, added: Sources | None = None) -> Ranked:
        """Returns `best` for any number of samples, in a graph.

        Classes that are `added` count as unseen and follow the others. They also get `added_scores`.
        """
        classes, penalties = tf.nest.map_structure(tf.convert_to_tensor, self.variables)
        known, count = len(self.penalties), len(self.listed)
        if added is not None:
            more, extra = self.scorer.embed_classes(added), tf.shape(added["attributes"].vectors)[0]
            classes = tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), classes, more)
            penalties, count = tf.pad(penalties, [[0, extra]]), count + extra

        def for_block(block: tf.Tensor) -> Ranked:
            total = Scorer(self.scorer.terms, classes).subtotal(block, blocks.score_in_blocks)
            ranked = self.best(total, tf.minimum(k, count), penalties)
            ranked |= {} if self.thresholds is None else {"unknown": ranked["unknown"][:, None]}
            return ranked if added is None else ranked | {"added_scores": total.scores[:, known:]}

        names = ["scores", *["probabilities"] * bool(self.temperature), *["added_scores"] * (added is not None)]
        kinds = dict.fromkeys(names, tf.float32) | {"indices": tf.int32}
        kinds |= {} if self.thresholds is None else {"unknown": tf.bool}
        ranked = blocks.in_blocks(for_block, features, blocks.samples_in_block(known), kinds)
        return ranked | ({} if self.thresholds is None else {"unknown": ranked["unknown"][:, 0]})
