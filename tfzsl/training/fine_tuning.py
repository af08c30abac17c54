"""Fine-tunes a backbone under a head that is then dropped, and fits the shallow model on the features it gives."""

from dataclasses import replace
from typing import Any

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import cached_features
from tfzsl.data.folds import Fold, Samples
from tfzsl.data.rows import Rows
from tfzsl.progress import log
from tfzsl.recipes.settings import DeepSettings
from tfzsl.serving.network import Network
from tfzsl.training import gradient
from tfzsl.training.own_parts import OwnParts
from tfzsl.training.validation import Selection, mean_figures, objective, side_by_side
from tfzsl.training.workspace import Workspace


def select(folds: list[Fold], settings: DeepSettings, backbone: Backbone, workspace: Workspace) -> Selection:
    """Fine-tunes once for each fold, and chooses between the tuned backbone and the frozen one."""
    head, tuned_folds = settings.for_head(), []
    selections = {"frozen": gradient.select(folds, head, None, _for_head(workspace), "frozen")}
    for number, fold in enumerate(folds, start=1):
        tuned = _fine_tuned(fold.fitting, settings, backbone, workspace, f"fine-tuning-{number}")
        tuned_folds.append(replace(fold, fitting=through(tuned, fold.fitting), held_out=through(tuned, fold.held_out)))
    selections["fine_tuned"] = gradient.select(tuned_folds, head, None, _for_head(workspace))
    compared = {name: mean_figures(selection.scored_folds, head) for name, selection in selections.items()}
    log.info(side_by_side(compared))
    gain = workspace.cluster.agreed(objective(compared["fine_tuned"], head) - objective(compared["frozen"], head))
    winner = selections["fine_tuned" if gain >= 0 else "frozen"]
    return replace(winner, chosen={"head_epochs": winner.chosen["epochs"], "fine_tuned": gain >= 0}, compared=compared)


def refit(
    samples: Samples, settings: DeepSettings, chosen: dict[str, Any], backbone: Backbone, workspace: Workspace
) -> Network:
    if chosen.get("fine_tuned", True):
        backbone = _fine_tuned(samples, settings, backbone, workspace, "fine-tuning")
        samples = through(backbone, samples)
    head = settings.for_head()
    epochs = chosen.get("head_epochs", head.epochs)
    return gradient.refit(samples, head, {"epochs": epochs}, None, _for_head(workspace)).with_parts(backbone=backbone)


def _fine_tuned(samples: Samples, settings: DeepSettings, start: Backbone, workspace: Workspace, name: str) -> Backbone:
    trainer = gradient.Trainer(samples, settings, start, workspace)
    trainer.run(name, settings.epochs)
    assert trainer.network.backbone is not None
    return trainer.network.backbone


def _for_head(workspace: Workspace) -> Workspace:
    """A user's callbacks and optimizer are meant for the fits that read images."""
    return replace(workspace, own=OwnParts())


def through(backbone: Backbone, samples: Samples) -> Samples:
    """Returns the samples with a fine-tuned backbone's features."""
    return replace(samples, features=Rows(cached_features(samples.images or (), backbone)), from_backbone=True)
