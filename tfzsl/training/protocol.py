"""Selects on validation classes, then refits on all training samples. Test samples never come here."""

from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Fold, Samples, make_folds
from tfzsl.errors import TrainingError
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.training import closed_form, deviation, fine_tuning, gradient
from tfzsl.training.rehearsal import sources, text_score
from tfzsl.training.rehearsal.calibration import Calibrated, calibrate
from tfzsl.training.rehearsal.stage import Rehearsal
from tfzsl.training.validation import Selection, mean_figures
from tfzsl.training.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Fitted:
    """The final network, and what validation found on the way. Without validation the last three are empty."""

    calibrated: Calibrated
    folds: list[Fold]
    selection: Selection
    validation: dict[str, float]


def folds_for(samples: Samples, settings: Settings) -> list[Fold]:
    return (
        make_folds(samples, settings.folds, settings.validation_share, settings.seed)
        if settings.validate and len(samples)
        else []
    )


@devices.advising_on_memory()
def select(folds: list[Fold], settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Selection:
    selection = _fitter(settings).select(folds, settings, backbone, workspace)
    selection = replace(selection, rehearsals=[_with_own_features(each) for each in selection.rehearsals])
    return text_score.with_chosen_text(selection, settings) if folds[0].fitting.text_width else selection


def fit(samples: Samples, settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Fitted:
    samples, in_model = sources.weighted(samples, settings)
    folds = folds_for(samples, settings)
    is_open, settings = settings.deviation is None, deviation.settled(settings, folds)
    selection = select(folds, settings, backbone, workspace) if folds else Selection({}, [], [])
    if settings.penalty is None and len(samples) and not any(scored.is_seen.any() for scored in selection.scored_folds):
        log.warning("There are no held-out samples of seen classes to choose the seen-class penalty on.")
    network = _fitter(settings).refit(samples, settings, selection.chosen, backbone, workspace)
    if not all(np.isfinite(weight).all() for weight in network.get_weights()):
        raise TrainingError("The model diverged: its weights are not finite. Train again with a lower --learning-rate.")
    if network.backbone is not None and network.backbone.record.get("fine_tuned"):
        samples = fine_tuning.through(network.backbone, samples)
    if samples.text_width:
        network = text_score.with_text_score(network, samples, selection, settings)
    if in_model:
        selection = replace(selection, sources={"in_model": in_model} | selection.sources)
    if is_open and settings.deviation:
        selection = replace(selection, chosen=selection.chosen | {"deviation": True})
    return Fitted(
        calibrate(
            network if settings.fine_tunes else network.with_parts(backbone=backbone), samples, selection, settings
        ),
        folds,
        selection,
        mean_figures(selection.scored_folds, settings) if folds else {},
    )


def _with_own_features(rehearsal: Rehearsal) -> Rehearsal:
    if (tuned := rehearsal.network.backbone) is None:
        return rehearsal
    fitting, held_out = (fine_tuning.through(tuned, part) for part in (rehearsal.fold.fitting, rehearsal.fold.held_out))
    return replace(rehearsal, fold=replace(rehearsal.fold, fitting=fitting, held_out=held_out))


def _fitter(settings: Settings) -> ModuleType:
    """Returns the module whose `select` and `refit` suit the settings."""
    return fine_tuning if settings.refits_head else gradient if settings.has_epochs else closed_form
