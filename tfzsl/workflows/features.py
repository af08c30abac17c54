"""Gets a run its backbone, and the features that it needs from the images."""

from typing import cast

import keras

from tfzsl.backbones.backbone import Backbone, read_backbone
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.extraction import Extraction
from tfzsl.data.dataset import Dataset
from tfzsl.progress import log
from tfzsl.recipes.settings import DeepSettings, Settings
from tfzsl.training import end_to_end, gradient
from tfzsl.training.workspace import Workspace


def features_and_backbone(
    dataset: Dataset, settings: Settings, workspace: Workspace
) -> tuple[Dataset, Backbone | None]:
    """Returns the dataset with features if the run needs them, and the backbone if one is known."""
    if dataset.features is not None:
        return dataset, _stored_backbone(dataset)
    assert settings.backbone is not None and settings.image_size is not None
    described, ready = (settings.backbone, settings.weights, settings.image_size), workspace.own.backbone
    if ready is None and not settings.needs_features and dataset.backbone_file is None:
        keras.utils.set_random_seed(settings.seed)
        ready = build_backbone(*described)
    extraction = Extraction(dataset, *described, ready=ready)
    if settings.fine_tunes:
        _announce(dataset, extraction.backbone, cast(DeepSettings, settings), workspace)
    return extraction.run() if settings.needs_features else dataset, extraction.backbone


def _stored_backbone(dataset: Dataset) -> Backbone | None:
    record = dataset.backbone
    if record is None:
        return None
    if dataset.backbone_file is None:
        return build_backbone(record["name"], record["weights"], record["image_size"])
    return read_backbone(dataset.backbone_file, record["name"])


def _announce(dataset: Dataset, backbone: Backbone, settings: DeepSettings, workspace: Workspace) -> None:
    log.info(
        "Fine-tuning %s at %d pixels in %s", settings.backbone, backbone.image_size, end_to_end.precision_of(settings)
    )
    if workspace.cluster.has_gpu:
        return
    count, folds = len(dataset.split.train), settings.folds if settings.validate else 0
    fitting = round(count * (1 - settings.validation_share) * 0.8)
    steps = gradient.steps_per_epoch(count, settings) + folds * gradient.steps_per_epoch(fitting, settings)
    validated = folds * count + count if settings.refits_head else settings.epochs * folds * (count - fitting)
    read = validated + len(dataset.split.tested) + (len(dataset.labels) if settings.needs_features else 0)
    end_to_end.announce_duration(backbone, settings, settings.epochs * steps * settings.batch_size, read)
