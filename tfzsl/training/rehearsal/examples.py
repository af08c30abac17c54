"""Rehearses classes from examples: the validation classes get a few of their samples, and compete for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from tfzsl.evaluation.reliability import ScoreTable
from tfzsl.evaluation.softmax_fit import FREE, NEGATIVE, POSITIVE, ZERO, Bounds, Episode, even_groups, fit_weights
from tfzsl.serving.statistics import QUANTILES

_SHOTS = (1, 2, 4, 8, 16)
_EPISODES = 8
_BOUNDS: tuple[Bounds, Bounds] = ((ZERO, POSITIVE, FREE, ZERO), (POSITIVE, POSITIVE, FREE, NEGATIVE))


def rehearse_examples(
    folds: Sequence[tuple[ScoreTable, np.ndarray]], penalty: float, temperature: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns `shots`, `example_weights` and `example_evidence` of `Statistics`.

    Args:
        folds: Each one's held-out scores, and the same samples as points of its photo space.
    """
    counts = [np.unique(table.labels[~table.is_seen], return_counts=True)[1] for table, _ in folds]
    most = int(np.clip(min(np.median(each) for each in counts) - 2, 1, _SHOTS[-1]))
    shots, random = np.unique(np.minimum(_SHOTS, most)), np.random.default_rng(0)
    weights, evidence = np.zeros((len(shots), 2, 4)), np.zeros((len(shots), 2, len(QUANTILES)))
    for row, count in enumerate(shots):
        drawn = [_draw(*folds[turn % len(folds)], count, penalty, temperature, random) for turn in range(_EPISODES)]
        for is_described, bounds in enumerate(_BOUNDS):
            weights[row, is_described] = fit_weights([each.episode for each in drawn], bounds)
            won = np.concatenate([each.won(weights[row, is_described] * temperature) for each in drawn], axis=1)
            evidence[row, is_described] = np.quantile(won[0], QUANTILES, weights=won[1], method="inverted_cdf")
    return shots, weights, evidence


@dataclass(frozen=True, eq=False)
class _Drawn:
    """The episode's first column stands for all seen classes. `best_seen` is the top lead among those."""

    episode: Episode
    best_seen: np.ndarray
    baseline: np.ndarray

    def won(self, weights: np.ndarray) -> np.ndarray:
        """Returns the scores and weights of the samples that a class with examples won, or failing that owns."""
        best = np.tensordot(weights, self.episode.terms, 1)[:, 1:].max(axis=1)
        wins = best > self.best_seen
        return np.stack([best + self.baseline, self.episode.weights])[
            :, wins if wins.any() else self.episode.labels > 0
        ]


def _draw(
    table: ScoreTable, points: np.ndarray, count: int, penalty: float, temperature: float, random: np.random.Generator
) -> _Drawn:
    classes, leads = np.unique(table.labels[~table.is_seen]), table.scores - table.baseline[:, None]
    means, own_leads, is_asked = [], [], np.ones(len(points), bool)
    for label in classes:
        own = random.permutation(np.flatnonzero(table.labels == label))
        means.append(points[own[:count]].mean(axis=0))
        own_leads.append(leads[own[:count], label].mean())
        is_asked[own[: min(count, len(own) - 1)]] = False
    cosines = points[is_asked] @ np.transpose(means) / np.maximum(np.linalg.norm(means, axis=1), 1e-12)
    leads, labels, ones = leads[is_asked], table.labels[is_asked], np.ones_like(cosines)
    seen, is_seen = leads[:, table.seen] - penalty, table.seen[labels]
    terms = [
        np.pad(each, ((0, 0), (1, 0))) / temperature for each in (leads[:, classes], cosines, ones, ones * own_leads)
    ]
    offset = np.pad(logsumexp(seen / temperature, axis=1, keepdims=True), ((0, 0), (0, len(classes))))
    columns = np.where(is_seen, 0, 1 + np.searchsorted(classes, labels))
    episode = Episode(terms, columns, even_groups(labels, is_seen), offset)
    return _Drawn(episode, seen.max(axis=1), table.baseline[is_asked])
