"""The protocol's ending: calibrates a fitted model's scores on the folds, and hands those to the learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tfzsl.backbones.image_text import family_of
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.teaching import described
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import ScoredSamples, even_groups, scored_samples
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.learning.constants import PRIOR_PHOTOS
from tfzsl.learning.learner import Start
from tfzsl.learning.space import ClassSums, Space
from tfzsl.learning.strengths import Described, Strengths, sharpness
from tfzsl.learning.thresholds import Wins
from tfzsl.learning.training_folds import TrainingFold, measured
from tfzsl.models.preparation.layer import Preparation
from tfzsl.recipes.preparation_settings import PreparationSettings
from tfzsl.recipes.preparing import sample_preparation
from tfzsl.recipes.settings import Settings
from tfzsl.training import text_score
from tfzsl.training.cross_validation import (
    FoldResult,
    Selection,
    for_one_table,
    held_out_scores,
    reliance_on,
    score_scale,
)

# A model's, in units of `score_scale`: about what validation gives on CUB and FLO.
_USUAL_PENALTY, _USUAL_TEMPERATURE = 0.15, 0.07
_FEW_CLASSES = 8


class FoldScores(NamedTuple):
    """Held-out samples, with their final scores for the seen classes before the penalty, and their best classes."""

    samples: Samples
    scores: np.ndarray
    scored: ScoredSamples


@dataclass(frozen=True, eq=False)
class Calibrated:
    """What a `Classifier` is made of, and what the folds gave with it.

    Attributes:
        by_class, by_sample: Of the folds that hold out whole classes, and of those that hold out none.
        reliance: From 0 to 1, how much the folds counted against the safe penalty.
    """

    description: Scorer
    penalty: float
    start: Start | None = None
    scaling: Preparation | None = None
    by_class: Sequence[FoldScores] = ()
    by_sample: Sequence[FoldScores] = ()
    reliance: float = 1.0


def calibrate(
    scorer: Scorer, samples: Samples, selection: Selection, settings: Settings, by_sample: Sequence[FoldResult] = ()
) -> Calibrated:
    scorer, by_class, fixed = text_score.as_chosen(scorer, samples, selection), selection.results, settings.penalty
    has_model, scale = "model" in scorer.terms, score_scale(scorer, samples)
    if has_model and not by_class:
        safe = _keeping_own(scorer, samples) if samples.seen.sum() < _FEW_CLASSES else 0.0
        return Calibrated(scorer, safe if fixed is None else fixed)
    reliance, penalty = reliance_on(by_class) if by_class else 1.0, 0.0  # Text favours no class for having been seen.
    if has_model:
        validated = choose_penalty([each.at_scale(scale) for each in by_class])
        penalty = reliance * validated + (1 - reliance) * _safe_penalty(scorer, samples) if fixed is None else fixed
    scaling, sums = _scaling_and_sums(scorer, samples)
    temperature, wins = _USUAL_TEMPERATURE * scale, Wins.none()
    if not has_model and (family := family_of(samples.preset)):
        temperature = family.temperature(samples.preset)
        cosines = family.listed_cosines(samples.preset, np.linspace(0, 1, 201)[1:-1])
        wins = wins if by_class else Wins.described(cosines, np.full(len(cosines), PRIOR_PHOTOS / len(cosines)))
    centre = Space.of(sums).centre if len(samples) else None
    start = Start(Strengths(temperature), sums, wins, centre=centre, uses_training=settings.photos)
    start, results = replace(start, penalty=penalty, final_penalty=penalty), [*by_class, *by_sample]
    if not results:
        return Calibrated(scorer, fixed or 0.0, start, scaling)
    held_out, count = [for_one_table(result.fold.held_out) for result in results], len(by_class)
    of_seen = scorer.take(np.flatnonzero(samples.seen))
    folds = [_for_learner(result, own, of_seen, scale, penalty) for result, own in zip(results, held_out, strict=True)]
    if scorer.terms:
        start = replace(start, strengths=Strengths(_temperature(folds[: count or None], temperature, reliance)))
    # Held-out photos often come from the same sittings as their class's others, which flatters the seen classes.
    moves = (may_move := settings.photos and fixed is None), may_move and not samples.from_backbone
    start, scores = measured(
        start, folds[:count], folds[count:], results[0].fold.class_ids, bool(scorer.terms), reliance, moves
    )
    final = [
        FoldScores(
            own,
            each,
            scored_samples([each], own.labels, own.seen) if settings.photos or at >= count else result.at_scale(scale),
        )
        for at, (result, own, each) in enumerate(zip(results, held_out, scores, strict=True))
    ]
    penalty = start.final_penalty if fixed is None else fixed
    return Calibrated(scorer, penalty, start, scaling, final[:count], final[count:], reliance)


def _for_learner(result: FoldResult, held_out: Samples, final: Scorer, scale: float, penalty: float) -> TrainingFold:
    """Its scores are as a model of that `scale` would give them. `final` has the refit's seen classes."""
    (scaling, sums), ratio = _scaling_and_sums(result.scorer, result.fold.fitting), scale / result.scale
    points, above, baseline = described(result.scorer, scaling, held_out.rows, penalty / ratio * held_out.seen)
    groups, drift = (
        np.arange(len(held_out)) if held_out.groups is None else held_out.groups,
        np.zeros(len(sums.counts) + 1),
    )
    if "model" in final.terms:
        fitting = for_one_table(result.fold.fitting)
        own, classes = (np.arange(len(fitting)), fitting.labels), len(fitting.seen)
        now, then = (described(each, scaling, fitting.rows, 0 * fitting.seen) for each in (final, result.scorer))
        drift[:-1] = np.bincount(fitting.labels, (now.above - ratio * then.above)[own], classes)
        drift[:-1] /= np.bincount(fitting.labels, minlength=classes) + PRIOR_PHOTOS
        drift[-1] = np.mean(now.baseline - ratio * then.baseline)
    return TrainingFold(sums, Described(points, ratio * above, ratio * baseline), held_out.labels, groups, drift)


def _temperature(folds: Sequence[TrainingFold], usual: float, reliance: float) -> float:
    weights = [len(each.labels) * even_groups(each.labels, each.fitting.counts[each.labels] > 0) for each in folds]
    logits, labels = (
        np.concatenate(each) for each in zip(*((f.samples.above / usual, f.labels) for f in folds), strict=True)
    )
    return usual / sharpness(logits, labels, reliance * np.concatenate(weights))


def _safe_penalty(scorer: Scorer, samples: Samples) -> float:
    if samples.seen.sum() < _FEW_CLASSES:
        return _keeping_own(scorer, samples)
    return _USUAL_PENALTY * score_scale(scorer.without_terms("text"), samples)


def _keeping_own(scorer: Scorer, samples: Samples) -> float:
    """Returns a penalty at which the seen classes keep their training samples.

    A few classes span too little for an unseen prototype to differ from a seen one, and it may take their place.
    """
    if samples.seen.all():
        return 0.0
    margins = held_out_scores(scorer, for_one_table(samples)).margin
    # The fewer samples a class has, the better they fit it than fresh ones will.
    slack = 0.1 + samples.seen.sum() / len(samples)
    return min(0.0, float(np.quantile(margins, 0.01) - slack * np.abs(margins).mean()))


def _scaling_and_sums(scorer: Scorer, samples: Samples) -> tuple[Preparation, ClassSums]:
    """Also gives the scorer the average class that descriptions fade toward."""
    model, text = scorer.terms.get("model"), scorer.terms.get("text")
    scorer.set_average_class(samples.seen if model else np.ones_like(samples.seen))
    if text and not model:
        scaling = Preparation(text.width, centre=True)
    elif model and model.sample_preparation.whiten:
        scaling = model.sample_preparation.with_steps(whiten=False)
    else:
        deviation = bool(model and model.sample_preparation.deviation)
        scaling = sample_preparation(samples, PreparationSettings(deviation=deviation, whitening=None))
    rows = samples.features or Rows(np.empty((0, scaling.width), np.float32))
    return scaling, ClassSums.of(
        rows, samples.labels, len(samples.seen), lambda block: np.asarray(scaling.scaled(block))
    )
