"""Converts the records that earlier releases stored, of runs, searches, features and models, to today's."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfzsl.data.dataset import Dataset

# What a file meant by lacking a setting.
_WHEN_MISSING = {
    "deviation": False,
    "project": False,
    "photos": False,
    "min_steps_per_epoch": 10,
    "coupled_decay": False,
    "relative_steps": False,
    "crop": 1.0,
    "near_negatives": 0,
    "class_mixing": 0.0,
    "class_noise": 0.0,
    "first_layer_bias": 0.0,
    "output_deviation": None,
    "hard_negatives": False,
    "softmax_weight": 0.0,
    "prototype_length": None,
    "unseen_in_softmax": True,
    "mean_errors": False,
    "by_variance": False,
    "validation_classes": "random",
}


def model_config(config: dict[str, Any], parameters: type) -> dict[str, Any]:
    names = {one.name for one in fields(parameters)}
    is_dropped = {"loss_weight"} if "pair_loss" in names else set()
    filled = {name: value for name, value in _WHEN_MISSING.items() if name in names} | config
    return {name: value for name, value in filled.items() if name not in is_dropped}


def run_settings(record: dict[str, Any], settings: type) -> dict[str, Any]:
    """Returns those of a run's or a search's settings that the dataclass has."""
    stored = _WHEN_MISSING | {"recipe": record["recipe"]} | record["settings"]
    stored.setdefault("joint", stored.get("deep", False) and not stored.get("refit_head"))
    return {one.name: stored[one.name] for one in fields(settings) if one.name in stored}


def run_record(record: dict[str, Any]) -> dict[str, Any]:
    return {"outside_files": {}} | record


def class_record(record: dict[str, Any]) -> dict[str, Any]:
    return {"descriptions": None, "schema": None, "awaits_tower": False} | record


def features_record(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Where it was not recorded, only their names tell that an extraction wrote the MATLAB files."""
    has_xlsa17 = (folder / "features.mat").exists() and (folder / "att_splits.mat").exists()
    return {"has_drawn_split": False, "untestable": None, "has_xlsa17": has_xlsa17} | record


def fingerprinted_forms(dataset: "Dataset") -> list["Dataset"]:
    """Runs of format 1 took the digest of the embedded texts, and not of the texts."""
    if dataset.classes.texts is None:
        return [dataset]
    return [dataset, replace(dataset, classes=replace(dataset.classes, texts=None))]


def sorted_copies(record: dict[str, Any]) -> dict[str, list[Any]]:
    """In a sorted folder of format 1, only a copy that was moved by hand is known to be a label."""
    is_first = record["format_version"] == 1
    return {name: [*copy, copy[2]] if is_first else copy for name, copy in record["copies"].items()}
