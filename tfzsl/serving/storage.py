"""The stored form of a classifier: `classifier/` with a JSON description, arrays and the network."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfzsl import format_versions
from tfzsl.data.classes import ClassTable, stored_classes
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import sample_digests
from tfzsl.errors import InputError
from tfzsl.files import atomic, read_versioned_json, write_json
from tfzsl.keras_files import read_keras_file
from tfzsl.run_layout import CLASSIFIER, CLASSIFIER_FILES, METRICS, SETTINGS, require_classifier
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.statistics import Examples, Statistics

_VECTORS, _DIGESTS, _STATISTICS, _EXAMPLES, _NETWORK, _DESCRIPTION = CLASSIFIER_FILES


@dataclass(frozen=True, eq=False)
class Parts:
    """Everything that a classifier consists of.

    Attributes:
        training_digests: The training samples' `sample_digests`. Format 1 has none.
        redescribed: The classes whose vectors were replaced after training.
        statistics: From validation. Format 1 has none.
        examples: The samples added after training.
    """

    network: Network
    classes: ClassTable
    seen: np.ndarray
    calibration: Calibration
    feature_names: tuple[str, ...] | None = None
    is_demo: bool = False
    trained_on_seen_test: bool = False
    training_digests: np.ndarray | None = None
    redescribed: tuple[str, ...] = ()
    statistics: Statistics | None = None
    examples: Examples | None = None

    @classmethod
    def for_dataset(
        cls,
        network: Network,
        calibration: Calibration,
        statistics: Statistics | None,
        data: Dataset,
        trained_on_seen_test: bool,
    ) -> Self:
        # In a table of few values, a row may recur among the test samples without being the same sample.
        digests = np.setdiff1d(sample_digests(data, data.split.train), sample_digests(data, data.split.tested))
        described = (data.feature_names, data.is_demo, trained_on_seen_test, digests)
        return cls(network, data.classes, data.seen, calibration, *described, statistics=statistics)


def save(parts: Parts, folder: Path) -> None:
    if (folder / CLASSIFIER).is_file() or any((folder / CLASSIFIER).glob("*")):
        raise InputError(f"{folder}: already holds a classifier. Choose another folder.")
    backbone = parts.network.backbone
    description = {
        "format_version": format_versions.CLASSIFIER,
        "backbone": None if backbone is None else backbone.record,
        "calibration": asdict(parts.calibration),
        "is_demo": parts.is_demo,
        "trained_on_seen_test": parts.trained_on_seen_test,
        "encoder": parts.classes.encoder,
        "attributes": parts.classes.attributes,
        "schema": parts.classes.schema,
        "feature_names": parts.feature_names,
        "class_names": parts.classes.names,
        "descriptions": parts.classes.descriptions if parts.classes.text_width else None,
        "redescribed": parts.redescribed,
        "has_statistics": parts.statistics is not None,
        "has_examples": parts.examples is not None,
        "seen": parts.seen.tolist(),
    }
    with atomic(folder / CLASSIFIER) as partial:
        write_json(partial / _DESCRIPTION, description)
        np.save(partial / _VECTORS, parts.classes.vectors)
        if parts.training_digests is not None:
            np.save(partial / _DIGESTS, parts.training_digests)
        for arrays, name in ((parts.statistics, _STATISTICS), (parts.examples, _EXAMPLES)):
            if arrays is not None:
                arrays.save(partial / name)
        parts.network.save(partial / _NETWORK)


def read_classes(run: Path) -> ClassTable:
    folder = require_classifier(run)
    description = read_versioned_json(folder / _DESCRIPTION, format_versions.CLASSIFIER)
    with _reading(folder):
        vectors = np.load(folder / _VECTORS)
        if not len(description["class_names"]) == len(vectors) == len(description["seen"]):
            raise ValueError("its class names and vectors differ in number")
        return stored_classes(description, vectors)


def load(run: Path) -> Parts:
    classes, folder = read_classes(run), run / CLASSIFIER
    description = read_versioned_json(folder / _DESCRIPTION, format_versions.CLASSIFIER)
    with _reading(folder):
        feature_names, seen = description["feature_names"], np.array(description["seen"], bool)
        calibration, is_demo = Calibration(**description["calibration"]), description["is_demo"]
        digests = np.load(folder / _DIGESTS) if (folder / _DIGESTS).exists() else None
        redescribed = tuple(description.get("redescribed", ()))
        statistics = Statistics.load(folder / _STATISTICS) if description.get("has_statistics") else None
        examples = Examples.load(folder / _EXAMPLES) if description.get("has_examples") else None
    network = read_keras_file(folder / _NETWORK, Network)
    feature_names = feature_names and tuple(feature_names)
    return Parts(
        network,
        classes,
        seen,
        calibration,
        feature_names,
        is_demo,
        _trained_on_seen_test(description, run),
        digests,
        redescribed,
        statistics,
        examples,
    )


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: damaged ({error}). Restore it from a copy, or train again.") from error


def _trained_on_seen_test(description: dict[str, Any], run: Path) -> bool:
    """The key is optional, and without it the run's settings tell."""
    if "trained_on_seen_test" in description or not (run / SETTINGS).exists():
        return bool(description.get("trained_on_seen_test"))
    return bool(read_versioned_json(run / SETTINGS, format_versions.RUN).get("settings", {}).get("train_on_seen_test"))


def read_metrics(run: Path) -> dict[str, Any] | None:
    return read_versioned_json(run / METRICS, format_versions.RUN) if (run / METRICS).exists() else None
