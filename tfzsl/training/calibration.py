"""The protocol's ending: gives a fitted model its text and photos terms and its calibration, all from the folds."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.backbones.image_text import family_of
from tfzsl.classifier.photos import PhotoRule, Photos, unvalidated_rule
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.evaluation.calibration import QUANTILES, Calibration
from tfzsl.evaluation.metrics import even_groups
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.evaluation.rejection import Evidence
from tfzsl.evaluation.softmax_fit import POSITIVE, Choices, fit_weights
from tfzsl.models.preparation.layer import Preparation
from tfzsl.recipes.preparing import sample_preparation
from tfzsl.recipes.settings import PreparationSettings, Settings
from tfzsl.training import text_score
from tfzsl.training.cross_validation import (
    FoldResult,
    Selection,
    cross_validate,
    for_one_table,
    held_out_scores,
    score_scale,
    trust_in,
)
from tfzsl.training.photo_rule import HeldOut, fit_rule

_FOLDS_FOR_TABLES = 4
# In units of `score_scale`: about what `scripts/fitted_strengths.py` shows for CUB and FLO.
_USUAL_PENALTY, _USUAL_TEMPERATURE = 0.15, 0.07
_FEW_CLASSES = 8


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A whole scorer.

    Attributes:
        scale: Its `score_scale`.
        results: The folds', with all of its terms.
        trust: From 0 to 1, how much the folds counted against the safe values.
    """

    scorer: Scorer
    calibration: Calibration
    photos: Photos | None = None
    scale: float = 1.0
    results: tuple[FoldResult, ...] = ()
    trust: float = 1.0

    def completed(self, scorer: Scorer, fitting: Samples) -> Scorer:
        """Gives a fold's scorer the photos term that this one has."""
        assert self.photos is not None
        photos = _photos(scorer, fitting, _rescaled(self.photos.rule, score_scale(scorer, fitting) / self.scale))
        return photos.added_to(scorer, np.ones_like(fitting.seen), fitting.seen)


def calibrate(scorer: Scorer, samples: Samples, selection: Selection, settings: Settings) -> Calibrated:
    scorer, results = text_score.as_chosen(scorer, samples, selection), selection.results
    if not results:
        return _unvalidated(scorer, samples, settings)
    scale, trust = score_scale(scorer, samples), trust_in(results)
    safe = _safe(scorer, samples, scale)
    # Text favours no class for having been seen.
    first = _from_folds(results, scale, trust, safe, settings.penalty if "model" in scorer.terms else 0.0)
    assert first.temperature is not None
    rule, held_out = PhotoRule(first.temperature, first.penalty, uses_training=settings.photos), []
    for result in results[:_FOLDS_FOR_TABLES]:
        photos = _photos(result.scorer, result.fold.fitting, _rescaled(rule, result.scale / scale))
        held_out.append(HeldOut.of(for_one_table(result.fold.held_out), result.scorer, photos))
    rule, won = fit_rule(held_out, rule)
    if np.bincount(samples.labels).max() < 2:  # The folds had no second photo of any class to try one on.
        rule = replace(unvalidated_rule(rule.temperature, settings.photos), penalty=rule.penalty)
    photos = _photos(scorer, samples, rule)
    final = Calibrated(photos.added_to(scorer, np.ones_like(samples.seen), samples.seen), first, photos, scale)
    if settings.photos:
        scorers = {result.fold.number: result.scorer for result in results}
        results = cross_validate(
            lambda fold: (final.completed(scorers[fold.number], fold.fitting), None),
            [result.fold for result in results],
        )
    calibration = _from_folds(results, scale, trust, first if settings.photos else safe, settings.penalty)
    if samples.from_backbone and calibration.penalty > first.penalty:
        # Held-out photos often come from the same sittings as their class's others, which flatters the photos term.
        calibration = _from_folds(results, scale, trust, first, first.penalty)
    calibration = replace(
        calibration, example_quantiles={count: each * rule.temperature for count, each in won.items()}
    )
    return replace(final, calibration=calibration, results=tuple(results), trust=trust)


def _from_folds(
    results: list[FoldResult], scale: float, trust: float, safe: Calibration, penalty: float | None
) -> Calibration:
    """Returns what the folds give for a model of that `scale`, mixed with `safe` as far as they lack `trust`."""
    if penalty is None:
        penalty = trust * choose_penalty([each.at_scale(scale) for each in results]) + (1 - trust) * safe.penalty
    choices, evidence = [], []
    for result in results[:_FOLDS_FOR_TABLES]:
        samples = for_one_table(result.fold.held_out)
        scores, seen = result.scorer.scores(samples.rows) * (scale / result.scale), samples.seen
        is_seen = seen[samples.labels]
        choices.append(Choices([scores - penalty * seen], samples.labels, even_groups(samples.labels, is_seen)))
        evidence.append((scores[:, seen].max(axis=1), scores[:, ~seen].max(axis=1), is_seen, choices[-1].weights))
    # A model that is no better than chance gets nearly even probabilities.
    widest = 100 * max(float(np.ptp(each.terms[0])) for each in choices) or 1.0
    assert safe.temperature is not None
    sharpness = trust * max(fit_weights(choices, [POSITIVE])[0], 1 / widest) + (1 - trust) / safe.temperature
    return Calibration(penalty, float(1 / sharpness), Evidence(*map(np.concatenate, zip(*evidence, strict=True))))


def _safe(scorer: Scorer, samples: Samples, scale: float) -> Calibration:
    if "model" not in scorer.terms:
        return _as_pretrained(samples)
    if samples.seen.sum() < _FEW_CLASSES:
        return Calibration(_keeping_own(scorer, samples), _USUAL_TEMPERATURE * scale)
    return Calibration(_USUAL_PENALTY * score_scale(scorer.without_terms("text"), samples), _USUAL_TEMPERATURE * scale)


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


def _unvalidated(scorer: Scorer, samples: Samples, settings: Settings) -> Calibrated:
    if "model" in scorer.terms:
        safe = _keeping_own(scorer, samples) if samples.seen.sum() < _FEW_CLASSES else 0.0
        return Calibrated(scorer, Calibration(safe if settings.penalty is None else settings.penalty))
    calibration = replace(_as_pretrained(samples), penalty=settings.penalty or 0.0)
    assert calibration.temperature is not None
    photos = _photos(scorer, samples, unvalidated_rule(calibration.temperature, settings.photos))
    return Calibrated(photos.added_to(scorer, np.ones_like(samples.seen), samples.seen), calibration, photos)


def _as_pretrained(samples: Samples) -> Calibration:
    """With nothing to validate on, the backbone's family has to speak for its scores."""
    family = family_of(samples.preset)
    assert family is not None
    cosines = family.listed_cosines(samples.preset, QUANTILES[1:-1])
    evidence = Evidence(cosines, cosines, np.zeros(len(cosines), bool), np.ones(len(cosines)))
    return Calibration(0.0, family.temperature(samples.preset), evidence)


def _photos(scorer: Scorer, samples: Samples, rule: PhotoRule) -> Photos:
    """Also gives the scorer the average class that the photos term measures descriptions from."""
    has_model = "model" in scorer.terms
    scorer.set_average_class(samples.seen if has_model else np.ones_like(samples.seen))
    if not has_model:
        scaling = Preparation(scorer.terms["text"].width, centre=True)
    elif (own := scorer.terms["model"].sample_preparation).whiten:
        scaling = own.with_steps(whiten=False)
    else:
        scaling = sample_preparation(samples, PreparationSettings(deviation=own.deviation, whitening=None))
    rows = samples.features or Rows(np.empty((0, scaling.width), np.float32))
    return Photos.of(scaling, rule, rows, samples.labels, len(samples.seen))


def _rescaled(rule: PhotoRule, ratio: float) -> PhotoRule:
    return replace(rule, temperature=rule.temperature * ratio, penalty=rule.penalty * ratio)
