"""Estimates what a change of classes costs the classes that were trained on."""

from dataclasses import dataclass

import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import class_balanced_weights
from tfzsl.serving.answers import Answerer
from tfzsl.serving.storage import Parts


@dataclass(frozen=True)
class Cost:
    """The expected accuracy on the seen classes in percent, and those that lose most, each with its rival."""

    before: float
    after: float
    losers: list[tuple[str, str]]


def cost(before: Parts, after: Parts) -> Cost | None:
    """Classifies the stored training samples with both. Returns None if there are none."""
    statistics = before.statistics
    if statistics is None or statistics.probes is None or statistics.trained_names is None:
        return None
    names = statistics.trained_names[statistics.probe_classes]
    kept = np.flatnonzero(np.isin(names, before.classes.names) & np.isin(names, after.classes.names))
    if not len(kept):
        return None
    names, probes = names[kept], Rows(statistics.probes, kept)
    was_right, answers = (_answers(parts, probes, names, statistics.optimism) for parts in (before, after))
    was_right, is_right, weights = was_right == names, answers == names, class_balanced_weights(names)
    lost = was_right & ~is_right
    pairs, counts = np.unique(np.stack([names[lost], answers[lost]], axis=1), axis=0, return_counts=True)
    losers = [(str(name), str(rival)) for name, rival in pairs[np.argsort(-counts, kind="stable")]]
    return Cost(float(weights @ was_right), float(weights @ is_right), losers)


def _answers(parts: Parts, probes: Rows, names: np.ndarray, optimism: np.ndarray | None) -> np.ndarray:
    """A probe's own class has to win by as much as having been trained on adds to its margin."""
    answerer = Answerer(parts)
    (outputs,) = answerer.answers(probes, 2)
    top, scores = np.array(parts.classes.names)[answerer.listed[outputs["indices"]]], outputs["scores"]
    return np.where((top[:, 0] == names) & (scores[:, 0] - scores[:, -1] < optimism), top[:, -1], top[:, 0])
