"""`tfzsl evaluate`: scores a stored run again, on its own data or on other data."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.checks import refuse_leaks
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.fingerprint import has_fingerprint
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import per_class_accuracy, summarise
from tfzsl.files import read_versioned_json
from tfzsl.progress import log
from tfzsl.recipes import METHODS, overrides
from tfzsl.recipes.settings import Settings
from tfzsl.workflows import preflight, run_folder
from tfzsl.workflows.image_checks import with_readable_images


def evaluate_run(run: Path, dataset: Dataset | None) -> dict[str, Any]:
    """Returns figures in the form of `metrics.json`. Without a dataset, the run's own is read again."""
    layout.require_classifier(run)
    if not (run / layout.SETTINGS).exists():
        if dataset is None:
            raise InputError(f"{run}: is a saved classifier, with no record of its data. Give --data.")
        return _figures(run, _checked(dataset, Settings(), has_text_tower(run)), is_same=False)
    record = run_folder.read_record(run / layout.SETTINGS, format_versions.RUN)
    data, settings, is_own = record["data"], _stored_settings(record, run), dataset is None
    if dataset is None:
        if "path" not in data["source"] and not data["is_demo"]:
            raise InputError(
                f"{run}: was not trained on a folder of samples. Give --data, or call Classifier.evaluate."
            )
        try:
            dataset = load_dataset(**data["source"])
        except TypeError as error:
            raise InputError(f"{run / layout.SETTINGS}: its data's source is damaged. Give --data.") from error
    dataset = _checked(dataset, settings, has_text_tower(run))
    is_same = has_fingerprint(dataset, data["fingerprint"])
    if is_own and not is_same:
        log.warning("The data has changed since this run was trained.")
    if is_same and not len(dataset.split.tested):
        log.warning("This data has no test samples, so here is the estimate stored with the run.")
        return {"accuracy": None} | read_versioned_json(run / layout.METRICS, format_versions.RUN)
    return _figures(run, dataset, is_same)


def has_text_tower(run: Path) -> bool:
    stored = read_versioned_json(
        layout.require_classifier(run) / layout.CLASSIFIER_FILES[-1], format_versions.CLASSIFIER
    )
    return isinstance(stored.get("encoder"), dict) and stored["encoder"].get("kind") == "tower"


def labelled_folder(run: Path, folder: Path) -> Dataset:
    """Reads a plain folder of class folders, whose classes are the classifier's."""
    from tfzsl.data.names import ClassIndex
    from tfzsl.datasets.own.class_folders import read_class_folders
    from tfzsl.serving.storage import read_classes

    classes = read_classes(run)
    images, labels, _, notes = read_class_folders(folder, ClassIndex(classes.names, f"the classifier in {run}"))
    split = Split(labels[:0], labels[:0], np.arange(len(labels)))
    return Dataset(folder.name, classes, labels, split, images=images, notes=notes, has_drawn_split=True)


def _stored_settings(record: dict[str, Any], run: Path) -> Settings:
    # A model of the user's own has settings that only its class knows, and none of them matters here.
    model = record["model"] if record["model"] in METHODS else "prototypes"
    known = {one.name for one in fields(METHODS[model])}
    stored = {name: value for name, value in record["settings"].items() if name in known}
    stored.pop("optimizer", None)
    return METHODS[model](**overrides.checked(model, stored, f"{run / layout.SETTINGS}: "))


def _checked(dataset: Dataset, settings: Settings, for_tower: bool) -> Dataset:
    """Returns the dataset as the run would have had it. Features given in place of its images are taken as they are."""
    refuse_leaks(dataset)
    dataset = replace(dataset, classes=dataset.classes.without_text()) if for_tower else dataset
    for note in dataset.notes:
        log.info("Note: %s", note)
    if dataset.images is not None and preflight.uses_images(dataset, settings):
        dataset = replace(dataset, features=None, feature_names=None, backbone=None, backbone_file=None)
        dataset = with_readable_images(dataset, settings.skip_bad_images)
    return preflight.with_run_split(dataset, settings)


def _figures(run: Path, dataset: Dataset, is_same: bool) -> dict[str, Any]:
    from tfzsl.serving import storage
    from tfzsl.serving.testing import score_test_samples, untrained

    parts, remarks, measured_on = storage.load(run), list(dataset.remarks), "test samples"
    knows_its_samples = parts.training_digests is not None
    if not is_same and dataset.has_drawn_split and (knows_its_samples or not len(dataset.split.test_seen)):
        # A split drawn now says nothing of what the run was trained on.
        every = np.arange(len(dataset.labels))
        dataset, measured_on = replace(dataset, split=Split(every[:0], every[:0], every)), "all samples not trained on"
    dataset, left_out = untrained(parts, dataset)
    scored, penalty = score_test_samples(parts, dataset), parts.calibration.penalty
    if left_out:
        remarks.append(f"Training samples left out: {left_out:,}. Samples scored: {len(scored.labels):,}.")
    if not is_same and not knows_its_samples:
        measured_on = measured_on.removesuffix(" not trained on")
        remarks.append(
            "This classifier cannot recognise its training samples. Any here make s too high: train it again."
        )
    figures, accuracy = summarise(scored, penalty), per_class_accuracy(scored.labels, scored.predictions(penalty))
    if scored.is_seen.all() or not (scored.is_seen.any() or parts.trained_on_seen_test):
        figures["s" if scored.is_seen.all() else "u"] = accuracy
    counts = {"scored": len(scored.labels), "left_out": left_out}
    return figures | {
        "accuracy": accuracy,
        "measured_on": measured_on,
        **counts,
        "penalty": penalty,
        "remarks": remarks,
    }
