"""Gets a run its backbone, and the features that it needs from the images."""

import json
from dataclasses import replace

from tfzsl import devices
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.building import backbone_for
from tfzsl.backbones.features import Extractor
from tfzsl.backbones.text_tower import describe_tower, with_text
from tfzsl.data.dataset import Dataset
from tfzsl.progress import log
from tfzsl.recipes.settings import ModelSettings, Settings
from tfzsl.training import end_to_end
from tfzsl.training.workspace import Workspace


def features_and_backbone(
    dataset: Dataset, settings: Settings, workspace: Workspace
) -> tuple[Dataset, Backbone | None]:
    """Returns the dataset with whole class vectors and the features that the run needs, and its backbone if known."""
    dataset, backbone = _with_features(dataset, settings, workspace)
    if dataset.classes.awaits_tower:
        assert backbone is not None
        tower = describe_tower(backbone.record["name"], settings.prompt, backbone.width)
        dataset = replace(dataset, classes=with_text(dataset.classes, tower))
    return dataset, backbone


def _with_features(dataset: Dataset, settings: Settings, workspace: Workspace) -> tuple[Dataset, Backbone | None]:
    if dataset.features is not None:
        if (record := dataset.backbone) is None:
            return dataset, None
        return dataset, backbone_for(dataset, record["name"], record["weights"], record["image_size"])
    assert settings.backbone is not None and settings.image_size is not None
    described = (settings.backbone, settings.weights, settings.image_size)
    # Random weights that only give features are the same for every seed, so that the cache serves all.
    backbone = workspace.own.backbone or backbone_for(
        dataset, *described, 0 if settings.needs_features else settings.seed
    )
    if isinstance(settings, ModelSettings) and settings.deep:
        _announce(dataset, backbone, settings)
    if settings.needs_features:
        record = json.loads(json.dumps(backbone.record))  # Keras's own containers cannot be pickled.
        extractor = Extractor(backbone, int8=settings.int8)
        dataset = replace(dataset, features=extractor.features(dataset.images or ()), backbone=record)
    return dataset, backbone


def _announce(dataset: Dataset, backbone: Backbone, settings: ModelSettings) -> None:
    log.info(
        "Fine-tuning %s at %d pixels in %s", settings.backbone, backbone.image_size, end_to_end.precision_of(settings)
    )
    if devices.has_gpu():
        return
    count, folds = len(dataset.split.train), settings.folds if settings.validate else 0
    fitting = round(count * (1 - settings.validation_share) * 0.8)
    steps = settings.epoch_length(count) + folds * settings.epoch_length(fitting)
    validated = folds * count + count if settings.tunes_first else settings.epochs * folds * (count - fitting)
    read = validated + len(dataset.split.tested) + (len(dataset.labels) if settings.needs_features else 0)
    end_to_end.announce_duration(backbone, settings, folds + 1, settings.epochs * steps, read)
