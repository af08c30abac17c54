"""What labelled photos add, beside names alone and a tuned logistic regression on the same features."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import tfzsl
from tfzsl.data.dataset import Split

HEADINGS = ("labelled photos", "names alone", "logistic regression", "tfzsl, as examples", "tfzsl, by train")
_STRENGTHS = (1, 10, 100, 1000)


def curve(folder: Path, backbone: str, draws: int) -> Iterator[list[str]]:
    """Draws from `train/`, and gives the mean accuracy on `test/`."""
    data = tfzsl.load_dataset(folder, text_tower=True)
    names = np.array(data.classes.names)
    by_name = tfzsl.train("names", classes=names.tolist(), backbone=backbone)
    features, tested = by_name.features(data.images), data.split.tested
    bare = tfzsl.from_arrays(features, data.labels, np.eye(len(names)), names.tolist())
    no_attributes = replace(by_name.classes.without_text(), awaits_tower=True)

    def accuracy(classifier: tfzsl.Classifier) -> float:
        return float(np.mean(np.ravel(classifier.predict(features[tested], 1).classes) == names[data.labels[tested]]))

    def figures(chosen: np.ndarray) -> list[float]:
        labels, split = data.labels[chosen], Split(chosen, tested[:0], tested[:0])
        examples = {names[label]: features[chosen[labels == label]] for label in np.unique(labels)}
        own = replace(bare, classes=no_attributes, split=split, backbone=by_name.input_format.extractor.record)  # type: ignore[union-attr]
        answers = regression_answers(features[chosen], labels, features[tested])
        ours = accuracy(by_name.with_examples(examples)), accuracy(tfzsl.train("prototypes", own))
        return [accuracy(by_name), float(np.mean(answers == data.labels[tested])), *ours]

    for title, selections in _selections(data, draws).items():
        yield [title, *(f"{100 * mean:.1f}" for mean in np.mean([figures(each) for each in selections], axis=0))]


def _selections(data: tfzsl.Dataset, draws: int) -> dict[str, list[np.ndarray]]:
    train, random = data.split.train, np.random.default_rng(0)
    by_class = [train[data.labels[train] == label] for label in np.unique(data.labels[train])]

    def each_class(count: int) -> np.ndarray:
        return np.concatenate([random.permutation(own)[:count] for own in by_class])

    def a_fifth() -> np.ndarray:
        return np.concatenate([by_class[label] for label in random.permutation(len(by_class))[: len(by_class) // 5]])

    return {
        **{f"{count} a class": [each_class(count) for _ in range(draws)] for count in (1, 2, 4)},
        f"all {len(train):,}": [train],
        f"{2 * len(by_class)} at random": [random.permutation(train)[: 2 * len(by_class)] for _ in range(draws)],
        "all, of a fifth of the classes": [a_fifth() for _ in range(draws)],
    }


def regression_answers(features: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Its strength is cross-validated, unless some class has a single photo."""
    model, fewest = LogisticRegression(C=100, max_iter=300), np.unique_counts(labels).counts.min()
    warnings.filterwarnings("ignore", "The number of unique classes")
    chosen = model if fewest < 2 else GridSearchCV(model, {"C": _STRENGTHS}, cv=2)
    return chosen.fit(_unit(features), labels).predict(_unit(tested))


def _unit(features: np.ndarray) -> np.ndarray:
    return features / np.linalg.norm(features, axis=1, keepdims=True)
