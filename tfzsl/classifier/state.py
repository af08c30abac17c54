"""What a classifier consists of. `Classifier` adds the methods."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.photos import Photos, renumbered
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.classes import ClassTable
from tfzsl.evaluation.calibration import Calibration


class TrainingDigests(NamedTuple):
    """The `sample_digests` of the training samples, by which `evaluate` leaves them out, and each one's class or -1."""

    digests: np.ndarray
    labels: np.ndarray


@dataclass(eq=False, repr=False)
class ClassifierState:
    """Changes make a new one, which shares whatever is unchanged.

    Attributes:
        scorer: The terms, with their weights for `classes`.
        classes: The names and descriptions of every class.
        seen: bool `[classes]`, the classes that had training samples.
        photos: What the photos term is learnt from. None without validation.
        backbone_file: The file that the backbone came from and its digest, so that saving can link to it.
    """

    scorer: Scorer
    classes: ClassTable
    seen: np.ndarray
    input_format: InputFormat
    calibration: Calibration = field(default_factory=Calibration)
    photos: Photos | None = None
    trained_on: TrainingDigests | None = None
    trained_on_seen_test: bool = False
    is_demo: bool = False
    backbone_file: tuple[Path, str] | None = None

    def without_label(self, digests: np.ndarray) -> np.ndarray:
        """Returns the places of the samples that it has not learnt a label of. Repeats count once."""
        firsts = np.sort(np.unique(digests, return_index=True)[1])
        known = [digests[:0], *([self.photos.examples.digests] if self.photos else [])]
        known += [self.trained_on.digests] if self.trained_on else []
        return firsts[~np.isin(digests[firsts], np.concatenate(known))]

    def with_table(self, classes: ClassTable, rows: np.ndarray) -> Self:
        """Returns the state for other classes. `rows` has each one's place in the present table, or -1 if it is new."""
        new, places = np.flatnonzero(rows < 0), rows.copy()
        places[new] = len(self.classes) + np.arange(len(new))
        scorer = self.scorer.appended(classes.take(new).sources) if len(new) else self.scorer
        names, trained_on = set(classes.names), self.trained_on
        quantiles = {name: each for name, each in self.calibration.class_quantiles.items() if name in names}
        if trained_on is not None:
            labels = renumbered(trained_on.labels, rows)
            is_kept = (labels >= 0) | (trained_on.labels < 0)
            trained_on = TrainingDigests(trained_on.digests[is_kept], labels[is_kept])
        return replace(
            self,
            scorer=scorer.take(places),
            classes=classes,
            seen=np.append(self.seen, False)[rows],
            calibration=replace(self.calibration, class_quantiles=quantiles),
            photos=self.photos and self.photos.for_classes(rows),
            trained_on=trained_on,
        )


State = TypeVar("State", bound=ClassifierState)
