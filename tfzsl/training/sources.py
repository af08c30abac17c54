"""Chooses how much attributes, names and descriptions count for a model. `prototypes` is quick, and decides for all."""

import itertools
from dataclasses import replace
from typing import Any

from tfzsl.data.classes import sources_at
from tfzsl.data.folds import Fold, Samples, split_by_class
from tfzsl.models.preparation.layer import Preparation
from tfzsl.recipes.closed_form import PrototypesSettings
from tfzsl.recipes.preparing import learnable, sample_preparation
from tfzsl.recipes.settings import ModelSettings, Settings
from tfzsl.training.closed_form import Solver, search_grid
from tfzsl.training.cross_validation import Figures, figures_of, for_one_table, objective

_WEIGHTS = (0.0, 0.5, 1.0)
_KERNELS = [{"kernel_width": 2.0, "kernel_ridge": ridge} for ridge in (0.01, 0.1)]
_FOLDS = 4
# A further source has to win by more than chance gives a useless one.
_POINTS_TO_JOIN = 0.5


def weighted(samples: Samples, settings: Settings) -> tuple[Samples, dict[str, Any]]:
    """Returns the samples with their `source_weights`, and for each source its weight and its figures alone."""
    if not (
        len(samples.sources) > 1 and isinstance(settings, ModelSettings) and settings.validate and samples.features
    ):
        return samples, {}
    quick = PrototypesSettings(class_length=None, deviation=False, objective=settings.objective)
    folds = [
        _prepared(fold, quick) for fold in split_by_class(samples, _FOLDS, settings.validation_share, settings.seed)
    ]
    sources, unchanged = learnable(sources_at(samples.sources, samples.seen)), Preparation(folds[0].fitting.rows.width)

    def tried(weights: tuple[float, ...]) -> Figures:
        named = dict(zip(sources, weights, strict=True))
        solvers = {fold.number: Solver(replace(fold.fitting, source_weights=named), quick, unchanged) for fold in folds}
        return figures_of(search_grid(solvers, folds, _KERNELS, quick).results, quick)

    figures = {each: tried(each) for each in itertools.product(_WEIGHTS, repeat=len(sources)) if max(each) == 1}
    best = max(figures, key=lambda each: objective(figures[each], quick) - _POINTS_TO_JOIN * sum(map(bool, each)))
    chosen = dict(zip(sources, best, strict=True))
    alone = {sources[weights.index(1)]: each for weights, each in figures.items() if sum(weights) == 1}
    found = {source: {"weight": chosen[source], "alone": alone[source]} for source in sources}
    return replace(samples, source_weights=chosen), found


def _prepared(fold: Fold, settings: PrototypesSettings) -> Fold:
    """The features are the same whatever the weights, so they are prepared once."""
    layer = sample_preparation(fold.fitting, settings)
    fitting, held_out = (
        replace(part, features=part.rows.mapped(layer.apply)) for part in (fold.fitting, for_one_table(fold.held_out))
    )
    return replace(fold, fitting=fitting, held_out=held_out)
