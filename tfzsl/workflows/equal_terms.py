"""What the models of a comparison share, and the sentences that say so under its table."""

from dataclasses import asdict, fields
from pathlib import PurePath

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.recipes.settings import ModelSettings, PreparationSettings, Settings, Values
from tfzsl.workflows.preflight import has_official_fold

_OF_FOLDS = ("validate", "folds", "validation_share", "validation_classes")
# A length only sets the scale at which a model's own rate works, and the projection keeps its network small.
_OF_THE_MODEL = ("feature_length", "class_length", "project")
_OF_INPUTS = ("backbone", "weights", "image_size", "prompt", "photos", "train_on_seen_test")
_PREPARATION = [one.name for one in fields(PreparationSettings) if one.name not in _OF_THE_MODEL]


def shared_folds(dataset: Dataset, recipe: str, given: Values) -> Values:
    """Returns the settings that decide the folds. They overrule each model's recipe and config file."""
    usual = asdict(Settings())
    if recipe == "paper":
        usual |= {"folds": 1, "validation_classes": "official" if has_official_fold(dataset) else "random"}
    return {name: given.get(name, usual[name]) for name in _OF_FOLDS}


def in_words(datasets: dict[str, Dataset], terms: dict[tuple[str, str], Settings], seeds: int) -> list[str]:
    """`terms` has the settings that were used, by the labels of the data and the model."""
    folds = " or ".join(dict.fromkeys(map(_folds, terms.values())))
    notes = [
        _data(label, dataset, [each for (data, _), each in terms.items() if data == label])
        for label, dataset in datasets.items()
    ]
    lone_seed = ", so the noise of training is not counted" * (seeds == 1)
    notes.append(f"Seeds: {seeds}{lone_seed}. All models had the same validation: {folds}.")
    if any(each.recipe != "paper" for each in terms.values()):
        notes.append(
            "The tuned recipes were developed with test results on CUB, FLO and the Grocery Store photos in view, "
            "so their figures on those lean optimistic."
        )
    if on_paper := dict.fromkeys(model for (_, model), each in terms.items() if each.recipe == "paper"):
        notes.append(
            f"These had their paper recipes, each with its own preparation and penalty: {', '.join(on_paper)}."
        )
    tuned = {key: each for key, each in terms.items() if each.recipe != "paper" and isinstance(each, ModelSettings)}
    firsts: dict[str, tuple[str, Settings]] = {}
    apart: dict[str, str] = {}
    for (data, model), each in tuned.items():
        first, usual = firsts.setdefault(data, (model, each))
        names = [name for name in (*_OF_INPUTS, *_PREPARATION) if getattr(each, name) != getattr(usual, name)]
        apart |= {model: f"{model} differs from {first} in {', '.join(names)}"} if names else {}
    if apart:
        notes.append(f"The preparation was not the same: {'; '.join(apart.values())}.")
    elif tuned:
        who = "The others" if on_paper else "All models"
        notes.append(f"{who} had the same preparation of features and class vectors, before any scaling of their own.")
    if projecting := dict.fromkeys(model for (_, model), each in tuned.items() if each.project):
        notes.append(f"These keep only the directions in which seen classes differ: {', '.join(projecting)}.")
    return notes


def _data(label: str, dataset: Dataset, used: list[Settings]) -> str:
    features = " or ".join(dict.fromkeys(_features(dataset, each) for each in used))
    split, splits = dataset.split, dataset.source.get("splits")
    origin = "drawn by tfzsl, with " if dataset.has_drawn_split else f"{PurePath(splits).name}, with " if splits else ""
    unseen = len(np.unique(dataset.labels[split.test_unseen]))
    return (
        f"{label}. Features: {features}. Class vectors: {_class_vectors(dataset.classes)}. Split: {origin}"
        f"{dataset.seen.sum():,} seen and {unseen:,} tested unseen classes, and {len(split.train):,} training, "
        f"{len(split.test_seen):,} seen test and {len(split.test_unseen):,} unseen test samples."
    ) + " One class gives no interval." * (unseen == 1)


def _features(dataset: Dataset, settings: Settings) -> str:
    record = dataset.backbone or {}
    if name := settings.backbone or record.get("name"):
        size = settings.image_size or record.get("image_size")
        weights = record.get("weights", "pretrained") if settings.backbone is None else settings.weights
        kind = {"pretrained": "", "none": " with random weights"}.get(weights, f" with {_unrooted(weights)}")
        return f"{_unrooted(name)}{kind} at {size} pixels" + ", fine-tuned" * settings.fine_tunes
    assert dataset.features is not None
    file = dataset.source.get("features")
    return f"{dataset.features.shape[1]:,} numbers" + (f" from {PurePath(file).name}" if file else "")


def _class_vectors(classes: ClassTable) -> str:
    width, parts = classes.vectors.shape[1], []
    if classes.encoder:
        parts.append(f"{classes.encoder['kind']} embedded by {_unrooted(classes.encoder['source'])}")
    elif width:
        parts.append(f"{width:,} {'attributes' if classes.attributes else 'numbers'}")
    return ", and ".join(parts + ["text embedded by the backbone"] * classes.awaits_tower) or "none"


def _unrooted(name: str) -> str:
    """A table is passed on, so it holds no absolute path."""
    return PurePath(name).name if PurePath(name).is_absolute() else name


def _folds(settings: Settings) -> str:
    if not settings.validate:
        return "none"
    if settings.validation_classes == "official":
        return "the official validation classes"
    return f"{settings.folds} random fold{'s' * (settings.folds > 1)} of held-out classes"
