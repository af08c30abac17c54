"""Scores a network on a fold's held-out samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfzsl.data.folds import Samples
from tfzsl.errors import TrainingError
from tfzsl.evaluation.calibration import choose_penalty
from tfzsl.evaluation.metrics import Contest, summarise
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.scorer import Scorer
from tfzsl.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Selection:
    """What validation decided.

    Attributes:
        chosen: Values for the final fit, such as the number of epochs.
        contests: Each fold's held-out samples, scored with those values.
    """

    chosen: dict[str, Any]
    contests: list[Contest]


class Validator:
    """Scores held-out samples again and again while the network's model changes."""

    def __init__(self, network: Network, held_out: Samples, settings: Settings) -> None:
        self._network, self._held_out, self._fine_tunes = network, held_out, settings.fine_tunes
        self._scorer = Scorer(network, Calibration(sigmoid=settings.sigmoid_scores))
        if not settings.fine_tunes:
            self._prepared = held_out.rows.mapped(network.sample_preparation.apply)

    def contest(self) -> Contest:
        held_out = self._held_out
        if self._fine_tunes:
            embedded = self._scorer.embedded(held_out.images or ())
        else:
            embedded = (self._network.model.embed_samples(block) for block in self._prepared.blocks())
        contest = self._scorer.contest(embedded, held_out.labels, held_out.vectors, held_out.seen)
        if not np.isfinite(contest.margin).all():
            raise TrainingError(
                "The model diverged: its scores are not finite. Train again with a lower --learning-rate."
            )
        return contest


def penalty_for(contests: Sequence[Contest], settings: Settings) -> float:
    return choose_penalty(contests) if settings.penalty is None else settings.penalty


def mean_figures(contests: Sequence[Contest], settings: Settings) -> dict[str, float]:
    """Returns the metrics at one shared penalty, averaged over the folds that have them."""
    penalty = penalty_for(contests, settings)
    each = [summarise(contest, penalty) for contest in contests]
    present = {name: [value for one in each if (value := one[name]) is not None] for name in each[0]}
    return {name: float(np.mean(values)) for name, values in present.items() if values}


def objective(figures: dict[str, float], settings: Settings) -> float:
    t1, h = figures["t1"], figures.get("h", figures["t1"])
    return {"t1": t1, "h": h, "both": (t1 + h) / 2}[settings.objective]


def in_dataset_classes(contest: Contest, class_ids: np.ndarray) -> Contest:
    """Renumbers a fold's contest to the dataset's classes."""
    names = ("labels", "seen_class", "unseen_class")
    return replace(contest, **{name: class_ids[getattr(contest, name)] for name in names})
