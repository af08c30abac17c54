"""The stored form of a classifier. docs/architecture.md lists the files."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions
from tfzsl.backbones.backbone import read_backbone
from tfzsl.classifier import migration
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.keras_model import ScoreModel
from tfzsl.classifier.photos import ClassSums, Examples, PhotoRule, Photos, Strengths
from tfzsl.classifier.state import ClassifierState, TrainingDigests
from tfzsl.data.classes import Source, stored_classes
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.evaluation.calibration import Calibration
from tfzsl.evaluation.rejection import Evidence
from tfzsl.files import atomic, is_absolute, portable, read_versioned_json, write_json
from tfzsl.keras_files import read_keras_file
from tfzsl.models.preparation.layer import Preparation
from tfzsl.run_layout import CLASSIFIER, DESCRIPTION, LOCATIONS, require_classifier

_CLASSES, _STATISTICS, _EXAMPLES = "classes.npz", "statistics.npz", "examples.npz"
_TERMS, _BACKBONE = "terms.keras", "backbone.keras"
# Arrays in named groups, which are stored under keys such as "training/means".
Groups = dict[str, dict[Any, Any]]


def save(state: ClassifierState, folder: Path) -> None:
    if (folder / CLASSIFIER).is_file() or any((folder / CLASSIFIER).glob("*")):
        raise InputError(f"{folder}: already holds a classifier. Choose another folder.")
    classes, photos = state.classes, state.photos
    if is_absolute(source := (classes.encoder or classes.tower or {}).get("source")):
        if (folder / LOCATIONS).exists():
            read_versioned_json(folder / LOCATIONS, format_versions.CLASSIFIER)  # Refuses a file that is not ours.
        write_json(folder / LOCATIONS, {"format_version": format_versions.CLASSIFIER, Path(str(source)).name: source})
    with atomic(folder / CLASSIFIER) as partial:
        partial.mkdir()
        _write(partial / _CLASSES, {name: source._asdict() for name, source in classes.sources.items()})
        _write(partial / _STATISTICS, _statistics(state))
        if photos and len(photos.examples.labels):
            _write(partial / _EXAMPLES, {"examples": vars(photos.examples)})
        ScoreModel.of(state.scorer).save(partial / _TERMS)
        _save_backbone(state, partial / _BACKBONE)
        files = {path.name: content_digest(path).hex() for path in sorted(partial.iterdir())}
        write_json(partial / DESCRIPTION, _description(state) | {"files": files})


def load(run: Path) -> ClassifierState:
    folder = require_classifier(run)
    description = read_versioned_json(folder / DESCRIPTION, format_versions.CLASSIFIER)
    with _reading(folder):
        if description["format_version"] < format_versions.CLASSIFIER:
            return migration.converted(folder, description)
        for name in filter(description["files"].__contains__, (_CLASSES, _STATISTICS, _EXAMPLES, _TERMS, _BACKBONE)):
            if not (folder / name).is_file() or content_digest(folder / name).hex() != description["files"][name]:
                raise InputError(
                    f"{folder / name}: missing or damaged, or from another classifier. Restore it from a copy."
                )
        return _with_locations(_state(folder, description), run)


def backbone_file(run: Path) -> tuple[Path, str]:
    """Returns the backbone that `save` wrote, with its digest."""
    folder = (run / CLASSIFIER).resolve()
    return folder / _BACKBONE, read_versioned_json(folder / DESCRIPTION, format_versions.CLASSIFIER)["files"][_BACKBONE]


def _description(state: ClassifierState) -> dict[str, Any]:
    classes, form, photos = state.classes, state.input_format, state.photos
    return {
        "format_version": format_versions.CLASSIFIER,
        "terms": list(state.scorer.terms),
        "backbone": form.backbone and portable(form.backbone.record),
        "penalty": state.calibration.penalty,
        "temperature": state.calibration.temperature,
        "photo_rule": photos and vars(photos.rule) | {"strengths": photos.rule.strengths._asdict()},
        "photo_scaling": photos and photos.scaling.get_config() | {"name": "scaling"},
        "is_demo": state.is_demo,
        "trained_on_seen_test": state.trained_on_seen_test,
        "feature_names": form.names,
        "feature_schema": form.schema,
        "encoder": classes.encoder and portable(classes.encoder),
        "tower": classes.tower and portable(classes.tower),
        "schema": classes.schema,
        "attributes": classes.attributes,
        "class_names": classes.names,
        "descriptions": classes.descriptions if classes.tower else None,
        "seen": state.seen.tolist(),
    }


def _statistics(state: ClassifierState) -> Groups:
    calibration, photos, rows = state.calibration, state.photos, {n: i for i, n in enumerate(state.classes.names)}
    return {
        "features": {"largest": state.input_format.largest},
        "trained_on": state.trained_on._asdict() if state.trained_on else {},
        "training": vars(photos.training) if photos else {},
        "scaling": dict(enumerate(photos.scaling.get_weights())) if photos else {},
        "evidence": vars(calibration.evidence) if calibration.evidence else {},
        "example_quantiles": calibration.example_quantiles,
        "class_quantiles": {rows[name]: each for name, each in calibration.class_quantiles.items()},
    }


def _state(folder: Path, description: dict[str, Any]) -> ClassifierState:
    sources = {name: Source(**arrays) for name, arrays in _read(folder / _CLASSES).items()}
    classes = stored_classes(description, sources["attributes"].vectors).with_sources(sources)
    stored, seen, files = _read(folder / _STATISTICS), np.array(description["seen"], bool), description["files"]
    if not len(classes) == len(classes.vectors) == len(seen):
        raise ValueError("its class names and vectors differ in number")
    backbone = read_backbone(folder / _BACKBONE) if _BACKBONE in files else None
    names = description["feature_names"] and tuple(description["feature_names"])
    calibration = Calibration(
        float(description["penalty"]),
        description["temperature"],
        Evidence(**stored["evidence"]) if "evidence" in stored else None,
        {int(count): each for count, each in stored.get("example_quantiles", {}).items()},
        {classes.names[int(row)]: each for row, each in stored.get("class_quantiles", {}).items()},
    )
    photos = None
    if rule := description["photo_rule"]:
        scaling = Preparation.from_config(description["photo_scaling"])
        scaling.set_weights(list(stored["scaling"].values()))
        examples = (
            Examples(**_read(folder / _EXAMPLES)["examples"]) if _EXAMPLES in files else Examples.none(scaling.width)
        )
        rule = PhotoRule(**rule | {"strengths": Strengths(**rule["strengths"])})
        photos = Photos(scaling, rule, ClassSums(**stored["training"]), examples)
    return ClassifierState(
        read_keras_file(folder / _TERMS, ScoreModel).scorer(),
        replace(classes, tower=description["tower"]),
        seen,
        InputFormat(stored["features"]["largest"], backbone, names, description["feature_schema"]),
        calibration,
        photos,
        TrainingDigests(**stored["trained_on"]) if "trained_on" in stored else None,
        description["trained_on_seen_test"],
        description["is_demo"],
        backbone and ((folder / _BACKBONE).resolve(), files[_BACKBONE]),
    )


def _with_locations(state: ClassifierState, run: Path) -> ClassifierState:
    """Puts back the path of the word vectors or text model, on the machine that has it."""
    places = read_versioned_json(run / LOCATIONS, format_versions.CLASSIFIER) if (run / LOCATIONS).exists() else {}
    encoder, tower = (
        each and each | {"source": places.get(each["source"], each["source"])}
        for each in (state.classes.encoder, state.classes.tower)
    )
    return replace(state, classes=replace(state.classes, encoder=encoder, tower=tower))


def _save_backbone(state: ClassifierState, path: Path) -> None:
    if state.backbone_file:
        source, digest = state.backbone_file
        with suppress(FileNotFoundError):
            if content_digest(source).hex() == digest:
                try:
                    return os.link(source, path)
                except OSError:  # It is on another disk, or one without links.
                    shutil.copyfile(source, path)
                    return None
    if state.input_format.backbone is not None:
        state.input_format.backbone.save(path)
    return None


def _write(path: Path, groups: Groups) -> None:
    arrays = {f"{group}/{key}": value for group, members in groups.items() for key, value in members.items()}
    np.savez(path, allow_pickle=False, **arrays)


def _read(path: Path) -> Groups:
    groups: Groups = {}
    with np.load(path) as stored:
        for name, value in stored.items():
            group, key = name.split("/")
            groups.setdefault(group, {})[key] = value
    return groups


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: damaged ({error}). Restore it from a copy, or train again.") from error
