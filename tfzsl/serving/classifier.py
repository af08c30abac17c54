"""The trained thing that is saved, loaded, asked for predictions and exported."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfzsl import run_layout
from tfzsl.class_vectors.class_tables import classes_from_texts
from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import summarise
from tfzsl.files import locked, remove_partials
from tfzsl.serving import explanation, extension, storage
from tfzsl.serving.inputs import as_samples
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.testing import score_test_samples, untrained

Inputs = Any
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each input's top classes, best first.

    Attributes:
        classes: `[inputs][k]` class names.
        scores: `[inputs, k]`, with the seen-class penalty applied. They order classes and are not probabilities.
    """

    classes: list[list[str]]
    scores: np.ndarray


class Classifier:
    """A model with its preprocessing, named classes and calibration. `tfzsl.train` and `tfzsl.load` return one.

    Attributes:
        classes: The names and vectors of every class.
        seen: bool `[classes]`, the classes that had training samples.
        metrics: The run's `metrics.json`, or None if there is none for this classifier.
    """

    def __init__(self, parts: storage.Parts) -> None:
        self._parts = parts
        self._scorer = Scorer(parts.network, parts.calibration)
        self._embedded_classes: tf.Tensor | None = None
        self.classes = parts.classes
        self.seen = parts.seen
        self.metrics: dict[str, Any] | None = None

    @property
    def penalty(self) -> float:
        """What is subtracted from the seen classes' scores."""
        return self._parts.calibration.penalty

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the feature columns, if they had any."""
        return self._parts.feature_names

    @property
    def feature_width(self) -> int:
        return self._parts.network.sample_preparation.width

    @property
    def is_demo(self) -> bool:
        return self._parts.is_demo

    @property
    def takes_images(self) -> bool:
        return self._parts.network.backbone is not None

    def predict(self, inputs: Inputs, top_k: int = 5, *, unseen_only: bool = False) -> Prediction:
        """Ranks the classes for each input.

        Args:
            inputs: Feature rows `[inputs, width]`, a DataFrame whose columns are matched by name, or images as paths,
                folders, encoded bytes, PIL images or uint8 arrays. One input needs no list around it.
            top_k: How many classes to return, at most.
            unseen_only: Whether to leave out the seen classes.
        """
        blocks = list(self._ranked(inputs, top_k, unseen_only))
        names = [[self.classes.names[index] for index in row] for _, _, indices in blocks for row in indices]
        return Prediction(names, np.concatenate([scores for _, scores, _ in blocks]))

    def explain(self, inputs: Inputs, count: int = 3, *, unseen_only: bool = False) -> list[explanation.Explanation]:
        """Names, for each input, up to `count` attributes that most favour the top class over the runner-up."""
        return [
            explanation.explain(self._scorer, self.classes, sample[None], pair, count)
            for embedded, _, indices in self._ranked(inputs, 2, unseen_only)
            for sample, pair in zip(embedded, indices, strict=True)
        ]

    def with_classes(
        self,
        classes: PathLike | Mapping[str, Any],
        *,
        word_vectors: PathLike | None = None,
        text_encoder: PathLike | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> "Classifier":
        """Returns a classifier that also knows the given classes, as unseen ones. Nothing is retrained.

        Args:
            classes: A class table's path, or a mapping from each name to its vector or, for a classifier trained
                on text, its description.
            word_vectors: Where the word vectors used in training are now, if they moved.
            text_encoder: Where the sentence encoder used in training is now, if it moved.
            encoding: That of a table which is not Unicode.
            sheet: The sheet to read, of a workbook.
        """
        if not isinstance(classes, str | os.PathLike | Mapping):
            raise InputError(f"classes: a {type(classes).__name__} cannot be used. Give a table's path, or a dict.")
        if isinstance(classes, Mapping) and any(_is_text(value) for value in classes.values()):
            added = classes_from_texts(classes, self.classes, word_vectors=word_vectors, text_encoder=text_encoder)
        else:
            added = extension.new_classes(
                classes, self.classes, word_vectors, text_encoder, encoding=encoding, sheet=sheet
            )
        return Classifier(extension.extended(self._parts, added))

    def evaluate(self, dataset: Dataset) -> dict[str, float | None]:
        """Returns `t1`, `u`, `s`, `h` and `ausuc` on a dataset's test samples, matching classes by name.

        Samples that it was trained on are left out. After `train_on_seen_test`, all but `t1` are None.
        """
        if not isinstance(dataset, Dataset):
            raise InputError(f"dataset: a {type(dataset).__name__} cannot be used. Read it with tfzsl.load_dataset.")
        scored = score_test_samples(self._parts, untrained(self._parts, dataset)[0])
        if scored.is_seen.all():
            raise InputError(
                f"{dataset.name}: has no test samples of a class that the classifier has not seen. "
                "Give data with such samples, and name their classes with `unseen`."
            )
        return summarise(scored, self.penalty)

    def save(self, folder: PathLike) -> None:
        """Saves to a new folder that `tfzsl.load` and the commands take in place of a run."""
        if (Path(folder) / run_layout.SETTINGS).exists() and not (Path(folder) / run_layout.CLASSIFIER).exists():
            raise InputError(f"{folder}: has a {run_layout.SETTINGS}, and may be a run. Choose another folder.")
        with locked(Path(folder)):
            remove_partials(Path(folder))
            storage.save(self._parts, Path(folder))

    def export(self, folder: PathLike, top_k: int = 5, *, unseen_only: bool = False) -> Path:
        """Writes a checked SavedModel to `folder/<next integer>` for TF Serving, and returns that path."""
        from tfzsl.serving.export.saved_model import export

        def expected(inputs: Inputs, added: dict[str, np.ndarray]) -> tuple[list[list[str]], np.ndarray]:
            prediction = (self.with_classes(added) if added else self).predict(inputs, top_k, unseen_only=unseen_only)
            return prediction.classes, prediction.scores

        return export(self._parts, Path(folder), self._groups(top_k, unseen_only), top_k, expected)

    def _groups(self, top_k: int, unseen_only: bool) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top_k must be at least 1. Received: {top_k}")
        if unseen_only and self.seen.all():
            raise InputError("This classifier has no unseen classes. Add some with --classes, or rank all classes.")
        return np.flatnonzero(self.seen & (not unseen_only)), np.flatnonzero(~self.seen)

    def _ranked(self, inputs: Inputs, k: int, unseen_only: bool) -> Iterator[tuple[tf.Tensor, np.ndarray, np.ndarray]]:
        groups = self._groups(k, unseen_only)
        if self._embedded_classes is None:
            self._embedded_classes = self._scorer.embed_classes(self.classes.vectors)
        seen, unseen = (tf.gather(self._embedded_classes, group) for group in groups)
        for embedded in self._scorer.embedded(as_samples(inputs, self._parts)):
            scores, indices = self._scorer.rank(embedded, seen, unseen, min(k, len(self.classes)))
            yield embedded, scores, np.concatenate(groups)[indices]


def load(run: PathLike) -> Classifier:
    """Opens the classifier of a run folder, or one written by `Classifier.save`."""
    classifier = Classifier(storage.load(Path(run)))
    classifier.metrics = storage.read_metrics(Path(run))
    return classifier


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list | tuple) and any(isinstance(item, str) for item in value))
