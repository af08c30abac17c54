"""Converts a classifier of format 1, 2 or 3 as it is loaded. No other code knows those formats."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from tfzsl import format_versions
from tfzsl.backbones.features import Extractor
from tfzsl.classifier.examples import Examples, TrainingDigests
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.keras_model import ScoreModel
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.classifier.terms.sigmoid import SigmoidTerm
from tfzsl.classifier.terms.term import ClassWeights, Term
from tfzsl.classifier.terms.text import TextTerm
from tfzsl.data.classes import ClassTable, Source, stored_classes
from tfzsl.data.rows import Rows
from tfzsl.files import read_versioned_json
from tfzsl.keras_files import read_keras_file
from tfzsl.learning.constants import BAR, HEAP_KEPT, LIKENESS, MATCH, PRIOR_PHOTOS
from tfzsl.learning.heap import HeapSums
from tfzsl.learning.learner import Start
from tfzsl.learning.space import Centre, ClassSums, Space, reach, trust, unit
from tfzsl.learning.strengths import Strengths
from tfzsl.learning.thresholds import BY_DESCRIPTION, BY_TRAINING, Wins
from tfzsl.models.closed_form import ClosedFormModel
from tfzsl.models.preparation.layer import Preparation
from tfzsl.run_layout import SETTINGS

Parts = dict[str, Any]
Arrays = dict[str, np.ndarray]
_LAYERS = ("model", "sample_preparation", "class_preparation", "backbone", "text_score", "photo_space")


# Keras finds stored weights by the names of these classes and of their attributes.
class Network(keras.Model):
    def __init__(self, **layers: Any) -> None:
        super().__init__()
        for name in _LAYERS:
            setattr(self, name, layers[name])
        self.built = True

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: keras.saving.deserialize_keras_object(config.get(name)) for name in _LAYERS})


class TextScore(keras.layers.Layer):
    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.built = width, True
        self.name_and_description = self.add_weight((2,), "zeros", trainable=False)


class Names(ClosedFormModel):
    def build(self, input_shape: Any) -> None:
        self.built = True


class PhotoTerm(Term):
    def __init__(self, preparation: Preparation, **_: Any) -> None:
        super().__init__(preparation.output_width)
        self.preparation = preparation

    def blank(self) -> ClassWeights:
        return super().blank() | dict.fromkeys(("kept", "offset", "shares", "penalty"), np.zeros(1))


class PoolTerm(Term):
    def __init__(self, preparation: Preparation, size: int, kept: float) -> None:
        super().__init__(preparation.output_width)
        self.preparation, self.kept = preparation, kept
        self.projection, self.signatures, self.own_classes, self.own_gains = (
            self.add_weight((rows, 4), "zeros", trainable=False) for rows in (self.width, size, size, size)
        )

    def blank(self) -> ClassWeights:
        return super().blank() | dict.fromkeys(("offset", "number", "penalty"), np.zeros(1))


_STAND_INS: dict[str, type] = {
    f"tfzsl>{each.__name__}": each for each in (Network, TextScore, Names, PhotoTerm, PoolTerm)
}


def converted(folder: Path, description: dict[str, Any], common_parts: Callable[..., tuple[Parts, Any]]) -> Parts:
    """Returns the attributes of a `Classifier`. Its photos and its heap are weighed anew."""
    is_third = description["format_version"] == 3
    parts = (
        _third(folder, description, *common_parts(folder, description)) if is_third else _earlier(folder, description)
    )
    return parts | {"examples": parts["examples"].take(np.argsort(parts["examples"].digests))}


def _third(folder: Path, description: dict[str, Any], parts: Parts, stored: dict[str, Arrays]) -> Parts:
    scorer = read_keras_file(folder / "terms.keras", ScoreModel, _STAND_INS).scorer()
    parts = parts | {"description": scorer.without_terms("photos", "pool")}
    if not (rule := description["photo_rule"]):
        return parts
    sums = ClassSums(**stored["training"] | {"freedom": int(stored["training"]["freedom"])})  # type: ignore[arg-type]
    strengths = Strengths(rule["temperature"], likeness=rule["likeness"])
    start = _start(
        strengths if sums.counts.any() else Strengths(rule["temperature"]),
        sums,
        rule["penalty"],
        stored.get("evidence"),
    )
    start = replace(start, uses_training=rule["uses_training"])
    if not (start.uses_training and sums.counts.any()):
        start = replace(start, sharpness=rule["temperature"] / description["temperature"])
    has_heap = "pool" in scorer.terms
    heap = _heap(scorer.terms["pool"], scorer.classes["pool"], description["temperature"]) if has_heap else None
    return parts | {"start": start, "heap": heap}


def _start(strengths: Strengths, sums: ClassSums, penalty: float, evidence: Arrays | None) -> Start:
    """The evidence is the best seen and the best described score of some samples. Photos add as much as they take."""
    evidence = evidence or dict.fromkeys(("seen", "described", "weights"), np.empty(0))
    seen, described, weights = evidence["seen"] - penalty, evidence["described"], evidence["weights"]
    is_trained = bool(sums.counts.any())
    wins = Wins.described(
        np.maximum(seen, described), weights * (len(weights) if is_trained else PRIOR_PHOTOS) / (weights.sum() or 1)
    )
    if is_trained:
        origins = np.where(seen >= described, BY_TRAINING, BY_DESCRIPTION)
        counts = 1.0 * (origins == BY_TRAINING) * sums.counts.max()
        wins = replace(
            wins,
            origins=origins,
            cosines=BAR * np.sqrt(strengths.likeness * trust(counts, strengths.likeness)),
            counts=counts,
        )
    centre = Space.of(sums).centre if is_trained else None
    return Start(strengths, sums, wins, centre=centre, uses_training=False, penalty=penalty, final_penalty=penalty)


def _heap(term: PoolTerm, classes: ClassWeights, temperature: float) -> HeapSums:
    """Each class's direction and its number of members give its sum. All else about the members is dropped."""
    layer, numbers = term.preparation, classes["number"].astype(int)
    counts = np.bincount(term.own_classes.numpy()[:, 0].astype(int), minlength=numbers.max() + 1)[numbers] * (
        numbers > 0
    )
    vectors = np.pad(classes["vector"], ((0, 0), (0, int(not layer.lift)))) / temperature
    centre = Centre(layer.mean.numpy(), float(layer.height.numpy()) if layer.lift else 1e-6, len(numbers))
    match = np.linalg.norm(vectors, axis=1) @ counts / (reach(trust(counts)) @ counts + 1e-6) / term.kept
    use = min(float(match / (MATCH + (1 - HEAP_KEPT) * match)), 1.0)
    sums = (unit(vectors) * counts[:, None] * np.sqrt(LIKENESS)).astype(np.float32)
    space, sharpness = Space(centre, layer.whitener.numpy()), term.kept / (1 - use * (1 - HEAP_KEPT))
    return HeapSums(space, sums, counts.astype(np.float32), 1.0, use, sharpness)


def _earlier(folder: Path, description: dict[str, Any]) -> Parts:
    network, stored = read_keras_file(folder / "network.keras", Network, _STAND_INS), description["calibration"]
    classes, seen = _classes(description, np.load(folder / "class_vectors.npy")), np.array(description["seen"], bool)
    if not len(classes) == len(classes.vectors) == len(seen):
        raise ValueError("its class names and vectors differ in number")
    digests = np.load(path) if (path := folder / "training_digests.npy").exists() else None
    names, largest = (
        description["feature_names"] and tuple(description["feature_names"]),
        _largest(network.sample_preparation),
    )
    terms, examples, parts = _terms(network, stored["sigmoid"]), Examples.none(len(largest)), {}
    if description.get("has_statistics"):
        scaling = (network.photo_space or network.sample_preparation).with_steps(centre=True, whiten=False)
        statistics = dict(np.load(folder / "statistics.npz"))
        _set_average_class(terms, statistics["average_class"][:, isinstance(network.model, Names) :])
        parts = {"scaling": scaling, "start": _start_from_rows(statistics, classes, scaling, stored)}
    if description.get("has_examples"):
        given = np.load(folder / "examples.npz")
        examples = Examples(given["features"], _labels(given["names"], classes), given["digests"])
        if examples.labels.min() < 0 or examples.features.shape[1] != len(largest):
            raise ValueError("examples.npz is from another classifier")
        classes.vectors[examples.labels[~given["is_described"]]] = 0  # Such a class held a copy of the first's vector.
    return parts | {
        "description": Scorer.of(terms, classes.sources),
        "classes": classes,
        "seen": seen,
        "input_format": InputFormat(largest, network.backbone and Extractor(network.backbone), names),
        "examples": examples,
        "penalty": stored["penalty"],
        "trained_on": None if digests is None else TrainingDigests(digests, np.full(len(digests), -1)),
        "trained_on_seen_test": _trained_on_seen_test(description, folder.parent),
        "is_demo": description["is_demo"],
    }


def _classes(description: dict[str, Any], vectors: np.ndarray) -> ClassTable:
    """With a text tower, a vector was the attributes, the embedded name and the embedded descriptions."""
    table = stored_classes(description, vectors)
    if not table.encoder or table.encoder["kind"] != "tower":
        return table
    parts = np.split(vectors, [-2 * table.encoder["width"], -table.encoder["width"]], axis=1)
    sources = dict(zip(("attributes", "name", "description"), map(Source.of, parts), strict=True))
    tower = {key: value for key, value in table.encoder.items() if key != "kind"}
    return replace(table.with_sources(sources), encoder=None, tower=tower)


def _terms(network: Network, has_sigmoid: bool) -> dict[str, Term]:
    terms: dict[str, Term] = {}
    if not isinstance(network.model, Names):
        terms["model"] = ModelTerm(network.model, network.sample_preparation, network.class_preparation)
    if network.text_score is not None:
        terms["text"] = TextTerm(network.text_score.width, *network.text_score.name_and_description.numpy())
    return terms | ({"sigmoid": SigmoidTerm()} if has_sigmoid else {})


def _largest(preparation: Preparation) -> np.ndarray:
    """The ranges of training were not kept, so this is a generous guess from each column's centre and deviation."""
    if preparation.deviation:
        return np.abs(preparation.median.numpy()) + 1e3 * preparation.median_distance.numpy().astype(float)
    scale = preparation.column_scale.numpy().astype(float)
    return np.abs(preparation.column_mean.numpy()) + 1e3 / np.where(scale > 0, scale, 1)


def _trained_on_seen_test(description: dict[str, Any], run: Path) -> bool:
    if "trained_on_seen_test" in description or not (run / SETTINGS).exists():
        return bool(description.get("trained_on_seen_test"))
    return bool(read_versioned_json(run / SETTINGS, format_versions.RUN).get("settings", {}).get("train_on_seen_test"))


def _set_average_class(terms: dict[str, Term], average: np.ndarray) -> None:
    """The terms' parts stood side by side."""
    for term in (term for name, term in terms.items() if name != "sigmoid"):
        own, average = np.split(average, [term.width], axis=1)
        term.average_class.assign(own)
    if average.size:
        raise ValueError("statistics.npz is from another classifier")


def _start_from_rows(stored: Arrays, classes: ClassTable, scaling: Preparation, calibration: dict[str, Any]) -> Start:
    """The training rows that format 2 kept become sums, and are then dropped."""
    rows, labels, evidence = np.empty((0, scaling.width), np.float32), np.empty(0, int), None
    if "evidence" in stored:
        evidence = dict(zip(("seen", "described", "is_seen", "weights"), stored["evidence"].T, strict=True))
        labels = _labels(stored["trained_names"], classes)[stored["probe_classes"]]
        rows, labels = stored["probes"][labels >= 0], labels[labels >= 0]
    sums = ClassSums.of(Rows(rows), labels, len(classes), lambda block: np.asarray(scaling.scaled(block)))
    return _start(Strengths(float(calibration["temperature"])), sums, calibration["penalty"], evidence)


def _labels(names: np.ndarray, classes: ClassTable) -> np.ndarray:
    rows = {name: row for row, name in enumerate(classes.names)}
    return np.array([rows.get(name, -1) for name in names.tolist()], int)
