"""Scores a network on a fold's held-out samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfzsl.data.folds import Samples
from tfzsl.errors import TrainingError
from tfzsl.evaluation.calibration import choose_penalty
from tfzsl.evaluation.metrics import ScoredSamples, summarise
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.scorer import Scorer
from tfzsl.training.rehearsal.stage import Rehearsal

_SPREAD_SAMPLES = 256
_FEW_CLASSES = 8
REHEARSED_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Selection:
    """What validation decided.

    Attributes:
        chosen: Values for the final fit, such as the number of epochs.
        scored_folds: Each fold's held-out samples, scored with those values.
        spreads: Each fold's `score_spread`.
        compared: The validation figures of two rivals, such as `frozen` and `fine_tuned`, if there were any.
        rehearsals: The first few folds, each with its network as those values left it.
        sources: What each source of the class vectors gave, with a text tower.
    """

    chosen: dict[str, Any]
    scored_folds: list[ScoredSamples]
    spreads: list[float]
    compared: dict[str, dict[str, float]] = field(default_factory=dict)
    rehearsals: list[Rehearsal] = field(default_factory=list)
    sources: dict[str, Any] = field(default_factory=dict)


class Validator:
    """Scores some samples again and again while the network's model changes, and with `moving_backbone` that too."""

    def __init__(self, network: Network, samples: Samples, settings: Settings, moving_backbone: bool = False) -> None:
        self._network, self._samples = network, samples
        self._scorer = Scorer(network, Calibration(sigmoid=settings.sigmoid_scores))
        self._reads_images = samples.features is None or (moving_backbone and settings.fine_tunes)
        self._prepared = None
        if not self._reads_images and network.text_score is None:
            self._prepared = samples.rows.mapped(network.sample_preparation.apply)

    def score(self) -> ScoredSamples:
        samples = self._samples
        scored = self._scorer.score_samples(self._embedded(), samples.labels, samples.vectors, samples.seen)
        if not np.isfinite(scored.margin).all():
            raise TrainingError(
                "The model diverged: its scores are not finite. Train again with a lower --learning-rate."
            )
        return scored

    def score_spread(self) -> float:
        """How far a sample's best seen class is above its mean one: the unit in which a penalty carries over."""
        classes = self._scorer.embed_classes(self._samples.vectors[self._samples.seen])
        scores = np.concatenate([self._scorer.scores(block, classes) for block in self._embedded()])
        scores = np.asarray(self._scorer.calibration.link(scores))
        return float(scores.max(axis=1).mean() - scores.mean())

    def _embedded(self) -> Iterator[Any]:
        if self._prepared is None:
            return self._scorer.embedded((self._samples.images or ()) if self._reads_images else self._samples.rows)
        return (self._network.model.embed_samples(block) for block in self._prepared.blocks())


def spread_probe(network: Network, fitting: Samples, settings: Settings, moving_backbone: bool = False) -> Validator:
    """Returns a validator of enough training samples to measure `score_spread`."""
    picked = np.random.default_rng(0).permutation(len(fitting))[:_SPREAD_SAMPLES]
    return Validator(network, fitting.take(np.sort(picked)), settings, moving_backbone)


def penalty_for(scored_folds: Sequence[ScoredSamples], settings: Settings) -> float:
    return choose_penalty(scored_folds) if settings.penalty is None else settings.penalty


def final_penalty(
    selection: Selection, network: Network, samples: Samples, settings: Settings, spread: float = 0.0
) -> float:
    """Returns the folds' penalty on the scale of a refitted network, whose `score_spread` is given."""
    penalty = penalty_for(selection.scored_folds, settings)
    is_validated = any(scored.is_seen.any() for scored in selection.scored_folds)
    if (
        settings.penalty is None
        and not is_validated
        and samples.seen.sum() < _FEW_CLASSES
        and len(samples)
        and not samples.seen.all()
    ):
        # So few classes span too little for an unseen prototype to differ from a seen one, and it may take their place.
        margins = spread_probe(network, samples, settings).score().margin
        return min(0.0, float(np.quantile(margins, 0.01) - 0.1 * np.abs(margins).mean()))
    if settings.penalty is None and any(selection.spreads):
        penalty *= (spread or spread_probe(network, samples, settings).score_spread()) / float(
            np.mean(selection.spreads)
        )
    return penalty


def mean_figures(scored_folds: Sequence[ScoredSamples], settings: Settings) -> dict[str, float]:
    """Returns the metrics at one shared penalty, averaged over the folds that have them."""
    penalty = penalty_for(scored_folds, settings)
    each = [summarise(scored, penalty) for scored in scored_folds]
    present = {name: [value for one in each if (value := one[name]) is not None] for name in each[0]}
    return {name: float(np.mean(values)) for name, values in present.items() if values}


def objective(figures: dict[str, float], settings: Settings) -> float:
    t1, h = figures["t1"], figures.get("h", figures["t1"])
    return {"t1": t1, "h": h, "both": (t1 + h) / 2}[settings.objective]


def side_by_side(compared: dict[str, dict[str, float]]) -> str:
    """Returns a sentence with two rivals' figures, and what the second adds to the first."""
    first, second = compared.values()
    metrics = [metric for metric in ("t1", "h") if metric in first]
    rivals = (
        f"{name.replace('_', '-')} {' / '.join(f'{of[m]:.1f}' for m in metrics)}" for name, of in compared.items()
    )
    gains = " / ".join(f"{second[metric] - first[metric]:+.1f}" for metric in metrics)
    return f"{' / '.join(metrics).upper()} on validation classes: {', '.join(rivals)}, so training added {gains}."


def in_dataset_classes(scored: ScoredSamples, class_ids: np.ndarray) -> ScoredSamples:
    """Renumbers a fold's scored to the dataset's classes."""
    names = ("labels", "seen_class", "unseen_class")
    return replace(scored, **{name: class_ids[getattr(scored, name)] for name in names})
