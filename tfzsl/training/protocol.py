"""Selects on validation classes, then refits on all training samples. Test samples never come here."""

from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Fold, Samples, make_folds
from tfzsl.errors import TrainingError
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.training import closed_form, deviation, fine_tuning, gradient
from tfzsl.training.validation import Selection, final_penalty, mean_figures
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
    return _fitter(settings).select(folds, settings, backbone, workspace)


def fit(samples: Samples, settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Fitted:
    folds = folds_for(samples, settings)
    is_open, settings = settings.deviation is None, deviation.settled(settings, folds)
    selection = select(folds, settings, backbone, workspace) if folds else Selection({}, [], [])
    if settings.penalty is None and not any(scored.is_seen.any() for scored in selection.scored_folds):
        log.warning("There are no held-out samples of seen classes to choose the seen-class penalty on.")
    network = _fitter(settings).refit(samples, settings, selection.chosen, backbone, workspace)
    if not all(np.isfinite(weight).all() for weight in network.get_weights()):
        raise TrainingError("The model diverged: its weights are not finite. Train again with a lower --learning-rate.")
    penalty = final_penalty(selection, network, samples, settings)
    if is_open and settings.deviation:
        selection = replace(selection, chosen=selection.chosen | {"deviation": True})
    return Fitted(
        network if settings.fine_tunes else network.with_backbone(backbone),
        Calibration(penalty, settings.sigmoid_scores),
        folds,
        selection,
        mean_figures(selection.scored_folds, settings) if folds else {},
    )


def _fitter(settings: Settings) -> ModuleType:
    """Returns the module whose `select` and `refit` suit the settings."""
    return fine_tuning if settings.refits_head else gradient if settings.has_epochs else closed_form
