"""Checks a dataset against the settings before any long work. TensorFlow is not loaded yet."""

import math
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.backbones import DEFAULT_IMAGE_SIZE, OWN_BACKBONE
from tfzsl.backbones.image_text import DEFAULT_PRESET, family_of
from tfzsl.class_vectors.class_tables import named
from tfzsl.data.checks import check_classes, refuse_leaks
from tfzsl.data.dataset import Dataset, Split
from tfzsl.datasets.loading import load_dataset, without_samples
from tfzsl.datasets.own.prediction_inputs import as_paths, find_inputs
from tfzsl.errors import InputError
from tfzsl.formats.presets import is_preset
from tfzsl.limits import MAX_FEATURE_WIDTH, MIN_ADDRESS_BYTES
from tfzsl.progress import log
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import Settings
from tfzsl.workflows.image_checks import with_readable_images


def load_and_check(
    model: overrides.Model,
    data: Any,
    recipe: str,
    given: dict[str, Any],
    begun: dict[str, Any] | None = None,
    needs_model: bool = True,
) -> tuple[Dataset, Settings]:
    """Returns the checked dataset, and the settings for it. Those of a run that has `begun` replace the recipe's.

    Unless it `needs_model`, a run may know its classes by their samples alone.
    """
    _require_address_space()
    dataset = as_dataset(data, model, given)
    settings = settings_for(model, recipe, given, dataset)
    settings = replace(settings, **{name: value for name, value in (begun or {}).items() if name not in given})
    if settings.fine_tunes and (
        brought := [item for item in dataset.fine_tuning_defaults.items() if item[0] not in given]
    ):
        log.info("This dataset brings its own settings: %s.", ", ".join(f"{name} = {value}" for name, value in brought))
    dataset = with_run_classes(dataset, settings)
    is_undescribed = not (has_text_tower(dataset, settings) or dataset.classes.is_described.any())
    if by_samples := is_undescribed and dataset.seen.all() and not (needs_model or settings.fine_tunes):
        dataset = replace(dataset, classes=replace(dataset.classes, awaits_tower=False))
    if not has_text_tower(dataset, settings) and (
        "prompt" in given and given["prompt"] != Settings.prompt or not (settings.has_model or by_samples)
    ):
        what = "--prompt" if settings.has_model else "The names model"
        raise InputError(f"{what} needs a backbone with a text tower. Pass --backbone {DEFAULT_PRESET}.")
    if dataset.classes.awaits_tower and not has_text_tower(dataset, settings):
        raise InputError(
            f"{dataset.source.get('classes', dataset.name)}: its classes have only names, or text that is left to a "
            f"text tower. Pass --backbone {DEFAULT_PRESET}, add attribute columns or a 'description' column, "
            "or pass --word-vectors."
        )
    return checked_dataset(dataset, settings), settings


def asks_for_text_tower(model: overrides.Model, given: dict[str, Any]) -> bool:
    """What is known before the data is read. Stored features may still bring such a backbone."""
    return not overrides.method(model).has_model or family_of(given.get("backbone")) is not None


def has_text_tower(dataset: Dataset, settings: Settings) -> bool:
    if uses_images(dataset, settings):
        return family_of(settings.backbone) is not None
    return bool((dataset.backbone or {}).get("has_text_tower"))


def with_run_classes(dataset: Dataset, settings: Settings) -> Dataset:
    return replace(dataset, classes=dataset.classes.without_text()) if has_text_tower(dataset, settings) else dataset


def as_dataset(data: Any, model: overrides.Model, given: dict[str, Any], classes: Any = None) -> Dataset:
    if not isinstance(data, Dataset | str | os.PathLike | None):
        raise InputError(f"data: a {type(data).__name__} is not a dataset. Give a path, or use tfzsl.from_arrays.")
    if classes is not None and (isinstance(data, Dataset) or not isinstance(classes, str | os.PathLike)):
        if (
            data is not None
            or not isinstance(classes, list | tuple)
            or not all(isinstance(n, str) and n.strip() for n in classes)
        ):
            raise InputError("classes: give a table's path beside a path as `data`, or a list of names without `data`.")
        check_classes(table := named(classes), "classes")
        return without_samples("a list of names", table, {})
    require_classes(model, data, classes)
    if isinstance(data, Dataset):
        return data
    return load_dataset(data, classes=classes, text_tower=asks_for_text_tower(model, given))


def require_classes(model: overrides.Model, data: Any, classes: Any) -> None:
    if data is None and classes is None and not overrides.method(model).has_model:
        raise InputError("The names model needs classes. Pass --classes, a file with one name a line.")


def settings_for(model: overrides.Model, recipe: str, given: dict[str, Any], dataset: Dataset) -> Settings:
    suited = dataset.fine_tuning_defaults if given.get("deep") else {}
    if recipe == "paper" and has_official_fold(dataset):
        suited = suited | {"validation_classes": "official"}
    return name_backbone(overrides.resolve(model, recipe, suited | given), dataset, "weights" in given)


def has_official_fold(dataset: Dataset) -> bool:
    held_out = 0 if dataset.validation_classes is None else dataset.seen[dataset.validation_classes].sum()
    return bool(0 < held_out < dataset.seen.sum() - 1)


def uses_images(dataset: Dataset, settings: Settings) -> bool:
    """Whether the run starts from the images, and not from features that the dataset already has."""
    asked = {"name": settings.backbone, "image_size": settings.image_size}
    asked["weights"] = None if settings.weights == "pretrained" else settings.weights
    wants_other_features = any(value not in (None, (dataset.backbone or {}).get(key)) for key, value in asked.items())
    lacks_tower = not settings.has_model and not (dataset.backbone or {}).get("has_text_tower")
    return settings.fine_tunes or dataset.features is None or wants_other_features or lacks_tower


def name_backbone(settings: Settings, dataset: Dataset, has_weights: bool = True) -> Settings:
    """Fills in the backbone, if the run needs one. What the user left out is as it was for the dataset's features."""
    if not uses_images(dataset, settings) or settings.backbone == OWN_BACKBONE:
        return settings
    known = dataset.backbone or {"name": None, "image_size": DEFAULT_IMAGE_SIZE}
    is_usable = settings.has_model or known.get("has_text_tower")
    name = settings.backbone or (known["name"] if is_usable else None) or settings.default_backbone
    if Path(name).is_dir() and is_preset(name):
        name = str(Path(name).resolve())
    weights = known["weights"] if name == known["name"] and not has_weights else settings.weights
    size = known["image_size"] if name in (known["name"], "small") else _own_image_size(name)
    settings = replace(settings, backbone=name, weights=weights, image_size=settings.image_size or size)
    if name == "pixels" and (settings.image_size or size) ** 2 > MAX_FEATURE_WIDTH:
        raise InputError(
            f"--backbone pixels: at {settings.image_size} pixels a side gives more than the limit of "
            f"{MAX_FEATURE_WIDTH:,} features. Pass --image-size 32, or any up to {math.isqrt(MAX_FEATURE_WIDTH)}."
        )
    if weights in ("pretrained", "none") or _has_backbone(dataset, settings):
        return settings
    if not Path(weights).is_file():
        raise InputError(f"--weights {weights}: no such file. Give a .weights.h5 file, 'pretrained' or 'none'.")
    return replace(settings, weights=str(Path(weights).resolve()))


def _own_image_size(name: str) -> int:
    return family.image_size(name) if (family := family_of(name)) else DEFAULT_IMAGE_SIZE


def _has_backbone(dataset: Dataset, settings: Settings) -> bool:
    """Whether the dataset holds, saved, the very backbone that the settings name."""
    stored = [(dataset.backbone or {}).get(key) for key in ("name", "weights", "image_size")]
    return bool(dataset.backbone_file) and stored == [settings.backbone, settings.weights, settings.image_size]


def checked_dataset(dataset: Dataset, settings: Settings) -> Dataset:
    """Returns the dataset as the run will use it, or refuses it."""
    if not len(dataset.labels):
        if settings.has_model:
            raise InputError(f"{dataset.name}: has classes and no samples. Pass --data, or train the names model.")
        return dataset
    refuse_leaks(dataset)
    if settings.int8 and (settings.fine_tunes or not uses_images(dataset, settings)):
        raise InputError("--int8: applies to a frozen backbone that reads the images. Leave it out, or --deep.")
    if settings.validation_classes == "official" and not has_official_fold(dataset):
        raise InputError(
            f"--validation-classes official: {dataset.name} names none. Use a split file that has `val_loc`, or "
            "--validation-classes random."
        )
    if settings.transductive and not (len(dataset.split.tested) and settings.validate):
        raise InputError("--transductive: needs test samples and validation. Pass --unseen, or use --unlabelled.")
    if uses_images(dataset, settings):
        if dataset.images is None:
            lack = "features nor images" if dataset.features is None else "images for a backbone to read"
            raise InputError(
                f"{dataset.name}: has {'neither' if dataset.features is None else 'no'} {lack}. "
                "Say where the images are with --images DIR, or train a shallow model on a feature file."
            )
        backbone_file = dataset.backbone_file if _has_backbone(dataset, settings) else None
        dataset = replace(dataset, features=None, feature_names=None, backbone=None, backbone_file=backbone_file)
        dataset = with_readable_images(dataset, settings.skip_bad_images)
    if dataset.seen.sum() < 2:
        raise InputError(f"{dataset.name}: fewer than two classes have training samples. Add samples of other classes.")
    return with_run_split(dataset, settings)


def _require_address_space() -> None:
    """Under a low limit TensorFlow and BLAS crash or wait for ever, where nothing can catch it."""
    if sys.platform == "linux":
        import resource

        if 0 <= (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) < MIN_ADDRESS_BYTES:
            raise InputError(
                f"ulimit -v allows {limit / 1e9:.1f} GB of addresses, and TensorFlow reserves far more than it uses. "
                f"Raise it to {MIN_ADDRESS_BYTES / 1e9:.0f} GB or more, or limit memory with a cgroup."
            )


def check_unlabelled(inputs: Any, settings: Settings, dataset: Dataset) -> None:
    """Refuses before training what would otherwise be refused after it."""
    if inputs is not None and settings.has_model and not settings.validate:
        raise InputError("--unlabelled: needs probabilities, which come from validation. Leave out --no-validate.")
    for group in find_inputs(paths) if (paths := as_paths(inputs)) else ():
        if not (group.has_rows or dataset.features is None or dataset.backbone):
            raise InputError(f"--unlabelled: has images, and {dataset.name} has features. Give feature rows.")


def with_run_split(dataset: Dataset, settings: Settings) -> Dataset:
    """Returns the dataset with the split that the run trains on."""
    if settings.train_on_seen_test:
        split = dataset.split
        train = np.concatenate([split.train, split.test_seen])
        dataset = replace(dataset, split=Split(train, split.test_seen[:0], split.test_unseen))
    return dataset
