"""The three steps of a classifier that has examples.

A sample's lead for a class is the model's score less the baseline, its score for an average class. A class scores

    baseline + gain * lead + weight * cosine with its examples' mean + offset + correction * its examples' mean lead

The correction is negative: a description that fits its own examples badly is marked too hard on all their kind.
A class without examples has a gain of 1 and nothing else, so its score is what it was.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import tensorflow as tf

from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.storage import Parts


class ExampleSteps:
    """Stands in for the network. An embedded class ends in its weighted mean, `1 - gain`, offset and gain."""

    def __init__(self, parts: Parts) -> None:
        assert parts.statistics is not None and parts.examples is not None
        self._parts, self._network, self._link = parts, parts.network, parts.calibration.link
        self._average_class, self._width = parts.statistics.average_class, parts.network.photo_width
        self.pair_width, self.backbone = parts.network.pair_width, parts.network.backbone

    def embed_features(self, features: tf.Tensor) -> tf.Tensor:
        embedded = self._network.embed_features(features)
        baseline = self._link(self._network.score(embedded, tf.constant(self._average_class)))
        return tf.concat([embedded, self._network.photo_points(features), baseline, tf.ones_like(baseline)], axis=1)

    def embed_vectors(self, vectors: tf.Tensor) -> tf.Tensor:
        with_zeros = tf.pad(self._network.embed_vectors(vectors), [[0, 0], [0, self._width + 2]])
        return tf.pad(with_zeros, [[0, 0], [0, 1]], constant_values=1)

    def with_examples(self, embedded: tf.Tensor) -> np.ndarray:
        """Fills in the examples of the whole table's embedded classes."""
        parts, rows = self._parts, np.array(embedded)
        assert parts.statistics is not None
        trained = parts.statistics.learnt_from()
        for index, features, is_described in classes_with_examples(parts):
            learnt_from, samples = trained.get(parts.classes.names[index], 0), self.embed_features(features).numpy()
            penalty = parts.calibration.penalty * parts.seen[index]
            rows[index] = self._filled(rows[index], samples, is_described, learnt_from, penalty)
        return rows

    def left_out_scores(self, index: int, features: np.ndarray, is_described: bool) -> np.ndarray:
        """Scores some of a class's examples, each as if the class had only the others."""
        row = self.embed_vectors(self._parts.classes.vectors[index : index + 1]).numpy()[0]
        samples = self.embed_features(features).numpy()
        asked = range(0, len(samples), max(len(samples) // 8, 1))
        rows = [self._filled(row, np.delete(samples, at, axis=0), is_described) for at in asked]
        return np.diagonal(self.score(tf.constant(samples[asked]), tf.constant(np.stack(rows))))

    def _filled(
        self, row: np.ndarray, samples: np.ndarray, is_described: bool, learnt_from: int = 0, penalty: float = 0.0
    ) -> np.ndarray:
        statistics = self._parts.statistics
        assert statistics is not None
        weights = statistics.at_count(statistics.example_weights, len(samples), is_described and not learnt_from)
        gain, weight, offset, correction = weights
        lead = np.mean(self.score(tf.constant(samples), tf.constant(row[None]))) - samples[:, -2].mean()
        offset += correction * lead + penalty  # Ranking subtracts that.
        if learnt_from:
            gain = learnt_from / (learnt_from + len(samples))
            weight, offset = (1 - gain) * weight, (1 - gain) * offset
        mean = samples[:, -self._width - 2 : -2].mean(axis=0)
        tail = [*(weight * mean / max(np.linalg.norm(mean), 1e-12)), 1 - gain, offset, gain]
        return np.append(row[: -len(tail)], tail).astype(np.float32)

    def score(self, samples: tf.Tensor, classes: tf.Tensor, for_xla: bool = False) -> tf.Tensor:
        edge = -self._width - 2
        own = self._link(self._network.score(samples[:, :edge], classes[:, : edge - 1], for_xla))
        return classes[:, -1] * own + tf.matmul(samples[:, edge:], classes[:, edge - 1 : -1], transpose_b=True)


def steps_of(parts: Parts) -> tuple[Network | ExampleSteps, Calibration]:
    """Returns what scores a classifier's classes, and the calibration that is left to do."""
    if parts.examples is None:
        return parts.network, parts.calibration
    return ExampleSteps(parts), replace(parts.calibration, sigmoid=False)


def classes_with_examples(parts: Parts) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Yields each one's index and examples' features, and whether it has a description too."""
    if (examples := parts.examples) is not None:
        index = {name: row for row, name in enumerate(parts.classes.names)}
        for name in np.unique(examples.names):
            own = examples.names == name
            yield index[name], examples.features[own], bool(examples.is_described[own][0])
