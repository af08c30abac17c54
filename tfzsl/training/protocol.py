"""Selects on validation classes, then refits on all training samples. Test samples never come here."""

from dataclasses import dataclass, replace
from typing import Any

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.folds import MIN_CLASSES_TO_VALIDATE, Fold, Samples, split_by_class, split_by_sample, split_officially
from tfzsl.progress import log
from tfzsl.recipes.settings import ClosedFormSettings, GradientSettings, ModelSettings, Settings
from tfzsl.training import fine_tuning, sources, text_score
from tfzsl.training.calibration import Calibrated, calibrate
from tfzsl.training.closed_form import ClosedFormFitter
from tfzsl.training.cross_validation import (
    FoldResult,
    Selection,
    cross_validate,
    figures_of,
    fold_through,
    merit,
    reliance_on,
    side_by_side,
    through,
)
from tfzsl.training.fitter import Fitter
from tfzsl.training.gradient import GradientFitter
from tfzsl.training.own_parts import OwnParts
from tfzsl.training.workspace import Workspace

_FITTERS: dict[type, Any] = {ClosedFormSettings: ClosedFormFitter, GradientSettings: GradientFitter, Settings: Fitter}
# Only tables of fewer columns are tried with the deviation transform.
_NARROW_COLUMNS = 256


@dataclass(frozen=True, eq=False)
class Trained:
    """The protocol's result.

    Attributes:
        samples: The training samples, with the features of `backbone`.
    """

    calibrated: Calibrated
    selection: Selection
    samples: Samples
    backbone: Backbone | None


def folds_for(samples: Samples, settings: Settings) -> list[Fold]:
    has_nothing_to_choose = "name" not in samples.sources or samples.seen.sum() < MIN_CLASSES_TO_VALIDATE
    if not (settings.validate and len(samples)) or (has_nothing_to_choose and not settings.has_model):
        return []
    if settings.validation_classes == "official":
        return split_officially(samples, settings.seed)
    return split_by_class(samples, settings.folds, settings.validation_share, settings.seed)


def fit(
    samples: Samples, settings: Settings, backbone: Backbone | None, workspace: Workspace, is_tested: bool
) -> Trained:
    """`is_tested` says whether there are test samples. Otherwise an estimate has to come from the folds."""
    if not any(source.present.any() for source in samples.sources.values()):
        settings = replace(Settings(**settings.values_of(Settings)), photos=True)  # No model has anything to read.
    samples, in_model = sources.weighted(samples, settings)
    folds = folds_for(samples, settings)
    selection = select(folds, settings, backbone, workspace) if folds else Selection()
    chosen, for_model = selection.chosen, settings
    if isinstance(settings, ModelSettings):
        if settings.tunes_first and chosen.get("fine_tuned", True):
            assert backbone is not None
            backbone = fine_tuning.fine_tuned(samples, settings, backbone, workspace, "fine-tuning")
            samples = through(backbone, samples)
        for_model = replace(settings.shallow(), deviation=chosen.get("deviation", bool(settings.deviation)))
    fitter = _fitter(for_model, _for_model(workspace, settings), backbone)
    scorer, tuned = fitter.fit(samples, chosen, "refit-deviation" if chosen.get("deviation") else "refit")
    if tuned is not None:
        backbone, samples = tuned, through(tuned, samples)
    selection = replace(selection, sources=({"in_model": in_model} if in_model else {}) | selection.sources)
    by_sample = (
        _by_sample(samples, selection, fitter) if _holds_out_samples(samples, selection, settings, is_tested) else []
    )
    return Trained(calibrate(scorer, samples, selection, settings, by_sample), selection, samples, backbone)


@devices.advising_on_memory()
def select(folds: list[Fold], settings: Settings, backbone: Backbone | None, workspace: Workspace) -> Selection:
    """With `--deep`, fine-tunes once for each fold, and chooses between the tuned backbone and the frozen one."""
    if not (isinstance(settings, ModelSettings) and settings.tunes_first):
        return _select_model(folds, settings, backbone, workspace, "validation")
    assert backbone is not None
    shallow, for_model, tuned_folds = settings.shallow(), _for_model(workspace, settings), []
    rivals = {"frozen": _select_model(folds, shallow, None, for_model, "frozen")}
    for fold in folds:
        tuned = fine_tuning.fine_tuned(fold.fitting, settings, backbone, workspace, f"fine-tuning-{fold.number}")
        tuned_folds.append(fold_through(tuned, fold))
    rivals["fine_tuned"] = _select_model(tuned_folds, shallow, None, for_model, "validation")
    compared = {name: figures_of(rival.results, settings) for name, rival in rivals.items()}
    log.info(side_by_side(compared))
    is_tuned = not _is_better(rivals["frozen"], rivals["fine_tuned"], settings, workspace)
    winner = rivals["fine_tuned" if is_tuned else "frozen"]
    return replace(winner, chosen=winner.chosen | {"fine_tuned": is_tuned}, compared=compared)


def _select_model(
    folds: list[Fold], settings: Settings, backbone: Backbone | None, workspace: Workspace, name: str
) -> Selection:
    selection, samples = _fitter(settings, workspace, backbone).select(folds, name), folds[0].fitting
    is_table = samples.features and not samples.from_backbone and samples.rows.width < _NARROW_COLUMNS
    if isinstance(settings, ModelSettings) and settings.deviation is None and is_table:
        other = _fitter(replace(settings, deviation=True), workspace, backbone).select(folds, "deviation")
        # A few held-out classes can favour it by chance, so the seen classes' samples have a say too.
        with_it, without = (merit(each.results, settings) + _among_seen(each) for each in (other, selection))
        if workspace.cluster.agreed(with_it - without) > 0:
            selection = replace(other, chosen=other.chosen | {"deviation": True})
    return text_score.with_chosen_text(selection, settings)


def _among_seen(selection: Selection) -> float:
    """Returns the accuracy on held-out samples of seen classes, when only seen classes can be chosen."""
    is_right = [(each.scored.seen_class == each.scored.labels)[each.scored.is_seen] for each in selection.results]
    return 100 * float(sum(map(sum, is_right))) / max(sum(map(len, is_right)), 1)


def _is_better(first: Selection, second: Selection, settings: Settings, workspace: Workspace) -> bool:
    return workspace.cluster.agreed(merit(first.results, settings) - merit(second.results, settings)) > 0


def _holds_out_samples(samples: Samples, selection: Selection, settings: Settings, is_tested: bool) -> bool:
    """Folds that hold out no class are needed where every class is seen, or where each class changes the fit."""
    if settings.fine_tunes or not (settings.validate and len(samples)):  # A fine-tuned backbone has seen every sample.
        return False
    if isinstance(settings, GradientSettings):  # It is slow, and is fitted again only for want of any other figure.
        return bool(samples.seen.all()) and not is_tested
    return bool(samples.seen.all()) or not selection.results or reliance_on(selection.results) < 1


def _by_sample(samples: Samples, selection: Selection, fitter: Fitter) -> list[FoldResult]:
    def fit_fold(fold: Fold) -> tuple[Scorer, None]:
        scorer, _ = fitter.fit(fold.fitting, selection.chosen, f"estimate-{fold.number}")
        return text_score.as_chosen(scorer, fold.fitting, selection), None

    settings = fitter.settings
    folds = [fold for fold in split_by_sample(samples, settings.seed) if fold.fitting.seen.sum() > 1]
    # A model that is trained by steps is slow, and gets as many folds as it had for validation.
    return cross_validate(fit_fold, folds[: settings.folds] if isinstance(settings, GradientSettings) else folds)


def _fitter(settings: Settings, workspace: Workspace, backbone: Backbone | None) -> Fitter:
    return next(_FITTERS[kind] for kind in type(settings).__mro__ if kind in _FITTERS)(settings, workspace, backbone)


def _for_model(workspace: Workspace, settings: Settings) -> Workspace:
    """Under `--deep`, a user's callbacks and optimizer are meant for the fits that read images."""
    return replace(workspace, own=OwnParts()) if settings.tunes_first else workspace
