"""Claims a run folder, and records in it what the run was started with."""

import importlib.metadata
import json
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError
from tfzsl.files import locked, read_versioned_json, remove, remove_partials, write_json
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import Settings
from tfzsl.version import __version__

_LIBRARIES = ("tensorflow", "keras", "numpy", "scipy", "pillow")
# Results go first, so that a kill while clearing never leaves a run that looks finished.
_OWN_FILES = (layout.METRICS, layout.CLASSIFIER, layout.REPORT, layout.CHECKPOINTS, layout.LOGS, layout.SETTINGS)


def default_folder(model: str, dataset: Dataset, latest: bool) -> Path:
    """Returns `runs/<model>-<data>-<n>`: the next free one, or the latest."""
    data = "demo" if dataset.is_demo else re.sub(r"\W+", "-", dataset.name).strip("-").lower()
    stem = f"{model}-{data}-"
    taken = [int(n) for path in Path("runs").glob(f"{stem}*") if (n := path.name.removeprefix(stem)).isdecimal()]
    return Path("runs") / f"{stem}{max(taken) if taken and latest else max(taken, default=0) + 1}"


def describe_run(model: str, recipe: str, settings: Settings, dataset: Dataset, fingerprint: str) -> dict[str, Any]:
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
            "fingerprint": fingerprint,
        },
        "versions": versions,
    }
    return dict(json.loads(json.dumps(record)))


def check_available(folder: Path, resume: bool, overwrite: bool) -> None:
    """Refuses a folder whose contents a new run would destroy or mix with."""
    if resume and overwrite:
        raise InputError("--resume and --overwrite contradict each other. Give one of them.")
    if (folder / layout.SETTINGS).exists():
        if resume or overwrite:
            return
        if (folder / layout.METRICS).exists():
            raise InputError(f"{folder}: holds a finished run. Choose another --out, or pass --overwrite.")
        raise InputError(f"{folder}: holds an unfinished run. Continue it with --resume, or pass --overwrite.")
    for name in _OWN_FILES:
        if (folder / name).exists():
            raise InputError(f"{folder}: is not a run, and already has {name}. Choose another --out.")


@contextmanager
def claimed(folder: Path, record: dict[str, Any], resume: bool, overwrite: bool) -> Iterator[None]:
    """Holds the folder for this process, after checking it against `record` or starting it afresh."""
    with locked(folder):
        check_available(folder, resume, overwrite)
        for place in (folder, folder / layout.CHECKPOINTS):
            remove_partials(place)
        if resume and (folder / layout.SETTINGS).exists():
            require_same(folder / layout.SETTINGS, format_versions.RUN, record)
        else:
            clear(folder)
            write_json(folder / layout.SETTINGS, record)
        try:
            yield
        except InputError:
            # A run refused before it saved anything must not stand in the way of the corrected command.
            if not any((folder / name).exists() for name in (layout.CHECKPOINTS, layout.CLASSIFIER)):
                remove(folder / layout.LOGS)
                remove(folder / layout.SETTINGS)
            raise


def clear(folder: Path) -> None:
    """Removes a run's own files, and nothing else that the folder holds."""
    for name in _OWN_FILES:
        remove(folder / name)


def earlier_settings(path: Path, version: int, model: overrides.Model, recipe: str) -> dict[str, Any]:
    """Returns every setting of a run or search that an earlier release began, since its recipe may have changed."""
    stored = read_record(path, version) if path.exists() else None
    if not stored or stored["format_version"] == version or stored["model"] != overrides.name_of(model):
        return {}
    if stored["recipe"] != recipe:
        raise InputError(f"{path.parent}: cannot be resumed, because it has the {stored['recipe']} recipe. Name that.")
    defaults = {one.name: one.default for one in fields(overrides.method(model))}
    return defaults | overrides.checked(
        model, {k: v for k, v in stored["settings"].items() if k != "search"}, f"{path}: "
    )


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Reads what `describe_run` gave."""
    record = read_versioned_json(path, version)
    kinds = {"model": str, "recipe": str, "settings": dict, "data": dict}
    lacking = [key for key, kind in kinds.items() if not isinstance(record.get(key), kind)]
    if lacking := lacking or [key for key in ("source", "is_demo", "fingerprint") if key not in record["data"]]:
        raise InputError(f"{path}: damaged (it has no usable {lacking[0]!r}). Restore it from a copy, or train again.")
    return record


def require_same(path: Path, version: int, record: dict[str, Any]) -> None:
    """Refuses to continue what was started with other data or settings."""
    stored = read_record(path, version)
    before, now = ({"model": each["model"]} | each["settings"] for each in (stored, record))
    changes = [
        f"{name} was {before[name]} and is now {now.get(name)}" for name in before if before[name] != now.get(name)
    ]
    if stored.get("own_optimizer") != record.get("own_optimizer"):
        changes.append("the optimizer differs")
    if stored["data"]["fingerprint"] != record["data"]["fingerprint"]:
        changes.insert(0, "the data differs")
    if changes:
        raise InputError(
            f"{path.parent}: cannot be resumed, because {'; '.join(changes[:4])}. "
            "Repeat the original command with --resume, or choose another --out."
        )
