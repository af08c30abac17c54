"""`tfzsl evaluate`: scores a stored run again, on its own data or on other data."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.checks import refuse_leaks
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import fingerprint
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json
from tfzsl.progress import log
from tfzsl.recipes import METHODS, overrides
from tfzsl.workflows import preflight
from tfzsl.workflows.image_checks import with_readable_images


def evaluate_run(run: Path, dataset: Dataset | None) -> dict[str, Any]:
    """Returns figures in the form of `metrics.json`. Without a dataset, the run's own is read again."""
    layout.require_classifier(run)
    record = (
        read_versioned_json(run / layout.SETTINGS, format_versions.RUN) if (run / layout.SETTINGS).exists() else None
    )
    if record is None:
        if dataset is None:
            raise InputError(f"{run}: is a saved classifier, with no record of its data. Give --data.")
        return _figures(run, dataset if dataset.features is not None else with_readable_images(dataset, False))
    data, is_own = record["data"], dataset is None
    if dataset is None:
        if not data["source"] and not data["is_demo"]:
            raise InputError(f"{run}: was trained on arrays in memory. Give --data, or call Classifier.evaluate.")
        dataset = load_dataset(**data["source"])
    # A model of the user's own has settings that only its class knows, and none of them matters here.
    model = record["model"] if record["model"] in METHODS else "prototypes"
    known = {one.name for one in fields(METHODS[model])}
    stored = {name: value for name, value in record["settings"].items() if name in known}
    settings = METHODS[model](**overrides.checked(model, stored, f"{run}: "))
    if dataset.images is None and dataset.features is not None:
        # Features given in place of the run's images are taken as they are.
        refuse_leaks(dataset)
        dataset = preflight.with_run_split(dataset, settings)
    else:
        dataset = preflight.checked_dataset(dataset, settings)
    is_same = fingerprint(dataset) == data["fingerprint"]
    if is_own and not is_same:
        log.warning("The data has changed since this run was trained.")
    if is_same and not len(dataset.split.test_unseen):
        log.warning("This data has no unseen test samples, so here is the estimate stored with the run.")
        return read_versioned_json(run / layout.METRICS, format_versions.RUN)
    if dataset.features is None and settings.backbone and not settings.fine_tunes:
        from tfzsl.backbones.extraction import Extraction

        dataset = Extraction(dataset, settings.backbone, settings.weights, settings.image_size or 0).if_done()
    return _figures(run, dataset)


def _figures(run: Path, dataset: Dataset) -> dict[str, Any]:
    from tfzsl.serving.classifier import load

    classifier = load(run)
    remarks = list(dataset.remarks)
    return classifier.evaluate(dataset) | {
        "measured_on": "test samples",
        "penalty": classifier.penalty,
        "remarks": remarks,
    }
