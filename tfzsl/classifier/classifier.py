"""The trained thing that is saved, loaded and asked for predictions."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from tfzsl import devices, format_versions, run_layout
from tfzsl.classifier import asking, blocks, class_changes, explanation, storage, testing, unlabelled
from tfzsl.classifier import examples as labelled
from tfzsl.classifier.inputs import digests_of
from tfzsl.classifier.keras_model import plain_model
from tfzsl.classifier.new_classes import new_classes
from tfzsl.classifier.packing import packed
from tfzsl.classifier.ranking import Ranker
from tfzsl.classifier.state import ClassifierState
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.datasets.loading import load_labelled
from tfzsl.errors import InputError
from tfzsl.files import locked, read_versioned_json, remove_partials
from tfzsl.progress import log

PathLike = str | os.PathLike[str]
Classes = PathLike | Mapping[str, Any] | Sequence[str]
Inputs = Any


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each input's top classes, best first.

    Attributes:
        classes: `[inputs][k]` class names.
        scores: `[inputs, k]`, with the seen-class penalty applied. They order classes and are not probabilities.
        probabilities: `[inputs, k]`, which sum to 1 over all classes. None if the classifier was not validated.
        unknown: bool `[inputs]`, whether no class fits. None without `reject`.
    """

    classes: list[list[str]]
    scores: np.ndarray
    probabilities: np.ndarray | None = None
    unknown: np.ndarray | None = None


@dataclass(eq=False, repr=False)
class Classifier(ClassifierState):
    """A sum of terms, with the backbone, the named classes and the calibration. It never changes.

    Attributes:
        metrics: The run's `metrics.json`, or None if there is none for this classifier.
    """

    metrics: dict[str, Any] | None = field(default=None, init=False)
    _rankers: dict[bool, Ranker] = field(default_factory=dict, init=False)

    @classmethod
    def load(cls, run: PathLike) -> Self:
        """Opens the classifier of a run folder, or one written by `save`."""
        classifier, metrics = cls(**vars(storage.load(Path(run)))), Path(run) / run_layout.METRICS
        classifier.metrics = read_versioned_json(metrics, format_versions.RUN) if metrics.exists() else None
        return classifier

    @property
    def penalty(self) -> float:
        """What is subtracted from the seen classes' scores."""
        return self.calibration.penalty

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.input_format.names

    @property
    def feature_width(self) -> int:
        return self.input_format.width

    @property
    def has_probabilities(self) -> bool:
        return self.calibration.temperature is not None

    @property
    def takes_images(self) -> bool:
        return self.input_format.backbone is not None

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
        ranker = self.ranker(top_k, unseen_only)
        thresholds = None if reject is None else self.thresholds(reject, unseen_only)
        ranked = self._ranked(ranker, self.input_format.features(self.input_format.read(inputs)), top_k)
        names = [[self.classes.names[index] for index in row] for row in ranked["indices"].tolist()]
        unknown = None if thresholds is None else ranked["scores"][:, 0] < thresholds[ranked["indices"][:, 0]]
        return Prediction(names, ranked["scores"], ranked.get("probabilities"), unknown)

    def explain(self, inputs: Inputs, count: int = 3, *, unseen_only: bool = False) -> list[explanation.Explanation]:
        """Names, for each input, up to `count` attributes that most favour the top class over the runner-up."""
        rows = self.input_format.features(self.input_format.read(inputs))
        pairs = self._ranked(self.ranker(2, unseen_only), rows, 2)["indices"]
        samples = (sample for block in rows.blocks() for sample in block)
        return [
            explanation.explain(self.scorer, self.classes, *each, count) for each in zip(samples, pairs, strict=True)
        ]

    def with_classes(
        self,
        classes: Classes,
        *,
        word_vectors: PathLike | None = None,
        text_encoder: PathLike | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Self:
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
        extended = class_changes.extended(self, added)
        # A class that had only examples weighs them otherwise once it has a description.
        is_newly_described = extended.classes.is_described[: len(self.classes)] & ~self.classes.is_described
        return labelled.relearnt(extended) if is_newly_described.any() else extended

    def class_vectors(self, classes: Classes, **reading: Any) -> dict[str, list[Any]]:
        """Returns `class_names` and `class_vectors` for an export's `_with_classes` signatures, as JSON values.

        The arguments are those of `with_classes`.
        """
        places = dict.fromkeys(("word_vectors", "text_encoder", "encoding", "sheet")) | reading
        table = new_classes(classes, self.classes, **places)
        return {"class_names": list(table.names), "class_vectors": packed(table).tolist()}

    def with_examples(self, examples: PathLike | Mapping[str, Inputs], *, encoding: str | None = None) -> Self:
        """Returns a classifier that has also learnt from these labelled samples, of known classes or new ones.

        Args:
            examples: A folder of class folders, a table with the columns `path` and `label`, or a mapping from each
                class's name to what `predict` takes.
            encoding: That of tables of feature rows which are not Unicode.
        """
        return labelled.with_examples(self, examples, encoding)

    def with_unlabelled(self, inputs: Inputs, *, encoding: str | None = None) -> Self:
        """Returns a classifier that has also learnt from unlabelled samples, in place of any given earlier.

        Args:
            inputs: What `predict` takes, or the paths of files of feature rows.
            encoding: That of tables of feature rows which are not Unicode.
        """
        return unlabelled.with_unlabelled(self, inputs, encoding)

    def to_label(self, inputs: Inputs, count: int) -> list[int]:
        """Returns the indices of up to `count` inputs whose labels would teach most, best first.

        Its own examples and training samples are left out. A folder counts as its images, in the order of their paths.
        """
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 0:
            raise InputError(f"count must be a whole number, at least 0. Received: {count!r}")
        given = self.input_format.read(inputs)
        return asking.to_label(self, self.input_format.features(given), digests_of(given), count)

    def with_int8(self) -> Self:
        """Returns a classifier whose backbone runs in 8 bits, which is faster on a CPU. This is not saved."""
        if not self.takes_images:
            raise InputError("--int8: applies to the backbone, and this classifier has none. Leave it out.")
        return replace(self, input_format=replace(self.input_format, int8=True))

    def with_penalty(self, penalty: float) -> Self:
        """Returns a classifier with another seen-class penalty. A lower one favours the seen classes."""
        if not isinstance(penalty, float | int | np.number) or not math.isfinite(penalty) or abs(penalty) > 1e15:
            raise InputError(f"--penalty: {penalty!r} cannot be used. Give a number; it is now {self.penalty:.3g}.")
        return replace(self, calibration=replace(self.calibration, penalty=float(penalty)))

    def only(self, names: Sequence[str]) -> Self:
        """Returns a classifier of these classes alone."""
        return class_changes.limited(self, names, keep=True)

    def without(self, names: Sequence[str]) -> Self:
        """Returns a classifier that lacks these classes."""
        return class_changes.limited(self, names, keep=False)

    def evaluate(self, dataset: Dataset | PathLike) -> dict[str, float | None]:
        """Returns `t1`, `u`, `s`, `h`, `ausuc` and `accuracy` on a dataset's test samples, or on class folders.

        Samples that the classifier learnt from, and those of classes that it lacks, are left out. A figure is None
        if there are no samples for it.
        """
        if isinstance(dataset, str | os.PathLike):
            dataset = load_labelled(dataset, self.classes)
        if not isinstance(dataset, Dataset):
            raise InputError(f"dataset: a {type(dataset).__name__} cannot be used. Read it with tfzsl.load_dataset.")
        tested = testing.on_new_samples(self, dataset)
        for remark in tested.remarks:
            log.warning("%s", remark)
        return testing.figures(self, tested.scored)

    def as_keras(self) -> keras.Model:
        """Returns a plain Keras model that gives `[batch, classes]` probabilities, or scores if there are none.

        It takes RGB pixels from 0 to 255 at the backbone's size if there is a backbone, and otherwise features.
        """
        return plain_model(self.scorer, self.input_format, self.penalty * self.seen, self.calibration.temperature)

    def save(self, folder: PathLike) -> None:
        """Saves to a new folder that `tfzsl.load` and the commands take in place of a run."""
        if (Path(folder) / run_layout.SETTINGS).exists() and not (Path(folder) / run_layout.CLASSIFIER).exists():
            raise InputError(f"{folder}: has a {run_layout.SETTINGS}, and may be a run. Choose another folder.")
        with locked(Path(folder)):
            remove_partials(Path(folder))
            storage.save(self, Path(folder))

    def ranker(self, top_k: int, unseen_only: bool) -> Ranker:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top_k must be at least 1. Received: {top_k}")
        if unseen_only and self.seen.all():
            raise InputError("This classifier has no unseen classes. Add some with --classes, or rank all classes.")
        if unseen_only not in self._rankers:
            penalties = np.where(self.seen, np.inf if unseen_only else self.penalty, 0)
            self._rankers[unseen_only] = Ranker(
                self.scorer, penalties, self.calibration.temperature, self.feature_width
            )
        return self._rankers[unseen_only]

    def thresholds(self, rate: float, unseen_only: bool, with_added: bool = False) -> np.ndarray:
        is_listed = ~(self.seen & unseen_only)
        return self.calibration.thresholds(rate, self.classes.names, self.seen, is_listed, with_added)

    def _ranked(self, ranker: Ranker, rows: Rows, k: int) -> dict[str, np.ndarray]:
        parts = [ranker.rank(block, k) for block in rows.blocks(blocks.samples_in_block(len(self.classes)))]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
