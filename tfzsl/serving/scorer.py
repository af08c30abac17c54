"""Runs a network over any number of samples, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.formats.images import read_image
from tfzsl.pipelines.images import ImageSource, image_batches
from tfzsl.serving import ranking
from tfzsl.serving.compiled_score import CompiledScore
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration

_PIXELS_IN_BATCH = 16 * 224 * 224
_MATRIX, _COUNT = tf.TensorSpec((None, None)), tf.TensorSpec((), tf.int32)
_traced = partial(tf.function, autograph=False)


class _Graphs:
    """The functions of `ranking` for one way of scoring, each traced at its first use."""

    def __init__(self, model: ranking.Scoring, calibration: Calibration) -> None:
        self.top = _traced(partial(ranking.top_classes, model), input_signature=[_MATRIX, _MATRIX, _COUNT])
        self.all = _traced(partial(ranking.all_scores, model), input_signature=[_MATRIX, _MATRIX])
        self.calibrated = _traced(
            lambda samples, seen, unseen, k: ranking.calibrated_top(model, samples, seen, unseen, calibration, k),
            input_signature=[_MATRIX, _MATRIX, _MATRIX, _COUNT],
        )


class Scorer:
    """Holds a network's traced graphs. They read its variables, so they stay valid while it trains."""

    def __init__(self, network: Network, calibration: Calibration) -> None:
        self.network = network
        self.calibration = calibration
        self._compiled_score = CompiledScore(network.model)
        self._plain, self._compiled = (_Graphs(each, calibration) for each in (network.model, self._compiled_score))
        if network.backbone is not None:
            pixels = tf.TensorSpec((None, network.backbone.image_size, network.backbone.image_size, 3))
            self._backbone = _traced(lambda batch: network.backbone(batch, training=False), input_signature=[pixels])

    def features(self, samples: Rows | Sequence[ImageSource]) -> Iterator[np.ndarray]:
        """Yields blocks of features, from the backbone if the samples are images."""
        if isinstance(samples, Rows):
            yield from samples.blocks()
            return
        if self.network.backbone is None:
            raise InputError("This classifier was trained on features and has no backbone. Give it feature rows.")
        size = self.network.backbone.image_size
        try:
            for pixels in image_batches(samples, size, int(np.clip(_PIXELS_IN_BATCH // size**2, 1, 256))):
                yield self._backbone(pixels).numpy()
        except tf.errors.InvalidArgumentError:
            # tf.data buries the reader's message in a traceback, so raise it again from here.
            for image in samples:
                read_image(image)
            raise

    def embedded(self, samples: Rows | Sequence[ImageSource]) -> Iterator[tf.Tensor]:
        return (self.network.embed_features(block) for block in self.features(samples))

    def embed_classes(self, vectors: np.ndarray) -> tf.Tensor:
        blocks = [self.network.embed_vectors(block) for block in Rows(vectors).blocks()]
        return tf.concat(blocks, 0) if blocks else self.network.embed_vectors(np.ones((1, vectors.shape[1]), "f"))[:0]

    def scores(self, embedded: tf.Tensor, classes: tf.Tensor) -> np.ndarray:
        """Returns uncalibrated `[samples, classes]`."""
        return self._graphs(embedded, len(classes)).all(embedded, classes).numpy()

    def rank(self, embedded: tf.Tensor, seen: tf.Tensor, unseen: tf.Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns calibrated top scores, and their indices counted through `seen` and then `unseen`."""
        scores, indices = self._graphs(embedded, len(seen) + len(unseen)).calibrated(embedded, seen, unseen, k)
        return scores.numpy(), indices.numpy()

    def score_samples(
        self, embedded: Iterable[tf.Tensor], labels: np.ndarray, vectors: np.ndarray, seen: np.ndarray
    ) -> ScoredSamples:
        """Finds each sample's best seen and best unseen class among `vectors`."""
        groups = [np.flatnonzero(seen), np.flatnonzero(~seen)]
        groups = [group if len(group) else groups[0][:1] for group in groups]
        classes = [self.embed_classes(vectors[group]) for group in groups]
        best_scores, best_classes = [], []
        for block in embedded:
            tops = [self._graphs(block, len(vectors)).top(block, group, 1) for group in classes]
            best_scores.append([self.calibration.link(scores).numpy()[:, 0] for scores, _ in tops])
            best_classes.append([group[top.numpy()[:, 0]] for group, (_, top) in zip(groups, tops, strict=True)])
        scores, winners = np.concatenate(best_scores, axis=1), np.concatenate(best_classes, axis=1)
        margin = np.full(len(labels), np.inf) if seen.all() else scores[0] - scores[1]
        return ScoredSamples(labels, seen[labels], winners[0], winners[1], margin)

    def _graphs(self, embedded: tf.Tensor, class_count: int) -> _Graphs:
        return self._compiled if self._compiled_score.repays(len(embedded) * class_count) else self._plain
