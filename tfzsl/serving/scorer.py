"""Runs a network over any number of samples, a block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import traced
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.serving import ranking
from tfzsl.serving.compiled_score import CompiledScore
from tfzsl.serving.example_steps import ExampleSteps
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration

_PIXELS_IN_BATCH = 16 * 224 * 224
_MATRIX, _COUNT = tf.TensorSpec((None, None)), tf.TensorSpec((), tf.int32)
_traced = partial(tf.function, autograph=False)


class _Graphs:
    """The functions of `ranking` for one way of scoring, each traced at its first use."""

    def __init__(self, model: ranking.Scoring) -> None:
        self.top = _traced(partial(ranking.top_classes, model), input_signature=[_MATRIX, _MATRIX, _COUNT])
        self.all = _traced(partial(ranking.all_scores, model), input_signature=[_MATRIX, _MATRIX])


class _Direct:
    """The same results for a job that fits one block, which takes less time than tracing would."""

    def __init__(self, model: ranking.Scoring) -> None:
        self.all = model.score

    def top(self, samples: tf.Tensor, classes: tf.Tensor, k: int) -> ranking.Ranked:
        return tf.math.top_k(self.all(samples, classes), k)


class Scorer:
    """Holds a network's traced graphs. They read its variables, so they stay valid while it trains."""

    def __init__(self, network: Network | ExampleSteps, calibration: Calibration) -> None:
        self.network = network
        self.calibration = calibration
        self.compiled_score = CompiledScore(network)
        self._plain, self._compiled = _Graphs(network), _Graphs(self.compiled_score)

    def features(self, samples: Rows | Sequence[ImageSource]) -> Iterator[np.ndarray]:
        """Yields blocks of features, from the backbone if the samples are images."""
        if isinstance(samples, Rows):
            yield from samples.blocks()
            return
        backbone = require_backbone(self.network.backbone)
        batch_size = min(max(_PIXELS_IN_BATCH // backbone.image_size**2, 1), 256)
        for pixels in image_batches(samples, backbone.resize, batch_size):
            yield self._backbone(tf.constant(pixels)).numpy()

    @cached_property
    def _backbone(self) -> Callable[[tf.Tensor], tf.Tensor]:
        return traced(require_backbone(self.network.backbone), count=1).get_concrete_function()

    def embedded(self, samples: Rows | Sequence[ImageSource]) -> Iterator[tf.Tensor]:
        return (self.network.embed_features(block) for block in self.features(samples))

    def embed_classes(self, vectors: np.ndarray) -> tf.Tensor:
        blocks = [self.network.embed_vectors(block) for block in Rows(vectors).blocks()]
        return tf.concat(blocks, 0) if blocks else self.network.embed_vectors(np.ones((1, vectors.shape[1]), "f"))[:0]

    def embed_table(self, vectors: np.ndarray) -> np.ndarray:
        """Embeds all of a classifier's classes, with their examples."""
        embedded = self.embed_classes(vectors)
        return self.network.with_examples(embedded) if isinstance(self.network, ExampleSteps) else np.asarray(embedded)

    def scores(self, embedded: tf.Tensor, classes: tf.Tensor) -> np.ndarray:
        """Returns uncalibrated `[samples, classes]`."""
        return self._graphs(embedded, len(classes)).all(embedded, classes).numpy()

    def score_samples(
        self, embedded: Iterable[tf.Tensor], labels: np.ndarray, vectors: np.ndarray, seen: np.ndarray
    ) -> ScoredSamples:
        """Finds each sample's best seen and best unseen class among `vectors`."""
        groups = [np.flatnonzero(seen), np.flatnonzero(~seen)]
        groups = [group if len(group) else groups[0][:1] for group in groups]
        table = self.embed_table(vectors)
        classes = [tf.constant(table[group]) for group in groups]
        best_scores, best_classes = [], []
        for block in embedded:
            tops = [self._graphs(block, len(vectors)).top(block, group, 1) for group in classes]
            best_scores.append([self.calibration.link(scores).numpy()[:, 0] for scores, _ in tops])
            best_classes.append([group[top.numpy()[:, 0]] for group, (_, top) in zip(groups, tops, strict=True)])
        scores, winners = np.concatenate(best_scores, axis=1), np.concatenate(best_classes, axis=1)
        margin = np.full(len(labels), np.inf) if seen.all() else scores[0] - scores[1]
        return ScoredSamples(labels, seen[labels], winners[0], winners[1], margin)

    def _graphs(self, embedded: tf.Tensor, class_count: int) -> _Graphs | _Direct:
        pairs = len(embedded) * class_count
        if pairs * self.network.pair_width <= ranking.BLOCK_VALUES:
            return _Direct(self.network)
        return self._compiled if self.compiled_score.repays(pairs) else self._plain


def require_backbone(backbone: Backbone | None) -> Backbone:
    if backbone is None:
        raise InputError("This classifier was trained on features and has no backbone. Give it feature rows.")
    return backbone
