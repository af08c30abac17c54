"""One fold's fitted network, and its scores of the held-out samples."""

from dataclasses import dataclass

import numpy as np

from tfzsl.data.folds import Fold, Samples
from tfzsl.data.rows import Rows
from tfzsl.evaluation.reliability import ScoreTable
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration

_SAMPLES_AT_MOST, _PAIRS_AT_MOST = 2500, 1_000_000
_VALUES_IN_BLOCK = 2**24


@dataclass(frozen=True, eq=False)
class Rehearsal:
    fold: Fold
    network: Network


def samples_that_fit(classes: int, most: int) -> int:
    return min(most, max(_PAIRS_AT_MOST // classes, 200))


def thinned(samples: Samples, most: int = _SAMPLES_AT_MOST, together: int = 8) -> Samples:
    """Returns few enough samples to score against every class at once. Classes take turns, `together` at a time."""
    count = samples_that_fit(len(samples.vectors), most)
    if len(samples) <= count:
        return samples
    random = np.random.default_rng(0)
    order = random.permutation(len(samples))
    order = order[np.argsort(samples.labels[order], kind="stable")]
    labels = samples.labels[order]
    turn = (np.arange(len(labels)) - np.searchsorted(labels, labels)) // together
    by_turn = np.lexsort((random.permutation(len(samples.vectors))[labels], turn))
    return samples.take(np.sort(order[by_turn[:count]]))


def score_matrix(network: Network, features: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns `[samples, classes]` for embedded classes. It runs once, so a traced graph would not repay."""
    embedded = network.embed_features(features)
    step = max(_VALUES_IN_BLOCK // (len(classes) * network.pair_width), 1)
    return np.concatenate([network.score(embedded[at : at + step], classes) for at in range(0, len(features), step)])


def score_table(
    network: Network, calibration: Calibration, samples: Samples, average_class: np.ndarray | None = None
) -> ScoreTable:
    """Scores few enough samples. Left out, the average class is that of the seen ones."""
    classes = embedded_classes(network, samples.vectors)
    average_class = classes[samples.seen].mean(axis=0, keepdims=True) if average_class is None else average_class
    raw = score_matrix(network, samples.rows.read(slice(None)), np.concatenate([classes, average_class]))
    scores = np.asarray(calibration.link(raw))
    return ScoreTable(scores[:, :-1], scores[:, -1], samples.labels, samples.seen)


def embedded_classes(network: Network, vectors: np.ndarray) -> np.ndarray:
    return np.concatenate([network.embed_vectors(block) for block in Rows(vectors).blocks()])
