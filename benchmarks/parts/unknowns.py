"""The share of fresh samples of listed classes that `--reject 0.05` loses, on made-up tables and on photos."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

import tfzsl
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import Extractor
from tfzsl.data.dataset import Split

HEADINGS = ("samples", "lost, %", "of the class that loses most, %")
_TABLES = ((3, 4), (3, 256), (10, 4), (10, 32), (30, 4), (30, 256))
_TRAINING_ROWS, _FRESH_ROWS = 30, 200


def on_tables() -> Iterator[list[str]]:
    """The classes' noise differs by up to a factor of two."""
    for classes, width in _TABLES:
        random = np.random.default_rng([classes, width])
        vectors, noise = random.normal(size=(classes, 5)), random.uniform(0.5, 1, (classes, 1))
        labels = np.tile(np.arange(classes), _TRAINING_ROWS + _FRESH_ROWS)
        rows = (vectors @ random.normal(size=(5, width)))[labels] + noise[labels] * random.normal(
            size=(len(labels), width)
        )
        yield _on_table(f"{classes} classes, {width} columns", rows, labels, vectors, classes * _TRAINING_ROWS)
    rows, labels = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    yield _on_table("half of the wines of Forina et al.", rows[order], labels[order], np.eye(3), len(labels) // 2)


def on_photos(folder: Path, backbone: str, draws: int) -> Iterator[list[str]]:
    """Learns from plain class folders in `train/`, and asks about `test/`."""
    data, network = tfzsl.load_dataset(folder, text_tower=True), build_backbone(backbone, "pretrained", 224)
    features, names = np.array(Extractor(network).features(data.images or ())), np.array(data.classes.names)
    train, tested, random = data.split.train, data.split.tested, np.random.default_rng(0)

    def lost(trained: int, added: int) -> np.ndarray:
        classes = random.permutation(len(names))[: trained + added]
        own, fresh = (
            train[np.isin(data.labels[train], classes[:trained])],
            tested[np.isin(data.labels[tested], classes)],
        )
        table = replace(data.classes.without_text(), descriptions=None).take(np.sort(classes[:trained]))
        labels, split = (
            np.unique(data.labels[own], return_inverse=True)[1],
            Split(np.arange(len(own)), own[:0], own[:0]),
        )
        classifier = tfzsl.train(
            "prototypes", tfzsl.Dataset("photos", table, labels, split, features[own], backbone=dict(network.record))
        )
        if added:
            examples = {names[at]: features[train[data.labels[train] == at][:3]] for at in classes[trained:]}
            classifier = classifier.with_examples(examples)
        return _lost(classifier, features[fresh], data.labels[fresh])

    for title, sizes in (
        ("11 classes of photos", (11, 0)),
        ("30 classes, and 10 added from three photos each", (30, 10)),
    ):
        yield [title, *(f"{each:.1f}" for each in np.mean([lost(*sizes) for _ in range(draws)], axis=0))]


def _on_table(title: str, rows: np.ndarray, labels: np.ndarray, vectors: np.ndarray, count: int) -> list[str]:
    classifier = tfzsl.train("prototypes", tfzsl.from_arrays(rows[:count], labels[:count], vectors))
    return [title, *(f"{each:.1f}" for each in _lost(classifier, rows[count:], labels[count:]))]


def _lost(classifier: tfzsl.Classifier, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    unknown = np.array(classifier.predict(features, 1, reject=0.05).unknown)
    return 100 * np.array([unknown.mean(), max(unknown[labels == label].mean() for label in set(labels))])
