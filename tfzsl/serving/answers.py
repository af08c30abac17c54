"""The graph from features to ranked classes and their probabilities. `predict` and the export both run it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf

from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.pipelines.images import ImageSource
from tfzsl.serving import ranking
from tfzsl.serving.example_steps import ExampleSteps, classes_with_examples, steps_of
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.statistics import QUANTILES, lacking
from tfzsl.serving.storage import Parts

Outputs = dict[str, tf.Tensor]


def _ranking(scoring: ranking.Scoring, calibration: ranking.Calibration) -> Callable[..., ranking.Ranked]:
    """A function of its own is traced once, however many signatures call it."""
    return tf.function(
        lambda samples, seen, unseen, k: ranking.calibrated_top(scoring, samples, seen, unseen, calibration, k),
        [*[tf.TensorSpec((None, None))] * 3, tf.TensorSpec((), tf.int32)],
        autograph=False,
    )


class Answerer:
    """Holds the embedded classes, seen ones first.

    Attributes:
        listed: The table's index of each class that can be answered, in that order.
    """

    def __init__(self, parts: Parts, unseen_only: bool = False) -> None:
        if unseen_only and parts.seen.all():
            raise InputError("This classifier has no unseen classes. Add some with --classes, or rank all classes.")
        self._parts, self.scorer = parts, Scorer(*steps_of(parts))
        groups = np.flatnonzero(parts.seen & (not unseen_only)), np.flatnonzero(~parts.seen)
        self.listed = np.concatenate(groups)
        table = self.scorer.embed_table(parts.classes.vectors)
        # Variables keep the classes out of the graph, whose size is limited.
        self._seen, self._unseen = (tf.Variable(table[group], trainable=False) for group in groups)
        self._rankings = [
            _ranking(each, self.scorer.calibration) for each in (self.scorer.network, self.scorer.compiled_score)
        ]
        self._graphs: dict[bool, Callable[..., Outputs]] = {}
        self._thresholds: dict[tuple[float, bool], np.ndarray] = {}

    def answer(
        self, embedded: tf.Tensor, k: tf.Tensor, added: tf.Tensor | None = None, compiled: bool = False
    ) -> Outputs:
        """Returns `scores`, `indices` into `listed` then `added`, and `probabilities` if it is calibrated."""
        unseen = self._unseen if added is None else tf.concat([self._unseen, added], 0)
        ranked = self._rankings[compiled](embedded, self._seen, unseen, k)
        return dict(zip(("scores", "indices", "probabilities"), ranked, strict=False))

    def answers(self, samples: Rows | Sequence[ImageSource], k: int) -> Iterator[dict[str, np.ndarray]]:
        """Yields `answer` for each block of samples."""
        count = tf.constant(min(k, len(self.listed)), tf.int32)
        for features in self.scorer.features(samples):
            graph = self._graph(self.scorer.compiled_score.repays(len(features) * len(self.listed)))
            yield {name: value.numpy() for name, value in graph(tf.constant(features), count).items()}

    def thresholds(self, rate: float, with_added: bool = False) -> np.ndarray:
        """Returns the least score of each listed class as the top one, and last for a class that is added."""
        if isinstance(rate, bool) or not isinstance(rate, float | int | np.floating) or not 0 < rate < 1:
            raise InputError(f"--reject: {rate!r} cannot be used. Give a share between 0 and 1, such as 0.05.")
        if (rate, with_added) not in self._thresholds:
            self._thresholds[rate, with_added] = self._thresholds_at(rate, with_added)
        return self._thresholds[rate, with_added]

    def _thresholds_at(self, rate: float, with_added: bool) -> np.ndarray:
        parts, statistics = self._parts, self._parts.statistics
        if statistics is None or statistics.example_evidence is None:
            raise lacking("--reject")
        thresholds = np.full(len(parts.seen), np.nan)
        for index, quantiles in self._example_quantiles.items():
            thresholds[index] = np.interp(rate, QUANTILES, quantiles)
        thresholds, is_seen = thresholds[self.listed], parts.seen[self.listed]
        is_open = np.isnan(thresholds)
        kinds = bool((is_open & is_seen).any()), bool((is_open & ~is_seen).any()) or with_added
        seen, described = statistics.validation_evidence().thresholds(rate, parts.calibration.penalty, *kinds)
        return np.append(np.where(is_open, np.where(is_seen, seen, described), thresholds), described).astype(
            np.float32
        )

    @cached_property
    def _example_quantiles(self) -> dict[int, np.ndarray]:
        """The quantiles of the top score, for each class that has examples and was not trained on."""
        parts, statistics = self._parts, self._parts.statistics
        assert statistics is not None and statistics.example_evidence is not None
        trained = statistics.learnt_from()
        return {
            index: statistics.at_count(statistics.example_evidence, len(features), is_described)
            - self._allowance(index, features, is_described)
            for index, features, is_described in classes_with_examples(parts)
            if not trained.get(parts.classes.names[index])
        }

    def _allowance(self, index: int, features: np.ndarray, is_described: bool) -> float:
        """Lowers the threshold of a class whose samples are plainly less alike than those of validation classes."""
        steps, statistics = self.scorer.network, self._parts.statistics
        assert isinstance(steps, ExampleSteps) and statistics is not None and statistics.example_evidence is not None
        if len(features) < 2:
            return 0.0
        own = np.median(steps.left_out_scores(index, features, is_described))
        quantiles = statistics.at_count(statistics.example_evidence, len(features) - 1, is_described)
        rare, usual = np.interp((0.05, 0.5), QUANTILES, quantiles)
        return float(usual - own) if own < rare else 0.0

    def _graph(self, compiled: bool) -> Callable[..., Outputs]:
        def from_features(features: tf.Tensor, k: tf.Tensor) -> Outputs:
            return self.answer(self.scorer.network.embed_features(features), k, compiled=compiled)

        if compiled not in self._graphs:
            specs = tf.TensorSpec((None, self._parts.network.sample_preparation.width)), tf.TensorSpec((), tf.int32)
            self._graphs[compiled] = tf.function(from_features, autograph=False).get_concrete_function(*specs)
        return self._graphs[compiled]
