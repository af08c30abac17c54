"""The feature dataset that `tfzsl extract` writes: a folder of `dataset.json` and NumPy files."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions
from tfzsl.data.classes import stored_classes
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.fingerprint import fingerprint
from tfzsl.datasets import demo
from tfzsl.errors import InputError
from tfzsl.files import atomic, read_versioned_json, write_json
from tfzsl.settings_migration import features_record

DESCRIPTION_FILE = "dataset.json"
FEATURES_FILE = "features.npy"
BACKBONE_FILE = "backbone.keras"
KEY_FILE = "extraction.json"
GROWING_FILE = "features.incomplete"
ARRAYS_FILE = "arrays.npz"


def describe_features(dataset: Dataset, folder: Path, has_xlsa17: bool) -> None:
    """Completes a folder that holds the dataset's features. The description comes last and marks it whole."""
    with atomic(folder / ARRAYS_FILE) as partial:
        optional = {"groups": dataset.groups, "validation_classes": dataset.validation_classes}
        arrays: dict[str, Any] = vars(dataset.split) | {key: each for key, each in optional.items() if each is not None}
        np.savez(partial, labels=dataset.labels, class_vectors=dataset.classes.vectors, **arrays)
    description = {
        "format_version": format_versions.FEATURES,
        "name": dataset.name,
        "is_demo": dataset.is_demo,
        "backbone": dataset.backbone,
        "source": dataset.source,
        "class_names": dataset.classes.names,
        "attributes": dataset.classes.attributes,
        "encoder": dataset.classes.encoder,
        "descriptions": dataset.classes.descriptions,
        "awaits_tower": dataset.classes.awaits_tower,
        "schema": dataset.classes.schema,
        "images": dataset.images,
        "has_drawn_split": dataset.has_drawn_split,
        "untestable": dataset.untestable,
        "has_xlsa17": has_xlsa17,
    }
    write_json(folder / DESCRIPTION_FILE, description)


def describes(folder: Path, dataset: Dataset) -> bool:
    """Whether a complete folder holds this very dataset."""
    stored = read_feature_dataset(folder)
    ours, theirs = stored.classes.vectors, dataset.classes.vectors
    # Embedded texts round differently on another processor.
    is_close = ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    alike = replace(dataset, classes=replace(dataset.classes, vectors=ours, texts=None))
    return is_close and fingerprint(stored) == fingerprint(alike)


def read_feature_dataset(folder: Path) -> Dataset:
    """Opens a feature dataset with its features memory-mapped."""
    description = features_record(read_versioned_json(folder / DESCRIPTION_FILE, format_versions.FEATURES), folder)
    reading = FEATURES_FILE
    try:
        features = np.load(folder / reading, mmap_mode="r")
        reading = ARRAYS_FILE
        with np.load(folder / reading) as arrays:
            labels, vectors, groups = arrays["labels"], arrays["class_vectors"], arrays.get("groups")
            split = Split(arrays["train"], arrays["test_seen"], arrays["test_unseen"])
            official = arrays.get("validation_classes")
        reading = DESCRIPTION_FILE
        images = description["images"]
        return Dataset(
            name=description["name"],
            classes=stored_classes(description, vectors),
            labels=labels,
            split=split,
            features=features,
            # The images are optional by now: features are often copied to a machine without them.
            images=tuple(images) if images and Path(images[0]).exists() else None,
            backbone=description["backbone"],
            backbone_file=folder / BACKBONE_FILE if description["backbone"] else None,
            has_drawn_split=description["has_drawn_split"],
            groups=groups,
            validation_classes=official,
            untestable=description["untestable"],
            **(demo.TRAITS if description["is_demo"] else {}),
        )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder / reading}: missing or damaged ({error}). Copy it again, or repeat `tfzsl extract`."
        ) from error
