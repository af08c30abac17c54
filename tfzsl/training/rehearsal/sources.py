"""Chooses how much attributes, names and descriptions count for a model. One quick model decides for all."""

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from tfzsl.data.folds import Fold, Samples, make_folds
from tfzsl.evaluation.metrics import ScoredSamples, scored_samples
from tfzsl.models.kernel_regression import KernelRidge, PrototypePredictor, full_rank
from tfzsl.models.statistics import moments
from tfzsl.recipes.preparing import class_preparation, sample_preparation, sources_of
from tfzsl.recipes.settings import Settings
from tfzsl.training.rehearsal.stage import thinned
from tfzsl.training.validation import mean_figures, objective

_WEIGHTS = (0.0, 0.5, 1.0)
_KERNELS = ((2.0, 0.01), (2.0, 0.1))
_FOLDS = 4
# A further source has to win by more than chance gives a useless one.
_POINTS_TO_JOIN = 0.5
_QUICK = Settings(class_length=None)
Weights = tuple[float, ...]


def weighted(samples: Samples, settings: Settings) -> tuple[Samples, dict[str, Any]]:
    """Returns the samples with their `source_weights`, and for each source its weight and its figures alone."""
    if not (samples.text_width and settings.learns and settings.validate and samples.features):
        return samples, {}
    sources = sources_of(samples)
    candidates = [each for each in itertools.product(_WEIGHTS, repeat=len(sources)) if max(each) == 1]
    scored: dict[tuple[Weights, Any], list[ScoredSamples]] = defaultdict(list)
    for fold in make_folds(samples, _FOLDS, settings.validation_share, settings.seed):
        for key, one in _tried(fold, sources, candidates).items():
            scored[key].append(one)
    judging, figures = replace(_QUICK, objective=settings.objective), {}
    for weights in candidates:
        if found := [mean_figures(scored[weights, kernel], judging) for kernel in _KERNELS if scored[weights, kernel]]:
            figures[weights] = max(found, key=lambda each: objective(each, judging))
    best = max(figures, key=lambda each: objective(figures[each], judging) - _POINTS_TO_JOIN * np.count_nonzero(each))
    chosen = dict(zip(sources, best, strict=True))
    alone = {sources[weights.index(1)]: each for weights, each in figures.items() if sum(weights) == 1}
    found_out = {source: {"weight": chosen[source], "alone": alone.get(source)} for source in sources}
    return replace(samples, source_weights=chosen), found_out


def _tried(fold: Fold, sources: list[str], candidates: list[Weights]) -> dict[tuple[Weights, Any], ScoredSamples]:
    """Scores the held-out samples as `prototypes` would, for each candidate and kernel."""
    fitting, held_out, results = fold.fitting, thinned(fold.held_out), {}
    layer, available = sample_preparation(fitting, _QUICK), sources_of(fitting)
    measured = moments(fitting.rows, fitting.labels, len(fitting.seen), False, layer.apply)
    tested, seen_count = layer.apply(held_out.rows.read(slice(None))), int(fitting.seen.sum())
    for weights in candidates:
        named = dict(zip(sources, weights, strict=True))
        if not any(map(named.get, available)):
            continue
        vectors = np.asarray(class_preparation(replace(fitting, source_weights=named), _QUICK)(fitting.vectors))
        predictor = PrototypePredictor(seen_count, vectors.shape[1], full_rank(seen_count, layer.output_width))
        regression = KernelRidge(vectors, measured, predictor.rank)
        for kernel in _KERNELS:
            projected = tested @ regression.solve(predictor, *kernel)
            results[weights, kernel] = scored_samples(
                projected @ np.transpose(predictor(vectors)), held_out.labels, fitting.seen
            )
    return results
