"""Converts a classifier of format 1 or 2 as it is loaded. No other code knows those formats."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from tfzsl import format_versions
from tfzsl.classifier.examples import allowance, own_scores
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.photos import Examples, PhotoRule, Photos, likeness
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.state import ClassifierState, TrainingDigests
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.classifier.terms.photos import PhotoTerm
from tfzsl.classifier.terms.sigmoid import SigmoidTerm
from tfzsl.classifier.terms.term import Term
from tfzsl.classifier.terms.text import TextTerm
from tfzsl.data.classes import ClassTable, Source, stored_classes
from tfzsl.data.rows import Rows
from tfzsl.evaluation.calibration import Calibration, at_count
from tfzsl.evaluation.rejection import Evidence
from tfzsl.files import read_versioned_json
from tfzsl.keras_files import copy_of, read_keras_file
from tfzsl.models.closed_form import ClosedFormModel
from tfzsl.models.preparation.layer import Preparation
from tfzsl.run_layout import SETTINGS

Arrays = dict[str, np.ndarray]
_LAYERS = ("model", "sample_preparation", "class_preparation", "backbone", "text_score", "photo_space")


# Keras finds stored weights by the names of these three classes and of their attributes.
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


def converted(folder: Path, description: dict[str, Any]) -> ClassifierState:
    stand_ins: dict[str, type] = {f"tfzsl>{each.__name__}": each for each in (Network, TextScore, Names)}
    network, stored = read_keras_file(folder / "network.keras", Network, stand_ins), description["calibration"]
    classes, seen = _classes(description, np.load(folder / "class_vectors.npy")), np.array(description["seen"], bool)
    if not len(classes) == len(classes.vectors) == len(seen):
        raise ValueError("its class names and vectors differ in number")
    digests = np.load(path) if (path := folder / "training_digests.npy").exists() else None
    names = description["feature_names"] and tuple(description["feature_names"])
    state = ClassifierState(
        Scorer.of(_terms(network, stored["sigmoid"]), classes.sources),
        classes,
        seen,
        InputFormat(_largest(network.sample_preparation), network.backbone, names),
        Calibration(stored["penalty"], stored.get("temperature")),
        trained_on=None if digests is None else TrainingDigests(digests, np.full(len(digests), -1)),
        trained_on_seen_test=_trained_on_seen_test(description, folder.parent),
        is_demo=description["is_demo"],
    )
    if not description.get("has_statistics"):
        return state
    statistics, space = dict(np.load(folder / "statistics.npz")), network.photo_space or network.sample_preparation
    state = _with_statistics(state, statistics, space, isinstance(network.model, Names))
    if description.get("has_examples"):
        state = _with_examples(state, dict(np.load(folder / "examples.npz")), statistics, space)
    return state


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


def _with_statistics(state: ClassifierState, stored: Arrays, space: Preparation, is_names: bool) -> ClassifierState:
    average = stored["average_class"][:, is_names:]  # The names model had one column, of zeros.
    for term in (term for term in state.scorer.terms.values() if term.reads_sources):
        own, average = np.split(average, [term.width], axis=1)
        term.average_class.assign(own)
    if average.size or not state.calibration.temperature:
        raise ValueError("statistics.npz is from another classifier")
    calibration, rows, labels = state.calibration, np.empty((0, space.width), np.float32), np.empty(0, int)
    if "evidence" in stored:
        seen, described, is_seen, weights = stored["evidence"].T
        quantiles = dict(zip(stored["shots"].tolist(), stored["example_evidence"].mean(axis=1), strict=True))
        evidence = Evidence(seen, described, is_seen > 0, weights)
        calibration = replace(calibration, evidence=evidence, example_quantiles=quantiles)
        # The training rows that these formats kept become sums, and are then dropped.
        labels = _labels(stored["trained_names"], state.classes)[stored["probe_classes"]]
        rows, labels = stored["probes"][labels >= 0], labels[labels >= 0]
    alike = likeness(_points(space, rows), labels) if len(labels) else PhotoRule.likeness
    rule = PhotoRule(state.calibration.temperature, calibration.penalty, alike, uses_training=False)
    photos = Photos.of(space.with_steps(centre=True, whiten=False), rule, Rows(rows), labels, len(state.classes))
    return replace(state, calibration=calibration, photos=photos)


def _with_examples(state: ClassifierState, stored: Arrays, statistics: Arrays, space: Preparation) -> ClassifierState:
    """Works out the weights that each class had. They hold until the photos term is next learnt."""
    examples = Examples(stored["features"], _labels(stored["names"], state.classes), stored["digests"])
    if examples.labels.min() < 0 or examples.features.shape[1] != space.width:
        raise ValueError("examples.npz is from another classifier")
    (scores, baselines), points = own_scores(state, examples), _points(space, examples.features)
    trained = dict(zip(statistics.get("trained_names", ()), statistics.get("trained_counts", ()), strict=True))
    term, shots = PhotoTerm(copy_of(space)), statistics["shots"].tolist()
    weights, quantiles = Scorer.of({"photos": term}, state.classes.sources).classes["photos"], {}

    def read(table: str, count: int, is_described: bool) -> np.ndarray:
        alone, described = (
            at_count(dict(zip(shots, statistics[table][:, kind], strict=True)), count) for kind in (0, 1)
        )
        return alone + min(1.0, shots[-1] / count) * is_described * (described - alone)

    def class_row(own: np.ndarray, is_described: bool, learnt_from: int = 0, penalty: float = 0.0) -> tuple:
        kept, weight, offset, correction = read("example_weights", len(own), is_described and not learnt_from)
        offset += correction * np.mean(scores[own] - baselines[own]) + penalty
        if learnt_from:
            kept = learnt_from / (learnt_from + len(own))
            weight, offset = (1 - kept) * weight, (1 - kept) * offset
        return weight * (mean := points[own].mean(axis=0)) / max(np.linalg.norm(mean), 1e-12), kept, offset

    def left_out_score(own: np.ndarray, at: int, is_described: bool) -> float:
        (vector, kept, offset), sample = class_row(np.delete(own, at), is_described), own[at]
        return float(kept * scores[sample] + (1 - kept) * baselines[sample] + points[sample] @ vector + offset)

    for label in np.unique(examples.labels):
        own, name = np.flatnonzero(examples.labels == label), state.classes.names[label]
        is_described, penalty = bool(stored["is_described"][own[0]]), state.calibration.penalty * state.seen[label]
        row = class_row(own, is_described, trained.get(name, 0), penalty)
        weights["vector"][label], weights["kept"][label], weights["offset"][label] = row
        if "example_evidence" in statistics and not trained.get(name):
            quantiles[name] = read("example_evidence", len(own), is_described)
            if len(own) > 1:
                left_out = [left_out_score(own, at, is_described) for at in range(0, len(own), max(len(own) // 8, 1))]
                quantiles[name] -= allowance(
                    {1: read("example_evidence", len(own) - 1, is_described)}, np.array(left_out)
                )
        if not is_described:  # Such a class held a copy of the first class's vector.
            state.classes.vectors[label] = 0
    assert state.photos is not None
    return replace(
        state,
        scorer=state.scorer.with_term("photos", term, weights),
        calibration=replace(state.calibration, class_quantiles=quantiles),
        photos=replace(state.photos, examples=examples),
    )


def _labels(names: np.ndarray, classes: ClassTable) -> np.ndarray:
    rows = {name: row for row, name in enumerate(classes.names)}
    return np.array([rows.get(name, -1) for name in names.tolist()], int)


def _points(space: Preparation, features: np.ndarray) -> np.ndarray:
    points = space.apply(features)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
