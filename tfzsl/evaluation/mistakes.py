"""Counts a run's mistakes by class and by pair of classes, without a classes-by-classes array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfzsl.evaluation.metrics import ScoredSamples


@dataclass(frozen=True)
class Confusion:
    """`count` samples of class `true` were taken for class `predicted`."""

    true: int
    predicted: int
    count: int


class Mistakes:
    """The predictions behind some figures, tallied.

    Attributes:
        labels: `[samples]`, the true classes.
        predictions: `[samples]`, among all classes.
        choices: How many classes competed.
        as_seen: bool `[classes]`, the classes that competed as seen, which held-out ones did not.
        samples: `[classes]`, how many samples each class has.
        predicted: `[classes]`, how often each class was predicted.
        correct: `[classes]`, how many of a class's samples were predicted rightly.
        correct_in_group: `[classes]`, the same with seen competing only with seen, and unseen with unseen.
    """

    def __init__(self, scored: ScoredSamples, penalty: float, as_seen: np.ndarray, choices: int | None = None) -> None:
        self.labels, self.predictions = scored.labels, scored.predictions(penalty)
        self.as_seen, self.choices = as_seen, choices or len(as_seen)
        in_group = np.where(scored.is_seen, scored.seen_class, scored.unseen_class)
        self.samples = self._count(self.labels)
        self.predicted = self._count(self.predictions)
        self.correct = self._count(self.labels[self.labels == self.predictions])
        self.correct_in_group = self._count(self.labels[self.labels == in_group])

    @property
    def accuracy(self) -> np.ndarray:
        """`[classes]`, in percent, and 0 for a class without samples."""
        return 100 * self.correct / np.maximum(self.samples, 1)

    def worst_first(self, seen: bool) -> np.ndarray:
        """Returns the seen or the unseen classes that have samples, by accuracy and then by size."""
        group = np.flatnonzero((self.as_seen == seen) & (self.samples > 0))
        return group[np.lexsort((-self.samples[group], self.accuracy[group]))]

    def confusions(self) -> list[Confusion]:
        """Returns the mistakes, the most frequent first."""
        return self._confusions

    @cached_property
    def _confusions(self) -> list[Confusion]:
        wrong, classes = self.labels != self.predictions, len(self.samples)
        codes = self.labels[wrong].astype(np.int64) * classes + self.predictions[wrong]
        codes, counts = np.unique(codes, return_counts=True)
        top = np.argsort(-counts, kind="stable")
        return [Confusion(int(codes[i] // classes), int(codes[i] % classes), int(counts[i])) for i in top]

    def weakest(self) -> list[Confusion]:
        """Returns the most frequent mistake of each class that has any, by the class's accuracy and then its size."""
        commonest = {pair.true: pair for pair in reversed(self.confusions())}
        accuracy = self.accuracy
        return [commonest[i] for i in sorted(commonest, key=lambda i: (accuracy[i], -self.samples[i], i))]

    def attractors(self) -> np.ndarray:
        """Returns the classes predicted far more often than they occur, by the size of the excess."""
        excess = self.predicted - self.samples
        # The second rule leaves out what chance alone gives a small class.
        greedy = np.flatnonzero((excess >= self.samples / 2) & (excess >= 2 * np.sqrt(self.samples + 1)))
        return greedy[np.argsort(-excess[greedy], kind="stable")]

    def shares(self, cell_of_class: np.ndarray) -> np.ndarray:
        """Returns a confusion matrix in percent of each row's samples, with NaN in rows that have none.

        Args:
            cell_of_class: `[classes]`, each class's row and column. Classes may share one, and -1 leaves one out.
        """
        size = cell_of_class.max() + 1
        rows, columns = cell_of_class[self.labels], cell_of_class[self.predictions]
        shown = (rows >= 0) & (columns >= 0)
        counts = np.bincount(rows[shown] * size + columns[shown], minlength=size * size).reshape(size, size)
        totals = np.bincount(rows[rows >= 0], minlength=size)
        return 100 * counts / np.where(totals > 0, totals, np.nan)[:, None]

    def _count(self, classes: np.ndarray) -> np.ndarray:
        return np.bincount(classes, minlength=len(self.as_seen))
