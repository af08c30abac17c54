"""Selects on validation classes, then refits on all training samples. Test samples never come here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Fold, Samples, make_folds
from tfzsl.errors import TrainingError
from tfzsl.progress import log
from tfzsl.recipes.settings import GradientSettings, Settings
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.training import closed_form, gradient
from tfzsl.training.validation import Selection, mean_figures, penalty_for, spread_probe
from tfzsl.training.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Fitted:
    """The final network, and what validation found on the way. Without validation the last three are empty."""

    network: Network
    calibration: Calibration
    folds: list[Fold]
    selection: Selection
    validation: dict[str, float]


def folds_for(samples: Samples, settings: Settings) -> list[Fold]:
    return make_folds(samples, settings.folds, settings.validation_share, settings.seed) if settings.validate else []


def select(folds: list[Fold], settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Selection:
    if isinstance(settings, GradientSettings):
        return gradient.select(folds, settings, backbone, workspace)
    return closed_form.select(folds, settings)


def fit(samples: Samples, settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Fitted:
    folds = folds_for(samples, settings)
    selection = select(folds, settings, backbone, workspace) if folds else Selection({}, [], [])
    if settings.penalty is None and not any(scored.is_seen.any() for scored in selection.scored_folds):
        log.warning("There are no held-out samples of seen classes to choose the seen-class penalty on, so it is 0.")
    network = _refit(samples, settings, selection.chosen, backbone, workspace)
    if not all(np.isfinite(weight).all() for weight in network.get_weights()):
        raise TrainingError("The model diverged: its weights are not finite. Train again with a lower --learning-rate.")
    penalty = penalty_for(selection.scored_folds, settings)
    if settings.penalty is None and any(selection.spreads):
        # The refitted model has seen more classes and steps, so its scores have another scale.
        penalty *= spread_probe(network, samples, settings).score_spread() / float(np.mean(selection.spreads))
    return Fitted(
        network if settings.fine_tunes else network.with_backbone(backbone),
        Calibration(penalty, settings.sigmoid_scores),
        folds,
        selection,
        mean_figures(selection.scored_folds, settings) if folds else {},
    )


def _refit(
    samples: Samples, settings: Settings, chosen: dict[str, Any], backbone: Backbone | None, workspace: Workspace
) -> Network:
    if isinstance(settings, GradientSettings):
        return gradient.refit(samples, settings, chosen, backbone, workspace)
    return closed_form.refit(samples, settings, chosen)
