"""Checks a dataset against the settings before any long work. TensorFlow is not loaded yet."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.checks import refuse_leaks
from tfzsl.data.dataset import Dataset, Split
from tfzsl.errors import InputError
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.workflows.image_checks import with_readable_images

DEFAULT_BACKBONE, DEFAULT_IMAGE_SIZE = "ResNet101", 224


def uses_images(dataset: Dataset, settings: Settings) -> bool:
    """Whether the run starts from the images, and not from features that the dataset already has."""
    asked = {"name": settings.backbone, "image_size": settings.image_size}
    asked["weights"] = None if settings.weights == "pretrained" else settings.weights
    wants_other_features = any(value not in (None, (dataset.backbone or {}).get(key)) for key, value in asked.items())
    return settings.fine_tunes or dataset.features is None or wants_other_features


def name_backbone(settings: Settings, dataset: Dataset) -> Settings:
    """Fills in the backbone and image size, if the run needs them."""
    if not uses_images(dataset, settings):
        return settings
    known = dataset.backbone or {"name": DEFAULT_BACKBONE, "image_size": DEFAULT_IMAGE_SIZE, "weights": "pretrained"}
    name, weights = settings.backbone or known["name"], settings.weights
    if settings.backbone is None and dataset.is_demo and settings.fine_tunes:
        name = "small"
        log.info("On the demo, --deep trains a small network from scratch. On real data it fine-tunes ResNet-101.")
    size = known["image_size"] if name in (known["name"], "small") else DEFAULT_IMAGE_SIZE
    if weights not in ("pretrained", "none"):
        if not Path(weights).is_file():
            raise InputError(f"--weights {weights}: no such file. Give a .weights.h5 file, 'pretrained' or 'none'.")
        weights = str(Path(weights).resolve())
    return replace(settings, backbone=name, weights=weights, image_size=settings.image_size or size)


def checked_dataset(dataset: Dataset, settings: Settings) -> Dataset:
    """Returns the dataset as the run will use it, or refuses it."""
    refuse_leaks(dataset)
    if uses_images(dataset, settings):
        if dataset.images is None:
            lack = "features nor images" if dataset.features is None else "images for a backbone to read"
            raise InputError(
                f"{dataset.name}: has {'neither' if dataset.features is None else 'no'} {lack}. "
                "Say where the images are with --images DIR, or train a shallow model on a feature file."
            )
        dataset = replace(dataset, features=None, feature_names=None, backbone=None, backbone_file=None)
        if not dataset.is_demo:
            dataset = with_readable_images(dataset, settings.skip_bad_images)
    return with_run_split(dataset, settings)


def with_run_split(dataset: Dataset, settings: Settings) -> Dataset:
    """Returns the dataset with the split that the run trains on, which must have two seen classes."""
    if settings.train_on_seen_test:
        split = dataset.split
        train = np.concatenate([split.train, split.test_seen])
        dataset = replace(dataset, split=Split(train, split.test_seen[:0], split.test_unseen))
    if dataset.seen.sum() < 2:
        raise InputError(f"{dataset.name}: fewer than two classes have training samples. Add samples of other classes.")
    return dataset
