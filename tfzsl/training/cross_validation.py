"""Fits on each fold and scores its held-out samples. Every choice, and all calibration, comes from the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import Extractor
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.folds import Fold, Samples
from tfzsl.data.rows import Rows
from tfzsl.errors import TrainingError
from tfzsl.evaluation.metrics import ScoredSamples, summarise
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.recipes.settings import Settings

_SAMPLES_FOR_SCALE = 256
_SAMPLES_IN_TABLE, _FEWEST_IN_TABLE, _SCORES_IN_TABLE = 2500, 200, 1_000_000
# With fewer held-out classes or seen samples than these, the folds' values are mixed with safe ones.
_CLASSES_TO_RELY_ON, _SAMPLES_TO_RELY_ON = 20, 200
Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class FoldResult:
    """A fold, what was fitted on it, and that scorer's best classes for the held-out samples."""

    fold: Fold
    scorer: Scorer
    scored: ScoredSamples

    @cached_property
    def scale(self) -> float:
        return score_scale(self.scorer, self.fold.fitting)

    def at_scale(self, scale: float) -> ScoredSamples:
        """Returns `scored` as a model with another `score_scale` would have it."""
        return replace(self.scored, margin=self.scored.margin * (scale / self.scale))


@dataclass(frozen=True, eq=False)
class Selection:
    """What validation decided.

    Attributes:
        chosen: Values for the final fit, such as the number of epochs.
        results: Each fold's, with those values.
        compared: The validation figures of two rivals, such as `frozen` and `fine_tuned`, if there were any.
        sources: With a text tower, what each source of the class vectors gave.
    """

    chosen: dict[str, Any] = field(default_factory=dict)
    results: list[FoldResult] = field(default_factory=list)
    compared: dict[str, Figures] = field(default_factory=dict)
    sources: dict[str, Any] = field(default_factory=dict)


def cross_validate(fit: Callable[[Fold], tuple[Scorer, Backbone | None]], folds: Sequence[Fold]) -> list[FoldResult]:
    """`fit` returns a scorer of the fold's classes, and the backbone if it trained one.

    The folds come from a splitter of `tfzsl.data.folds`.
    """
    results = []
    for fold in folds:
        scorer, backbone = fit(fold)
        fold = fold if backbone is None else fold_through(backbone, fold)
        results.append(FoldResult(fold, scorer, held_out_scores(scorer, fold.held_out)))
    return results


def held_out_scores(scorer: Scorer, samples: Samples) -> ScoredSamples:
    scored = scorer.best_classes(samples.rows, samples.labels, samples.seen)
    if np.isnan(scored.margin).any() or not (np.isfinite(scored.margin).all() or samples.seen.all()):
        raise TrainingError("The model diverged: its scores are not finite. Train again with a lower --learning-rate.")
    return scored


def through(backbone: Backbone, samples: Samples) -> Samples:
    """Returns the samples with a fine-tuned backbone's features."""
    return replace(samples, features=Rows(Extractor(backbone).features(samples.images or ())), from_backbone=True)


def fold_through(backbone: Backbone, fold: Fold) -> Fold:
    return replace(fold, fitting=through(backbone, fold.fitting), held_out=through(backbone, fold.held_out))


def score_scale(scorer: Scorer, fitting: Samples) -> float:
    """Returns how far a training sample's best seen class scores above its mean one.

    A model that is fitted again on more samples gives larger scores. Calibration carries over in this unit.
    """
    if "model" not in scorer.terms or "sigmoid" in scorer.terms:
        return 1.0  # Cosines and sigmoids have one scale however they were fitted.
    scorer = scorer.take(np.flatnonzero(fitting.seen))
    scores = scorer.scores(fitting.at_most(_SAMPLES_FOR_SCALE).rows)
    return float(scores.max(axis=1).mean() - scores.mean()) or 1.0


def reliance_on(results: Sequence[FoldResult]) -> float:
    """Returns, from 0 to 1, how far the folds are large enough to go by."""
    classes = np.unique(np.concatenate([each.scored.labels[~each.scored.is_seen] for each in results]))
    samples = sum(each.scored.is_seen.sum() for each in results)
    return float(min(1, len(classes) / _CLASSES_TO_RELY_ON) * min(1, samples / _SAMPLES_TO_RELY_ON))


def for_one_table(samples: Samples) -> Samples:
    """Returns few enough samples to hold their scores for every class."""
    count = min(max(_SCORES_IN_TABLE // len(samples.seen), _FEWEST_IN_TABLE), _SAMPLES_IN_TABLE)
    return samples.at_most(count, together=8)


def mean_figures(scored_folds: Sequence[ScoredSamples], penalty: float | None) -> Figures:
    """Returns the metrics, averaged over the folds that have them. Without a penalty, the folds choose one."""
    penalty = choose_penalty(scored_folds) if penalty is None else penalty
    each = [summarise(scored, penalty) for scored in scored_folds]
    present = {name: [value for one in each if (value := one[name]) is not None] for name in each[0]}
    return {name: float(np.mean(values)) for name, values in present.items() if values}


def figures_of(results: Sequence[FoldResult], settings: Settings) -> Figures:
    return mean_figures([result.scored for result in results], settings.penalty)


def objective(figures: Figures, settings: Settings) -> float:
    t1, h = figures["t1"], figures.get("h", figures["t1"])
    return {"t1": t1, "h": h, "both": (t1 + h) / 2}[settings.objective]


def merit(results: Sequence[FoldResult], settings: Settings) -> float:
    return objective(figures_of(results, settings), settings)


def side_by_side(compared: dict[str, Figures]) -> str:
    """Returns a sentence with two rivals' figures, and what the second adds to the first."""
    first, second = compared.values()
    metrics = [metric for metric in ("t1", "h") if metric in first]
    rivals = (
        f"{name.replace('_', '-')} {' / '.join(f'{of[m]:.1f}' for m in metrics)}" for name, of in compared.items()
    )
    gains = " / ".join(f"{second[metric] - first[metric]:+.1f}" for metric in metrics)
    return f"{' / '.join(metrics).upper()} on validation classes: {', '.join(rivals)}, so training added {gains}."
