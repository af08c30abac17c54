"""Claims a run folder, and records in it what the run was started with."""

import importlib.metadata
import json
import platform
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest, fingerprint, has_fingerprint
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder, read_versioned_json, write_json
from tfzsl.formats.presets import weights_files
from tfzsl.recipes import overrides
from tfzsl.recipes.code_digest import class_digest
from tfzsl.recipes.own import OwnSettings
from tfzsl.recipes.settings import Settings
from tfzsl.settings_migration import run_record, run_settings
from tfzsl.version import __version__

_LIBRARIES = ("tensorflow", "keras", "numpy", "scipy", "pillow")
_FITS_OF_FOLDS = ("validation", "deviation", "frozen", "fine-tuning", "estimate")
CHECKPOINT_FILES = tuple(
    f"{layout.CHECKPOINTS}/{fit}.npz"
    for fit in ("refit", "refit-deviation", "fine-tuning", *(f"{fit}-[0-9]*" for fit in _FITS_OF_FOLDS))
)
CLASSIFIER_FILES = (layout.LOCATIONS, *(f"{layout.CLASSIFIER}/{name}" for name in layout.CLASSIFIER_FILES))
EVENT_FILES = "**/events.out.tfevents.*.tfzsl"
_LOG_FILES = (EVENT_FILES, "projector_config.pbtxt", "projector/points.tsv", "projector/labels.tsv")
RECORD_KEYS = ("model", "recipe", "settings", "data")
RUN = OwnedFolder(
    "a run",
    format_versions.RUN,
    layout.SETTINGS,
    layout.METRICS,
    (*CHECKPOINT_FILES, *(f"{layout.LOGS}/{name}" for name in _LOG_FILES), *CLASSIFIER_FILES, layout.REPORT),
    (*CHECKPOINT_FILES, *CLASSIFIER_FILES),
    RECORD_KEYS,
)


def default_folder(model: str, dataset: Dataset, latest: bool) -> Path:
    """Returns `runs/<model>-<data>-<n>`: the next free one, or the latest."""
    data = "demo" if dataset.is_demo else re.sub(r"\W+", "-", dataset.name).strip("-").lower()
    stem = f"{model}-{data}-"
    taken = [int(n) for path in Path("runs").glob(f"{stem}*") if (n := path.name.removeprefix(stem)).isdecimal()]
    return Path("runs") / f"{stem}{max(taken) if taken and latest else max(taken, default=0) + 1}"


def describe_run(model: str, recipe: str, settings: Settings, dataset: Dataset) -> dict[str, Any]:
    versions = {"tfzsl": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            versions[library] = importlib.metadata.version(library)
        except importlib.metadata.PackageNotFoundError:  # TensorFlow's distribution has other names on some systems.
            versions[library] = "unknown"
    record = {
        "format_version": format_versions.RUN,
        "model": model,
        "recipe": recipe,
        "settings": asdict(settings),
        "data": {
            "name": dataset.name,
            "source": dataset.source,
            "is_demo": dataset.is_demo,
            "fingerprint": fingerprint(dataset),
        },
        "outside_files": _outside_files(settings, dataset),
        "versions": versions,
    }
    return dict(json.loads(json.dumps(record)))


def _outside_files(settings: Settings, dataset: Dataset) -> dict[str, str]:
    """Returns the digests of the weights, the encoders and a user's model, which may change under one name."""
    files = (
        weights_files(settings.backbone, settings.weights) if settings.backbone and not dataset.backbone_file else []
    )
    digests = {"the backbone's weights": files_digest(files)} if files else {}
    digests |= {"the model's code": class_digest(settings.model_class)} if isinstance(settings, OwnSettings) else {}
    encoder = dataset.classes.encoder or {}
    return digests | ({"the word vectors or the text encoder": encoder["digest"]} if "digest" in encoder else {})


def check_available(folder: Path, resume: bool, overwrite: bool) -> None:
    """Refuses a folder whose contents a new run would destroy or mix with."""
    if resume and overwrite:
        raise InputError("--resume and --overwrite contradict each other. Give one of them.")
    if RUN.check(folder) and not (resume or overwrite):
        if (folder / layout.METRICS).exists():
            raise InputError(f"{folder}: holds a finished run. Choose another --out, or pass --overwrite.")
        raise InputError(f"{folder}: holds an unfinished run. Continue it with --resume, or pass --overwrite.")


def begin(folder: Path, record: dict[str, Any], dataset: Dataset) -> None:
    """Records a new run in a folder that this process holds, or checks the run that is there against `record`."""
    if (folder / layout.SETTINGS).exists():
        require_same(folder / layout.SETTINGS, format_versions.RUN, record, dataset)
    else:
        write_json(folder / layout.SETTINGS, record)


def begun_settings(path: Path, version: int, model: overrides.Model) -> dict[str, Any]:
    """Returns the settings that a run or search began with, since its recipe may have changed in a later release."""
    if not path.exists() or (record := read_record(path, version))["model"] != overrides.name_of(model):
        return {}
    stored = run_settings(record, overrides.method(model))
    own = ("recipe", "optimizer") if "own_optimizer" in record else ("recipe",)
    return overrides.checked(model, {name: stored[name] for name in stored if name not in own}, f"{path}: ")


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Reads what `describe_run` gave."""
    record = run_record(read_versioned_json(path, version))
    kinds = {"model": str, "recipe": str, "settings": dict, "data": dict}
    lacking = [key for key, kind in kinds.items() if not isinstance(record.get(key), kind)]
    if lacking := lacking or [key for key in ("source", "is_demo", "fingerprint") if key not in record["data"]]:
        raise InputError(f"{path}: damaged (it has no usable {lacking[0]!r}). Restore it from a copy, or train again.")
    return record


def require_same(path: Path, version: int, record: dict[str, Any], dataset: Dataset) -> None:
    """Refuses to continue what was started with other data or settings."""
    stored = read_record(path, version)
    before, now = ({key: each[key] for key in ("model", "recipe")} | each["settings"] for each in (stored, record))
    changes = [
        f"{name} was {before[name]} and is now {now[name]}" for name in now if before.get(name, now[name]) != now[name]
    ]
    files = record["outside_files"]
    changes += [f"{what} changed" for what, was in stored["outside_files"].items() if files.get(what, was) != was]
    if stored.get("own_optimizer") != record.get("own_optimizer"):
        changes.append("the optimizer differs")
    if not has_fingerprint(dataset, stored["data"]["fingerprint"]):
        changes.insert(0, "the data differs")
    if changes:
        raise InputError(
            f"{path.parent}: cannot be resumed, because {'; '.join(changes[:4])}. "
            "Repeat the original command with --resume, or choose another --out."
        )
