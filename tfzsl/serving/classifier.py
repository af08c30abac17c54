"""The trained thing that is saved, loaded, asked for predictions and exported."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import devices, run_layout
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import summarise
from tfzsl.files import locked, remove_partials
from tfzsl.serving import explanation, storage
from tfzsl.serving.answers import Answerer
from tfzsl.serving.editing import examples as example_editing
from tfzsl.serving.editing import extension
from tfzsl.serving.editing.new_classes import new_classes
from tfzsl.serving.inputs import as_samples
from tfzsl.serving.testing import score_test_samples, untrained

Classes = str | os.PathLike[str] | Mapping[str, Any] | Sequence[str]
Inputs = Any
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each input's top classes, best first.

    Attributes:
        classes: `[inputs][k]` class names.
        scores: `[inputs, k]`, with the seen-class penalty applied. They order classes and are not probabilities.
        probabilities: `[inputs, k]`, which sum to 1 over all classes. None if the classifier was not calibrated.
        unknown: bool `[inputs]`, whether no class fits. None without `reject`.
    """

    classes: list[list[str]]
    scores: np.ndarray
    probabilities: np.ndarray | None = None
    unknown: np.ndarray | None = None


class Classifier:
    """A model with its preprocessing, named classes and calibration. `tfzsl.train` and `tfzsl.load` return one.

    Attributes:
        classes: The names and vectors of every class.
        seen: bool `[classes]`, the classes that had training samples.
        metrics: The run's `metrics.json`, or None if there is none for this classifier.
    """

    def __init__(self, parts: storage.Parts) -> None:
        self._parts = parts
        self._answerers: dict[bool, Answerer] = {}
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
    def has_probabilities(self) -> bool:
        return self._parts.calibration.temperature is not None

    @property
    def takes_images(self) -> bool:
        return self._parts.network.backbone is not None

    @devices.advising_on_memory()
    def predict(
        self, inputs: Inputs, top_k: int = 5, *, unseen_only: bool = False, reject: float | None = None
    ) -> Prediction:
        """Ranks the classes for each input.

        Args:
            inputs: Feature rows `[inputs, width]`, a DataFrame whose columns are matched by name, or images as paths,
                folders, encoded bytes, PIL images or uint8 arrays. One input needs no list around it.
            top_k: How many classes to return, at most.
            unseen_only: Whether to leave out the seen classes.
            reject: The share of inputs of listed classes that may be called unknown, such as 0.05.
        """
        answerer = self._answerer(top_k, unseen_only)
        thresholds = None if reject is None else answerer.thresholds(reject)
        blocks = defaultdict(list)
        for outputs in answerer.answers(as_samples(inputs, self._parts), top_k):
            for name, values in outputs.items():
                blocks[name].append(values)
        joined = {name: np.concatenate(values) for name, values in blocks.items()}
        names = [[self.classes.names[index] for index in row] for row in answerer.listed[joined["indices"]].tolist()]
        unknown = None if thresholds is None else joined["scores"][:, 0] < thresholds[joined["indices"][:, 0]]
        return Prediction(names, joined["scores"], joined.get("probabilities"), unknown)

    def explain(self, inputs: Inputs, count: int = 3, *, unseen_only: bool = False) -> list[explanation.Explanation]:
        """Names, for each input, up to `count` attributes that most favour the top class over the runner-up."""
        answerer = self._answerer(2, unseen_only)
        return [
            explanation.explain(answerer.scorer, self._parts, sample[None], pair, count)
            for features in answerer.scorer.features(as_samples(inputs, self._parts))
            for outputs in answerer.answers(Rows(features), 2)
            for sample, pair in zip(
                answerer.scorer.network.embed_features(features), answerer.listed[outputs["indices"]], strict=True
            )
        ]

    def with_classes(
        self,
        classes: Classes,
        *,
        word_vectors: PathLike | None = None,
        text_encoder: PathLike | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> "Classifier":
        """Returns a classifier that also knows the given classes, as unseen ones. Nothing is retrained.

        Args:
            classes: A class table's path, or a mapping from each name to its vector or, for a classifier trained
                on text, its description. With a text tower, a list of names will do.
            word_vectors: Where the word vectors used in training are now, if they moved.
            text_encoder: Where the sentence encoder or text tower used in training is now, if it moved.
            encoding: That of a table which is not Unicode.
            sheet: The sheet to read, of a workbook.
        """
        added = new_classes(classes, self.classes, word_vectors, text_encoder, encoding, sheet)
        return Classifier(extension.extended(self._parts, added))

    def class_vectors(self, classes: Classes, **reading: Any) -> dict[str, list[Any]]:
        """Returns `class_names` and `class_vectors` for an export's `_with_classes` signatures, as JSON values.

        The arguments are those of `with_classes`.
        """
        places = dict.fromkeys(("word_vectors", "text_encoder", "encoding", "sheet")) | reading
        table = new_classes(classes, self.classes, **places)
        return {"class_names": list(table.names), "class_vectors": table.vectors.tolist()}

    def with_examples(self, examples: PathLike | Mapping[str, Inputs], *, encoding: str | None = None) -> "Classifier":
        """Returns a classifier in which examples add or sharpen classes. Nothing is retrained.

        Args:
            examples: A folder of class folders, or a mapping from each class's name to what `predict` takes.
            encoding: That of tables of feature rows which are not Unicode.
        """
        return Classifier(example_editing.with_examples(self._parts, examples, encoding))

    def with_penalty(self, penalty: float) -> "Classifier":
        """Returns a classifier with another seen-class penalty. A lower one favours the seen classes."""
        if not isinstance(penalty, float | int | np.number) or not math.isfinite(penalty) or abs(penalty) > 1e15:
            raise InputError(f"--penalty: {penalty!r} cannot be used. Give a number; it is now {self.penalty:.3g}.")
        return Classifier(replace(self._parts, calibration=replace(self._parts.calibration, penalty=float(penalty))))

    def only(self, names: Sequence[str]) -> "Classifier":
        """Returns a classifier of these classes alone."""
        return Classifier(extension.limited(self._parts, names, keep=True))

    def without(self, names: Sequence[str]) -> "Classifier":
        """Returns a classifier that lacks these classes."""
        return Classifier(extension.limited(self._parts, names, keep=False))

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

    def export(
        self, folder: PathLike, top_k: int = 5, *, unseen_only: bool = False, reject: float | None = None
    ) -> Path:
        """Writes a checked SavedModel to `folder/<next integer>` for TF Serving, and returns that path."""
        from tfzsl.serving.export.saved_model import export

        answerer = self._answerer(top_k, unseen_only)

        def predictor(added: dict[str, np.ndarray]) -> Callable[[Inputs], Prediction]:
            classifier = self.with_classes(added) if added else self
            return lambda inputs: classifier.predict(inputs, top_k, unseen_only=unseen_only, reject=reject)

        return export(self._parts, Path(folder), answerer, top_k, reject, predictor)

    def _answerer(self, top_k: int, unseen_only: bool) -> Answerer:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top_k must be at least 1. Received: {top_k}")
        if unseen_only not in self._answerers:
            self._answerers[unseen_only] = Answerer(self._parts, unseen_only)
        return self._answerers[unseen_only]


def load(run: PathLike) -> Classifier:
    """Opens the classifier of a run folder, or one written by `Classifier.save`."""
    classifier = Classifier(storage.load(Path(run)))
    classifier.metrics = storage.read_metrics(Path(run))
    return classifier
