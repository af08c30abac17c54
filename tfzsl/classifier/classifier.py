"""The trained thing that is saved, loaded and asked for predictions."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfzsl import devices, format_versions, run_layout
from tfzsl.backbones import text_tower
from tfzsl.classifier import assessment, class_changes, explanation, storage, teaching
from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.examples import Examples, TrainingDigests, read_examples, read_unlabelled
from tfzsl.classifier.inputs import InputFormat, digests_of
from tfzsl.classifier.keras_model import plain_model
from tfzsl.classifier.new_classes import new_classes, packed
from tfzsl.classifier.ranking import Ranker
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.term import Subtotal
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError
from tfzsl.files import locked, read_versioned_json, remove_partials
from tfzsl.learning.constants import STRANGER_RATE
from tfzsl.learning.heap import HeapSums
from tfzsl.learning.held_out import KEPT_CLASSES, HeldOut
from tfzsl.learning.learner import Start
from tfzsl.models.preparation.layer import Preparation
from tfzsl.progress import log

PathLike = str | os.PathLike[str]
Classes = PathLike | Mapping[str, Any] | Sequence[str]
Inputs = Any
NEEDS_VALIDATION = "this classifier was trained without validation. Train it again, and leave out --no-validate."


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
class Classifier:
    """What descriptions say, corrected by photos. A change gives a new one, which learns when it is first asked.

    Attributes:
        description: The terms that score a class by its vector and its text.
        seen: bool `[classes]`, the classes that had training samples.
        penalty: What is subtracted from the seen classes' scores.
        start, scaling: What the learner starts from, and the features' steps before it. None without validation.
        heap: Unlabelled samples, or once it has been saved, their sums.
        of_no_class: By digest, the classes that a person said a photo is none of.
        photo_paths: By digest, where labelled photos were last seen.
        backbone_file: The file that the backbone came from and its digest, so that saving can link to it.
        metrics: The run's `metrics.json`, or None if there is none for this classifier.
    """

    description: Scorer
    classes: ClassTable
    seen: np.ndarray
    input_format: InputFormat
    examples: Examples
    penalty: float = 0.0
    start: Start | None = None
    scaling: Preparation | None = None
    heap: teaching.Unlabelled | HeapSums | None = None
    of_no_class: dict[int, tuple[str, ...]] = field(default_factory=dict)
    photo_paths: dict[int, str] = field(default_factory=dict)
    trained_on: TrainingDigests | None = None
    trained_on_seen_test: bool = False
    is_demo: bool = False
    backbone_file: tuple[Path, str] | None = None
    _taught: tuple[tuple, teaching.Taught] | None = None
    metrics: dict[str, Any] | None = field(default=None, init=False)

    @classmethod
    def load(cls, run: PathLike) -> "Classifier":
        """Opens the classifier of a run folder, or one written by `save`."""
        (parts, learnt), metrics = storage.load(Path(run)), Path(run) / run_layout.METRICS
        classifier = cls(**parts)
        classifier._taught = (classifier._lesson, teaching.taught(classifier, learnt)) if learnt else None
        classifier.metrics = read_versioned_json(metrics, format_versions.RUN) if metrics.exists() else None
        return classifier

    @property
    def taught(self) -> teaching.Taught | None:
        """What the learner made of the classes and photos. A change that leaves those alone keeps it."""
        if self.start and not (
            self._taught and all(a is b for a, b in zip(self._taught[0], self._lesson, strict=True))
        ):
            self._taught = self._lesson, teaching.taught(self)
        return self._taught[1] if self._taught else None

    @property
    def _lesson(self) -> tuple:
        return self.description, self.classes, self.start, self.examples, self.heap, self.of_no_class

    @property
    def scorer(self) -> Scorer:
        return self.taught.scorer if self.taught else self.description

    @property
    def temperature(self) -> float | None:
        return self.taught.learnt.temperature if self.taught else None

    @property
    def held_out(self) -> HeldOut | None:
        return self.taught.learnt.held_out if self.taught else None

    @property
    def sure_above(self) -> float | None:
        """The probability from which held-out photos were right often enough, or None if they have shown none."""
        return self.taught.learnt.sure_above if self.taught else None

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.input_format.names

    @property
    def feature_width(self) -> int:
        return self.input_format.width

    @property
    def has_probabilities(self) -> bool:
        """Such a classifier also takes examples and a heap."""
        return self.start is not None

    @property
    def can_reject(self) -> bool:
        return self.taught is not None and self.taught.learnt.wins.suffice

    @property
    def takes_images(self) -> bool:
        return self.input_format.extractor is not None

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
        ranked = self.ranked(self.ranker(top_k, unseen_only, reject), self._rows(inputs), top_k)
        names = [[self.classes.names[index] for index in row] for row in ranked["indices"].tolist()]
        return Prediction(names, ranked["scores"], ranked.get("probabilities"), ranked.get("unknown"))

    def features(self, inputs: Inputs) -> np.ndarray:
        """Returns the backbone's features `[inputs, width]` of what `predict` takes."""
        return self._rows(inputs).read(slice(None))

    def text_features(self, phrases: Sequence[str]) -> np.ndarray:
        """Returns the text tower's unit vector of each phrase."""
        return text_tower.phrase_vectors(phrases, self.classes.tower)

    def explain(self, inputs: Inputs, count: int = 3, *, unseen_only: bool = False) -> list[explanation.Explanation]:
        """Says what favours each input's top class over the runner-up, with up to `count` attributes and photos."""
        return explanation.explain(self, self._rows(inputs), count, unseen_only)

    def heat_maps(self, photos: Inputs, classes: str | Sequence[str] | None = None) -> list[np.ndarray]:
        """Returns for each photo a 2-D array from 0 to 1, which spans it and shows where a class's score comes from.

        Args:
            classes: A class's name, or one for each photo. The default is each photo's top class.
        """
        return explanation.heat_maps(self, photos, classes)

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
        return class_changes.extended(self, added)

    def class_vectors(self, classes: Classes, **reading: Any) -> dict[str, list[Any]]:
        """Returns `class_names` and `class_vectors` for an export's `_with_classes` signatures, as JSON values.

        The arguments are those of `with_classes`.
        """
        places = dict.fromkeys(("word_vectors", "text_encoder", "encoding", "sheet")) | reading
        table = new_classes(classes, self.classes, **places)
        return {"class_names": list(table.names), "class_vectors": packed(table).tolist()}

    def with_examples(self, examples: PathLike | Mapping[str, Inputs], *, encoding: str | None = None) -> "Classifier":
        """Returns a classifier that has also learnt from these labelled samples, of known classes or new ones.

        Args:
            examples: A folder of class folders, a table with the columns `path` and `label`, or a mapping from each
                class's name to what `predict` takes.
            encoding: That of tables of feature rows which are not Unicode.
        """
        self._require_validation("--examples")
        names, given, paths = read_examples(examples, self.input_format, encoding)
        return replace(self.with_labelled(names, given), photo_paths=self.photo_paths | paths)

    def with_labelled(self, names: list[str], examples: Examples) -> "Classifier":
        """The examples' labels are places in `names`. A name that the classifier lacks becomes a class."""
        return class_changes.with_labelled(self, names, examples)

    def without_examples(self, digests: np.ndarray) -> "Classifier":
        kept = self.examples.take(~np.isin(self.examples.digests, np.asarray(digests, np.uint64)))
        return class_changes.without_empty_classes(replace(self, examples=kept))

    def with_no_class(self, of_no_class: Mapping[int, tuple[str, ...]]) -> "Classifier":
        return replace(self, of_no_class=dict(of_no_class))

    def with_unlabelled(self, inputs: Inputs, *, encoding: str | None = None) -> "Classifier":
        """Returns a classifier that has also learnt from unlabelled samples, in place of any given earlier.

        Args:
            inputs: What `predict` takes, or the paths of files of feature rows.
            encoding: That of tables of feature rows which are not Unicode.
        """
        self._require_validation("--unlabelled")
        if self.heap is not None:
            log.warning("This heap takes the place of the earlier one. To learn from both, give them together.")
        return self.with_heap(*read_unlabelled(inputs, self.input_format, encoding), says=True)

    def with_heap(self, rows: Rows, digests: np.ndarray, says: bool = False) -> "Classifier":
        """Until it is saved, the result scores each member of the heap against means that leave it out."""
        adapted = replace(self, heap=teaching.Unlabelled(rows, digests))
        if says and adapted.taught:
            log.warning("%s", adapted.taught.heap_in_words(self.classes.names))
        return adapted

    def to_label(self, inputs: Inputs, count: int) -> list[int]:
        """Returns the indices of up to `count` inputs whose labels would teach most, best first.

        Its own examples and training samples are left out. A folder counts as its images, in the order of their paths.
        """
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 0:
            raise InputError(f"count must be a whole number, at least 0. Received: {count!r}")
        given = self.input_format.read(inputs)
        return self.guesses(self.input_format.features(given)).most_telling(
            self.without_label(digests_of(given)), count
        )

    def guesses(self, rows: Rows) -> Guesses:
        ranker = self.ranker(reject=STRANGER_RATE if self.can_reject else None)
        ranked = self.ranked(replace(ranker, temperature=ranker.temperature or 1.0), rows, KEPT_CLASSES)
        return Guesses(ranked["indices"], ranked["probabilities"], ranked.get("unknown", np.zeros(len(rows), bool)))

    def strangeness(self, rows: Rows) -> str | None:
        """Returns a notice if these samples, as a whole, are unlike those that the classifier was measured on."""
        return assessment.strangeness(self, rows)

    def with_int8(self) -> "Classifier":
        """Returns a classifier whose backbone runs in 8 bits, which is faster on a CPU. This is not saved."""
        if (extractor := self.input_format.extractor) is None:
            raise InputError("--int8: applies to the backbone, and this classifier has none. Leave it out.")
        return replace(self, input_format=replace(self.input_format, extractor=extractor.with_int8()))

    def with_penalty(self, penalty: float) -> "Classifier":
        """Returns a classifier with another seen-class penalty. A lower one favours the seen classes."""
        if not isinstance(penalty, float | int | np.number) or not math.isfinite(penalty) or abs(penalty) > 1e15:
            raise InputError(f"--penalty: {penalty!r} cannot be used. Give a number; it is now {self.penalty:.3g}.")
        return replace(self, penalty=float(penalty))

    def only(self, names: Sequence[str]) -> "Classifier":
        """Returns a classifier of these classes alone."""
        return class_changes.limited(self, names, keep=True)

    def without(self, names: Sequence[str]) -> "Classifier":
        """Returns a classifier that lacks these classes."""
        return class_changes.limited(self, names, keep=False)

    def renamed(self, new_names: Mapping[str, str]) -> "Classifier":
        return class_changes.renamed(self, new_names)

    def evaluate(self, dataset: Dataset | PathLike) -> dict[str, float | None]:
        """Returns `t1`, `u`, `s`, `h`, `ausuc` and `accuracy` on a dataset's test samples, or on class folders.

        Samples that the classifier learnt from, and those of classes that it lacks, are left out. A figure is None
        if there are no samples for it.
        """
        if isinstance(dataset, str | os.PathLike):
            has_tower, schema = self.classes.tower is not None, self.input_format.schema
            dataset = load_dataset(dataset, known=self.classes, schema=schema, text_tower=has_tower)
        if not isinstance(dataset, Dataset):
            raise InputError(f"dataset: a {type(dataset).__name__} cannot be used. Read it with tfzsl.load_dataset.")
        tested = assessment.on_new_samples(self, dataset)
        for remark in tested.remarks:
            log.warning("%s", remark)
        return assessment.figures(self, tested.scored)

    def as_keras(self) -> keras.Model:
        """Returns a plain Keras model that gives `[batch, classes]` probabilities, or scores if there are none.

        It takes RGB pixels from 0 to 255 at the backbone's size if there is a backbone, and otherwise features.
        """
        return plain_model(self.ranker(), self.input_format)

    def save(self, folder: PathLike) -> None:
        """Saves to a new folder that `tfzsl.load` and the commands take in place of a run."""
        if (Path(folder) / run_layout.SETTINGS).exists() and not (Path(folder) / run_layout.CLASSIFIER).exists():
            raise InputError(f"{folder}: has a {run_layout.SETTINGS}, and may be a run. Choose another folder.")
        with locked(Path(folder)):
            remove_partials(Path(folder))
            storage.save(self, Path(folder))

    def export(
        self,
        folder: PathLike,
        top_k: int = 5,
        *,
        unseen_only: bool = False,
        reject: float | None = None,
        format: str = "savedmodel",
        int8: bool = False,
        photos: Inputs = None,
        overwrite: bool = False,
    ) -> Path:
        """Writes a checked export, and returns its path.

        Args:
            format: `savedmodel` writes `folder/<next integer>` for TF Serving. `onnx` and `litert` write one file,
                which scores every class and takes no `top_k`. The other arguments below are for those two.
            int8: Whether to quantise the backbone.
            photos: Images on which to count changed answers. An 8-bit file is judged by them, or else by the labelled.
            overwrite: Whether to replace an earlier file.
        """
        # The imports are late, since the converters and TF Serving's messages are slow to load.
        if format != "savedmodel":
            from tfzsl.serving.export import portable

            return portable.export(self, Path(folder), format, unseen_only, reject, int8, photos, overwrite)
        if int8 or photos is not None:
            raise InputError("--int8 and --photos: apply to ONNX and LiteRT. Add --format onnx or --format litert.")
        from tfzsl.serving.export.saved_model import export

        return export(self, Path(folder), top_k, unseen_only, reject)

    def ranker(self, top_k: int = 1, unseen_only: bool = False, reject: float | None = None) -> Ranker:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top_k must be at least 1. Received: {top_k}")
        if unseen_only and self.seen.all():
            raise InputError("This classifier has no unseen classes. Add some with --classes, or rank all classes.")
        penalties = np.where(self.seen, np.inf if unseen_only else self.penalty, 0).astype(np.float32)
        return Ranker(self.scorer, penalties, self.temperature, None if reject is None else self.thresholds(reject))

    def thresholds(self, rate: float) -> np.ndarray:
        """Returns the least score of each class as the top one, and last that of a described class that is added."""
        if isinstance(rate, bool) or not isinstance(rate, float | int | np.floating) or not 0 < rate < 1:
            raise InputError(f"--reject: {rate!r} cannot be used. Give a share between 0 and 1, such as 0.05.")
        self._require_validation("--reject")
        if not (self.can_reject and self.start and self.taught):
            raise InputError("--reject: no samples have shown what scores to expect. Add several of each class.")
        is_seen, is_described = np.append(self.seen, False), np.append(self.classes.is_described, True)
        found = self.taught.learnt.thresholds(rate, is_seen, is_described, self.takes_images)
        found += (self.start.penalty - self.penalty) * is_seen
        return found.clip(-1e30).astype(np.float32)

    def subtotals(self, rows: Rows) -> Iterator[Subtotal]:
        return self.scorer.subtotals(rows, self.taught.own_gains) if self.taught else self.scorer.subtotals(rows)

    def ranked(self, ranker: Ranker, rows: Rows, k: int) -> dict[str, np.ndarray]:
        parts = [ranker.best(total, min(k, len(ranker.listed))) for total in self.subtotals(rows)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def trained_as(self, digests: np.ndarray) -> np.ndarray:
        """Returns the class that each sample had in training, or -1."""
        label_of = (
            dict(zip(*map(np.ndarray.tolist, self.trained_on), strict=True)) if self.trained_on and len(digests) else {}
        )
        return np.array([label_of.get(digest, -1) for digest in digests.tolist()], int)

    def without_label(self, digests: np.ndarray) -> np.ndarray:
        """Returns the places of the samples that it has not learnt a label of. Repeats count once."""
        firsts = np.sort(np.unique(digests, return_index=True)[1])
        return firsts[~np.isin(digests[firsts], self.labelled_digests)]

    @property
    def labelled_digests(self) -> np.ndarray:
        return np.concatenate([self.examples.digests, *([self.trained_on.digests] if self.trained_on else [])])

    def _rows(self, inputs: Inputs) -> Rows:
        return self.input_format.features(self.input_format.read(inputs))

    def _require_validation(self, flag: str) -> None:
        if self.start is None:
            raise InputError(f"{flag}: {NEEDS_VALIDATION}")
