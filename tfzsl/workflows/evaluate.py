"""`tfzsl evaluate`: scores a stored classifier, on its run's data or on other data."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import format_versions, settings_migration
from tfzsl import run_layout as layout
from tfzsl.class_vectors.texts import require_unchanged
from tfzsl.data.checks import refuse_leaks
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import has_fingerprint
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.files import read_versioned_json
from tfzsl.progress import log
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import Settings
from tfzsl.workflows import preflight, run_folder
from tfzsl.workflows.image_checks import with_readable_images

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier


def evaluate_run(run: Path, data: str | None, flags: dict[str, Any], int8: bool = False) -> dict[str, Any]:
    """Returns figures in the form of `metrics.json`. `flags` are the keywords of `load_dataset` that were given."""
    layout.require_classifier(run)
    record = run_folder.read_record(path, format_versions.RUN) if (path := run / layout.SETTINGS).exists() else None
    source = {"path": data} if data else _own_source(run, record)
    from tfzsl.classifier import assessment
    from tfzsl.workflows.load import load

    classifier = load(run).with_int8() if int8 else load(run)
    if "classes" in flags:
        reading = {name: flags.get(name) for name in ("word_vectors", "text_encoder", "encoding", "sheet")}
        classifier = classifier.with_classes(flags["classes"], **reading)
    stored = settings_migration.run_settings(record, Settings) if record else {}
    settings = Settings(**overrides.checked("names", stored, f"{path}: "))
    dataset = _dataset(source | flags, classifier, settings, data is not None and not _is_own(data, record))
    is_same = record is not None and has_fingerprint(dataset, record["data"]["fingerprint"]) and "classes" not in flags
    if is_same and not len(dataset.split.tested):
        log.warning("This data has no test samples, so here are the figures stored with the run.")
        return {"accuracy": None} | read_versioned_json(run / layout.METRICS, format_versions.RUN)
    if not (data or is_same or flags):
        log.warning("The data has changed since training. The classifier is scored as it was stored.")
    tested = (assessment.on_own_split if is_same else assessment.on_new_samples)(classifier, dataset)
    is_all = assessment.takes_all(dataset) and not is_same
    mistakes = Mistakes(tested.scored, classifier.penalty, classifier.seen)
    return {
        **assessment.figures(classifier, tested.scored),
        "measured_on": "all samples not trained on" if is_all else "test samples",
        "seen_classes": int(classifier.seen.sum()),
        "scored": len(tested.rows),
        "left_out": tested.left_out,
        "penalty": classifier.penalty,
        "remarks": [*dataset.remarks, *[dataset.untestable] * bool(dataset.untestable), *tested.remarks],
        **assessment.in_words(classifier, mistakes, "{}" if is_all else "test {}"),
    }


def _own_source(run: Path, record: dict[str, Any] | None) -> dict[str, Any]:
    if record is None:
        raise InputError(f"{run}: is a saved classifier, with no record of its data. Give --data.")
    if "path" not in record["data"]["source"] and not record["data"]["is_demo"]:
        raise InputError(f"{run}: was not trained on a folder of samples. Give --data, or call Classifier.evaluate.")
    return dict(record["data"]["source"])


def _is_own(data: str, record: dict[str, Any] | None) -> bool:
    return record is not None and Path(record["data"]["source"].get("path", "")).resolve() == Path(data).resolve()


def _dataset(source: dict[str, Any], classifier: "Classifier", settings: Settings, is_other: bool) -> Dataset:
    """Returns the dataset as the run would have had it. Features given in place of its images are taken as they are."""
    has_tower = classifier.classes.tower is not None
    known = classifier.classes if is_other and "classes" not in source else None
    reading: dict[str, Any] = {"text_tower": has_tower, "known": known, "schema": classifier.input_format.schema}
    dataset = load_dataset(**source | reading) if source else load_dataset()
    refuse_leaks(dataset)
    if (encoder := dataset.classes.encoder) and encoder["kind"] == (classifier.classes.encoder or {}).get("kind"):
        require_unchanged(encoder, classifier.classes)
    for note in dataset.notes:
        log.warning("Note: %s", note)
    dataset = replace(
        dataset, classes=dataset.classes.without_text() if has_tower else replace(dataset.classes, awaits_tower=False)
    )
    is_fine_tuned = classifier.input_format.extractor and classifier.input_format.extractor.record.get("fine_tuned")
    if dataset.images is not None and (is_fine_tuned or preflight.uses_images(dataset, settings)):
        dataset = replace(dataset, features=None, feature_names=None, backbone=None, backbone_file=None)
        dataset = with_readable_images(dataset, settings.skip_bad_images)
    return preflight.with_run_split(dataset, settings)
