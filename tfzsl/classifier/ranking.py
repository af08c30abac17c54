"""The graph from features to the best classes and their probabilities. `predict` and the SavedModel both run it."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfzsl.classifier import blocks
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.classes import Sources

Ranked = dict[str, tf.Tensor]


class Ranker:
    """Ranks a scorer's classes.

    Args:
        penalties: `[classes]`, subtracted from the scores. An infinite one takes a class off the list.
        temperature: Divides the scores before the softmax. Without it there are no probabilities.
        feature_width: The width of a sample.
    """

    def __init__(self, scorer: Scorer, penalties: np.ndarray, temperature: float | None, feature_width: int) -> None:
        self._scorer, self._temperature, self._feature_width = scorer, temperature, feature_width
        self.listed = int(np.isfinite(penalties).sum())
        # Variables keep the classes out of the graph, whose size is limited.
        self._classes, self._penalties = tf.nest.map_structure(
            partial(tf.Variable, trainable=False), (scorer.classes, penalties.astype(np.float32))
        )
        self._graphs: dict[bool, Any] = {}

    def top(self, features: tf.Tensor, k: int | tf.Tensor, added: Sources | None = None) -> Ranked:
        """Returns `scores`, `indices` and `probabilities`, each `[samples, k]`, best first.

        Classes that are `added` count as unseen and follow the others. They also get `added_scores`.
        """
        classes, penalties = tf.nest.map_structure(tf.convert_to_tensor, (self._classes, self._penalties))
        size, count = blocks.samples_in_block(len(self._scorer)), self.listed
        if added is not None:
            more, extra = self._scorer.embed_classes(added), tf.shape(added["attributes"].vectors)[0]
            classes = tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), classes, more)
            penalties, count = tf.pad(penalties, [[0, extra]]), count + extra
        scorer = Scorer(self._scorer.terms, classes)

        def for_block(block: tf.Tensor) -> Ranked:
            scores = scorer.subtotal(block, blocks.score_in_blocks).scores - penalties
            ranked = self._best(scores, tf.minimum(k, count))
            return ranked if added is None else ranked | {"added_scores": scores[:, len(self._scorer) :]}

        names = ["scores", *["probabilities"] * bool(self._temperature), *["added_scores"] * (added is not None)]
        return blocks.in_blocks(for_block, features, size, dict.fromkeys(names, tf.float32) | {"indices": tf.int32})

    def rank(self, features: np.ndarray, k: int) -> dict[str, np.ndarray]:
        """Returns `top` for one block of samples."""
        if (xla := self._scorer.repays_xla(len(features))) not in self._graphs:
            specs = tf.TensorSpec((None, self._feature_width)), tf.TensorSpec((), tf.int32)
            self._graphs[xla] = tf.function(partial(self._for_block, xla), autograph=False).get_concrete_function(
                *specs
            )
        ranked = self._graphs[xla](tf.constant(features), tf.constant(min(k, self.listed), tf.int32))
        return {name: value.numpy() for name, value in ranked.items()}

    def _for_block(self, xla: bool, features: tf.Tensor, k: tf.Tensor) -> Ranked:
        scorer = Scorer(self._scorer.terms, tf.nest.map_structure(tf.convert_to_tensor, self._classes))
        scores = scorer.subtotal(features, partial(blocks.score_in_blocks, xla=xla)).scores
        return self._best(scores - self._penalties, k)

    def _best(self, scores: tf.Tensor, k: tf.Tensor) -> Ranked:
        best, indices = tf.math.top_k(scores, k)
        ranked = {"scores": best, "indices": indices}
        if self._temperature:
            ranked["probabilities"] = tf.gather(tf.nn.softmax(scores / self._temperature), indices, batch_dims=1)
        return ranked
