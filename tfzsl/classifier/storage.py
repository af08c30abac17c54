"""The stored form of a classifier. CONTRIBUTING.md lists the files."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import numpy as np

from tfzsl import format_versions
from tfzsl.backbones.backbone import BackboneFile
from tfzsl.backbones.features import Extractor
from tfzsl.classifier.examples import Examples, TrainingDigests
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.keras_model import ScoreModel
from tfzsl.data.classes import Source, stored_classes
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.files import atomic, is_absolute, portable, read_versioned_json, write_json
from tfzsl.keras_files import read_keras_file
from tfzsl.learning.learner import Learnt, Start
from tfzsl.models.preparation.layer import Preparation
from tfzsl.run_layout import CLASSIFIER, DESCRIPTION, LOCATIONS, require_classifier

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

_CLASSES, _STATISTICS, _EXAMPLES, _WEIGHTS = "classes.npz", "statistics.npz", "examples.npz", "weights.npz"
_TERMS, _BACKBONE = "terms.keras", "backbone.keras"
_PHOTOS = "labelled photos/"  # No file has this name, and the other keys of the locations are files' names.
# Nested values, which are stored under keys such as "start/sums/means".
Tree = dict[str, Any]


def save(classifier: "Classifier", folder: Path) -> None:
    if (folder / CLASSIFIER).is_file() or any((folder / CLASSIFIER).glob("*")):
        raise InputError(f"{folder}: already holds a classifier. Choose another folder.")
    learnt, scaling = classifier.taught and classifier.taught.learnt, classifier.scaling
    _save_locations(classifier, folder / LOCATIONS)
    with atomic(folder / CLASSIFIER) as partial:
        partial.mkdir()
        _write(partial / _CLASSES, classifier.classes.sources)
        statistics = {"trained_on": classifier.trained_on, "start": classifier.start}
        statistics |= {"features": {"largest": classifier.input_format.largest}}  # type: ignore[dict-item]
        _write(partial / _STATISTICS, statistics | {"scaling": scaling and dict(enumerate(scaling.get_weights()))})
        if len(classifier.examples.labels):
            _write(partial / _EXAMPLES, {"examples": classifier.examples})
        if learnt:
            _write(partial / _WEIGHTS, learnt)
        ScoreModel.of(classifier.description).save(partial / _TERMS)
        _save_backbone(classifier, partial / _BACKBONE)
        files = {path.name: content_digest(path).hex() for path in sorted(partial.iterdir())}
        write_json(partial / DESCRIPTION, _description(classifier) | {"files": files})


def load(run: Path) -> tuple[dict[str, Any], Learnt | None]:
    """Returns the attributes of a `Classifier`, and what it had learnt unless it must learn again."""
    folder = require_classifier(run)
    description = read_versioned_json(folder / DESCRIPTION, format_versions.CLASSIFIER)
    with _reading(folder):
        for name in filter(
            description.get("files", {}).__contains__, (_CLASSES, _STATISTICS, _EXAMPLES, _WEIGHTS, _TERMS, _BACKBONE)
        ):
            if not (folder / name).is_file() or content_digest(folder / name).hex() != description["files"][name]:
                raise InputError(
                    f"{folder / name}: missing or damaged, or from another classifier. Restore it from a copy."
                )
        if description["format_version"] < format_versions.CLASSIFIER:
            from tfzsl.classifier import migration

            parts, learnt = migration.converted(folder, description, common_parts), None
        else:
            parts, learnt = _parts(folder, description)
        return parts | _located(parts, run / LOCATIONS), learnt


def backbone_file(run: Path) -> tuple[Path, str]:
    """Returns the backbone that `save` wrote, with its digest."""
    folder = (run / CLASSIFIER).resolve()
    return folder / _BACKBONE, read_versioned_json(folder / DESCRIPTION, format_versions.CLASSIFIER)["files"][_BACKBONE]


def _description(classifier: "Classifier") -> dict[str, Any]:
    classes, form, scaling = classifier.classes, classifier.input_format, classifier.scaling
    of_no_class: dict[tuple[str, ...], list[str]] = {}
    for digest, among in sorted(classifier.of_no_class.items()):
        of_no_class.setdefault(among, []).append(f"{digest:016x}")
    return {
        "format_version": format_versions.CLASSIFIER,
        "terms": list(classifier.scorer.terms),
        "backbone": form.extractor and portable(form.extractor.record),
        "penalty": classifier.penalty,
        "temperature": classifier.temperature,
        "photo_scaling": scaling and scaling.get_config() | {"name": "scaling"},
        "is_demo": classifier.is_demo,
        "trained_on_seen_test": classifier.trained_on_seen_test,
        "feature_names": form.names,
        "feature_schema": form.schema,
        "encoder": classes.encoder and portable(classes.encoder),
        "tower": classes.tower and portable(classes.tower),
        "schema": classes.schema,
        "attributes": classes.attributes,
        "class_names": classes.names,
        "descriptions": classes.descriptions if classes.tower else None,
        "seen": classifier.seen.tolist(),
        "of_no_class": [{"classes": among, "photos": photos} for among, photos in of_no_class.items()],
    }


def common_parts(folder: Path, description: dict[str, Any]) -> tuple[dict[str, Any], Tree]:
    """Returns the attributes that have nothing to do with learning, and the statistics."""
    sources = {name: Source(**arrays) for name, arrays in _read(folder / _CLASSES).items()}
    classes = stored_classes(description, sources["attributes"].vectors).with_sources(sources)
    stored, seen, files = _read(folder / _STATISTICS), np.array(description["seen"], bool), description["files"]
    if not len(classes) == len(classes.vectors) == len(seen):
        raise ValueError("its class names and vectors differ in number")
    largest, names = stored["features"]["largest"], description["feature_names"] and tuple(description["feature_names"])
    backbone = ((folder / _BACKBONE).resolve(), files[_BACKBONE]) if _BACKBONE in files else None
    extractor = backbone and Extractor(BackboneFile(*backbone, description["backbone"], len(largest)))
    if scaling := description["photo_scaling"] and Preparation.from_config(description["photo_scaling"]):
        scaling.set_weights(list(stored["scaling"].values()))
    examples = _read(folder / _EXAMPLES)["examples"] if _EXAMPLES in files else vars(Examples.none(len(largest)))
    return {
        "classes": replace(classes, tower=description["tower"]),
        "seen": seen,
        "input_format": InputFormat(largest, extractor, names, description["feature_schema"]),
        "examples": Examples(**examples),
        "penalty": float(description["penalty"]),
        "scaling": scaling,
        "trained_on": _built(TrainingDigests, stored.get("trained_on")),
        "trained_on_seen_test": description["trained_on_seen_test"],
        "is_demo": description["is_demo"],
        "backbone_file": backbone,
    }, stored


def _parts(folder: Path, description: dict[str, Any]) -> tuple[dict[str, Any], Learnt | None]:
    parts, stored = common_parts(folder, description)
    learnt = _built(Learnt, _read(folder / _WEIGHTS)) if _WEIGHTS in description["files"] else None
    answers = description["of_no_class"]
    return parts | {
        "description": read_keras_file(folder / _TERMS, ScoreModel).scorer(),
        "start": _built(Start, stored.get("start")),
        "heap": learnt and learnt.heap,
        "of_no_class": {int(photo, 16): tuple(each["classes"]) for each in answers for photo in each["photos"]},
    }, learnt


def _save_locations(classifier: "Classifier", path: Path) -> None:
    source = (classifier.classes.encoder or classifier.classes.tower or {}).get("source")
    places: dict[str, Any] = {Path(str(source)).name: source} if is_absolute(source) else {}
    known = classifier.photo_paths.keys() & classifier.labelled_digests.tolist()
    places |= {_PHOTOS: {f"{each:016x}": classifier.photo_paths[each] for each in sorted(known)}} if known else {}
    if places:
        if path.exists():
            read_versioned_json(path, format_versions.CLASSIFIER)  # Refuses a file that is not ours.
        write_json(path, {"format_version": format_versions.CLASSIFIER, **places})


def _located(parts: dict[str, Any], path: Path) -> dict[str, Any]:
    """Puts back the paths of the photos, and of the word vectors or text model, on the machine that has them."""
    places, classes = read_versioned_json(path, format_versions.CLASSIFIER) if path.exists() else {}, parts["classes"]
    encoder, tower = (
        each and each | {"source": places.get(each["source"], each["source"])}
        for each in (classes.encoder, classes.tower)
    )
    paths = {int(digest, 16): str(photo) for digest, photo in places.get(_PHOTOS, {}).items()}
    return {"classes": replace(classes, encoder=encoder, tower=tower), "photo_paths": paths}


def _save_backbone(classifier: "Classifier", path: Path) -> None:
    if classifier.backbone_file:
        source, digest = classifier.backbone_file
        with suppress(FileNotFoundError):
            if content_digest(source).hex() == digest:
                try:
                    return os.link(source, path)
                except OSError:  # It is on another disk, or one without links.
                    shutil.copyfile(source, path)
                    return None
    if classifier.input_format.backbone is not None:
        classifier.input_format.backbone.save(path)
    return None


def _write(path: Path, values: Any) -> None:
    def leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
        value = {name: getattr(value, name) for name in getattr(value, "__annotations__", ())} or value
        if isinstance(value, dict):
            for name, part in value.items():
                yield from leaves(part, f"{key}/{name}")
        elif value is not None:
            yield key[1:], value

    np.savez(path, allow_pickle=False, **dict(leaves(values, "")))


def _read(path: Path) -> Tree:
    tree: Tree = {}
    with np.load(path) as stored:
        for key, value in stored.items():
            branch, (*groups, name) = tree, key.split("/")
            for group in groups:
                branch = branch.setdefault(group, {})
            branch[name] = value
    return tree


def _built(kind: Any, stored: Any) -> Any:
    """Returns a dataclass or named tuple of that kind, from what `_write` made of one."""
    if not isinstance(stored, dict):
        return stored.item() if kind in (bool, int, float) and stored is not None else stored
    kinds = {name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(kind).items()}
    return kind(**{name: _built(kinds[name], value) for name, value in stored.items()})


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: damaged ({error}). Restore it from a copy, or train again.") from error
