"""What a finished run hands to the report and to TensorBoard."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.evaluation.reliability import Reliability

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Outcome:
    """The scored samples of a run.

    Attributes:
        title: Such as "iciness (tuned) on CUB".
        metrics: The contents of `metrics.json`.
        scored: The scored samples, with class indices into `classes`.
        classes: Every class of the classifier.
        seen: bool `[classes]`, the classes that the classifier was trained on.
        held_out: bool `[classes]`, seen classes that stood in for unseen ones among the scored samples.
        images: The image of each scored sample, or None.
        settings: The run's settings.
        reliability: Of the probabilities and of rejection, if the classifier has them.
        rows: The features of the scored samples, if they are test samples.
        suspects: Labels that are probably wrong, most doubtful first: the image, or a row's place in its table,
            or None; its label; and the likelier one.
        classifier: What explains the mistakes on test photos, or None.
    """

    title: str
    metrics: dict[str, Any]
    scored: ScoredSamples
    mistakes: Mistakes
    classes: ClassTable
    seen: np.ndarray
    held_out: np.ndarray
    images: tuple[str, ...] | None
    settings: dict[str, Any]
    reliability: Reliability | None = None
    rows: Rows | None = None
    suspects: list[tuple[str | None, str, str]] = field(default_factory=list)
    classifier: "Classifier | None" = None

    @property
    def has_curve(self) -> bool:
        return self.metrics["h"] is not None and not self.scored.is_seen.all()

    @property
    def is_mixed(self) -> bool:
        """Whether there are both seen and unseen classes. Only then do those words, T1, H and the penalty matter."""
        return bool(self.seen.any() and (self.held_out.any() or not self.seen.all()))

    @property
    def unseen_name(self) -> str:
        return "held-out" if self.held_out.any() else "unseen"
