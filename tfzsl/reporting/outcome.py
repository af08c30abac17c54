"""What a finished run hands to the report and to TensorBoard."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.evaluation.reliability import Reliability


@dataclass(frozen=True, eq=False)
class Outcome:
    """The scored samples of a run.

    Attributes:
        title: Such as "iciness (tuned) on CUB".
        metrics: `t1`, `u`, `s`, `h` and `ausuc` in percent. All but `t1` may be None.
        scored: The scored samples, with class indices into `classes`.
        penalty: The seen-class penalty with which `metrics` were computed.
        classes: Every class of the classifier.
        seen: bool `[classes]`, the classes that the classifier was trained on.
        held_out: bool `[classes]`, seen classes that stood in as unseen because there were no unseen test
            samples. All False when the figures come from test samples.
        images: The image of each scored sample, or None.
        settings: The run's settings.
        remarks: Sentences to show beside the figures, such as that the data is a demo.
        sources: What each source of the class vectors gave in validation, with a text tower.
        reliability: Of the probabilities and of rejection, if the classifier has them.
    """

    title: str
    metrics: dict[str, float | None]
    scored: ScoredSamples
    penalty: float
    classes: ClassTable
    seen: np.ndarray
    held_out: np.ndarray
    images: tuple[str, ...] | None
    settings: dict[str, Any]
    remarks: tuple[str, ...] = ()
    sources: dict[str, Any] = field(default_factory=dict)
    reliability: Reliability | None = None
