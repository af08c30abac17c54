"""Selects and fits the closed-form models."""

import itertools
from collections import defaultdict
from typing import Any

from tfzsl.data.folds import Fold, Samples
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.models.closed_form import ClosedFormModel, Solve
from tfzsl.progress import progress_bar
from tfzsl.recipes.preparing import prepare
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network
from tfzsl.training.rehearsal.stage import Rehearsal
from tfzsl.training.validation import REHEARSED_FOLDS, Selection, Validator, mean_figures, objective, spread_probe


def select(folds: list[Fold], settings: Settings, *unused: Any) -> Selection:
    """Tries every point of the model's grid on every fold. A setting that the user fixed is not searched."""
    scored_folds: dict[tuple[float, ...], list[ScoredSamples]] = defaultdict(list)
    spreads: dict[tuple[float, ...], list[float]] = defaultdict(list)
    kept: list[tuple[Rehearsal, Solve]] = []
    with progress_bar("validation", len(folds), "fold") as bar:
        for fold in folds:
            network, model, solve = _decomposed(fold.fitting, settings)
            grid = model.grid | {name: (value,) for name, value in _fixed(model, settings).items()}
            validator = Validator(network, fold.held_out, settings)
            probe = spread_probe(network, fold.fitting, settings)
            for point in itertools.product(*grid.values()):
                solve(**dict(zip(grid, point, strict=True)))
                scored_folds[point].append(validator.score())
                spreads[point].append(probe.score_spread())
            kept = [*kept, (Rehearsal(fold, network), solve)][:REHEARSED_FOLDS]
            bar.update()
    best = max(scored_folds, key=lambda point: objective(mean_figures(scored_folds[point], settings), settings))
    chosen = dict(zip(grid, best, strict=True))
    for _, solve in kept:
        solve(**chosen)
    return Selection(chosen, scored_folds[best], spreads[best], rehearsals=[rehearsal for rehearsal, _ in kept])


def refit(samples: Samples, settings: Settings, chosen: dict[str, Any], *_: Any) -> Network:
    network, model, solve = _decomposed(samples, settings)
    solve(**({name: getattr(model, name) for name in model.grid} | _fixed(model, settings) | chosen))
    return network


def _decomposed(samples: Samples, settings: Settings) -> tuple[Network, ClosedFormModel, Solve]:
    prepared = prepare(samples, settings)
    network = settings.build(prepared)
    assert isinstance(network.model, ClosedFormModel)
    return network, network.model, network.model.solver(prepared.samples.rows, samples.labels)


def _fixed(model: ClosedFormModel, settings: Settings) -> dict[str, float]:
    return {name: getattr(settings, name) for name in model.grid if getattr(settings, name) is not None}
