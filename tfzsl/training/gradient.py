"""Selects and fits the models that `model.fit` trains."""

import statistics
from dataclasses import dataclass
from typing import Any

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.folds import Fold, Samples
from tfzsl.recipes.settings import GradientSettings
from tfzsl.training.cross_validation import Selection, cross_validate, figures_of, held_out_scores, mean_figures
from tfzsl.training.fitter import Fitter, model_scorer
from tfzsl.training.trainer import Trainer, trainer_for


@dataclass(frozen=True)
class GradientFitter(Fitter[GradientSettings]):
    def select(self, folds: list[Fold], name: str) -> Selection:
        """Trains on each fold, and chooses the median of their best epochs."""
        settings, epochs, starts = self.settings, [], []

        def fit(fold: Fold) -> tuple[Scorer, Backbone | None]:
            trainer = self._trainer(fold.fitting)
            if settings.starts_solved and not settings.deep:
                starts.append(held_out_scores(model_scorer(trainer.term, fold.held_out, settings), fold.held_out))
            epochs.append(trainer.run(f"{name}-{fold.number}", settings.epochs, fold.held_out))
            return model_scorer(trainer.term, fold.held_out, settings), trainer.backbone

        results = cross_validate(fit, folds)
        rivals = (
            {"start": mean_figures(starts, settings.penalty), "trained": figures_of(results, settings)}
            if starts
            else {}
        )
        return Selection({"epochs": statistics.median_high(epochs)}, results, rivals)

    def fit(self, samples: Samples, chosen: dict[str, Any], name: str) -> tuple[Scorer, Backbone | None]:
        trainer = self._trainer(samples)
        trainer.run(name, chosen.get("epochs", self.settings.epochs))
        return model_scorer(trainer.term, samples, self.settings), trainer.backbone

    def _trainer(self, samples: Samples) -> Trainer:
        return trainer_for(samples, self.settings, self.workspace, self.backbone)
