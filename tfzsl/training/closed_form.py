"""Selects and fits the closed-form models."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from tfzsl.classifier.scorer import Scorer
from tfzsl.data.folds import Fold, Samples
from tfzsl.models.closed_form import ClosedFormModel
from tfzsl.models.preparation.layer import Preparation
from tfzsl.progress import progress_bar
from tfzsl.recipes.preparing import applied, prepare
from tfzsl.recipes.settings import ClosedFormSettings
from tfzsl.training.cross_validation import FoldResult, Selection, cross_validate, merit
from tfzsl.training.fitter import Fitter, for_prepared, model_scorer

Point = dict[str, float]


class Solver:
    """A model whose costly part is done, so that it is quick to solve for any point of its grid."""

    def __init__(self, samples: Samples, settings: ClosedFormSettings, layer: Preparation | None = None) -> None:
        prepared = prepare(samples, settings, layer)
        self.term = settings.build(prepared)
        assert isinstance(model := self.term.model, ClosedFormModel)
        self.solve = model.solver(prepared.samples.rows, samples.labels)
        self.fixed = {name: value for name in model.grid if (value := getattr(settings, name)) is not None}
        self.defaults = {name: getattr(model, name) for name in model.grid} | self.fixed
        grid = model.grid | {name: (value,) for name, value in self.fixed.items()}
        self.points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


@dataclass(frozen=True)
class ClosedFormFitter(Fitter[ClosedFormSettings]):
    def select(self, folds: list[Fold], name: str) -> Selection:
        """Tries every point of the model's grid on every fold. A setting that the user fixed is not searched."""
        solvers = {}
        with progress_bar(name, len(folds), "fold") as bar:
            for fold in folds:
                solvers[fold.number] = Solver(fold.fitting, self.settings)
                bar.update()
        return search_grid(solvers, folds, solvers[folds[0].number].points, self.settings)

    def fit(self, samples: Samples, chosen: dict[str, Any], name: str) -> tuple[Scorer, None]:
        solver = Solver(samples, self.settings)
        solver.solve(**{name: chosen.get(name, value) for name, value in solver.defaults.items()})
        return model_scorer(solver.term, samples, self.settings), None


def search_grid(
    solvers: dict[int, Solver], folds: list[Fold], points: list[Point], settings: ClosedFormSettings
) -> Selection:
    """`solvers` has one for each fold's number."""
    terms = {number: solver.term for number, solver in solvers.items()}

    def results(point: Point, terms: dict[int, Any], folds: list[Fold]) -> list[FoldResult]:
        def fit(fold: Fold) -> tuple[Scorer, None]:
            solvers[fold.number].solve(**point)
            return model_scorer(terms[fold.number], fold.held_out, settings), None

        return cross_validate(fit, folds)

    prepared = [
        replace(fold, held_out=applied(fold.held_out, term.sample_preparation, term.class_preparation))
        for fold, term in zip(folds, terms.values(), strict=True)
    ]
    bare = {number: for_prepared(term) for number, term in terms.items()}
    best = max(points, key=lambda point: merit(results(point, bare, prepared), settings))
    return Selection(best, results(best, terms, folds))
