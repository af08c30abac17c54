"""Chooses the samples that a run is judged on: its test samples, or failing those its folds' held-out ones."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.classifier import testing
from tfzsl.classifier.state import ClassifierState
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.evaluation.reliability import Reliability, measure
from tfzsl.training.cross_validation import FoldResult
from tfzsl.training.protocol import Trained

TEST, BY_SAMPLE, BY_CLASS = "test samples", "cross-validation", "held-out seen classes"
SAMPLES_IN_WORDS = {TEST: "test {}", BY_SAMPLE: "{} in cross-validation", BY_CLASS: "validation {}"}
_SCORES_FOR_RELIABILITY = 4_000_000


@dataclass(frozen=True, eq=False)
class Measured:
    """Scored samples, in the classes and on the scale of the classifier.

    Attributes:
        on: `TEST`, `BY_SAMPLE` or `BY_CLASS`.
        held_out: bool `[classes]`, seen classes that stood in for unseen ones.
        rows: The features of test samples.
    """

    on: str
    scored: ScoredSamples
    mistakes: Mistakes
    held_out: np.ndarray
    images: tuple[str, ...] | None
    reliability: Reliability | None
    rows: Rows | None = None


def measured(state: ClassifierState, trained: Trained, dataset: Dataset) -> Measured | None:
    if len(dataset.split.tested):
        return _on_test(state, dataset)
    if trained.by_sample:
        return _on_folds(BY_SAMPLE, trained.by_sample, state, trained.calibrated.scale)
    results = trained.calibrated.results
    return _on_folds(BY_CLASS, results[:1], state, trained.calibrated.scale) if results else None


def _on_test(state: ClassifierState, dataset: Dataset) -> Measured:
    tested, reliability = testing.on_own_split(state, dataset), None
    if state.calibration.evidence is not None:
        some = _some(len(tested.rows), len(state.seen))
        scores = state.scorer.scores(tested.rows.take(some))
        reliability = measure(scores, tested.scored.labels[some], state.seen, state.calibration)
    images = dataset.images and tuple(dataset.images[sample] for sample in dataset.split.tested)
    mistakes = Mistakes(tested.scored, state.calibration.penalty, state.seen)
    return Measured(TEST, tested.scored, mistakes, np.zeros_like(state.seen), images, reliability, tested.rows)


def _on_folds(on: str, results: tuple[FoldResult, ...], state: ClassifierState, scale: float) -> Measured:
    ids, first = results[0].fold.class_ids, results[0].fold.held_out
    parts = (vars(result.at_scale(scale)).values() for result in results)
    scored = ScoredSamples(*map(np.concatenate, zip(*parts, strict=True)))
    scored = replace(scored, **{key: ids[getattr(scored, key)] for key in ("labels", "seen_class", "unseen_class")})
    held_out = np.isin(np.arange(len(state.seen)), ids[~first.seen])
    samples: list[Samples] = [result.fold.held_out for result in results]
    images = first.images and tuple(image for each in samples for image in each.images or ())
    samples = [each.take(_some(len(each), len(ids) * len(results))) for each in samples]
    scores = [
        result.scorer.scores(each.rows) * scale / result.scale for result, each in zip(results, samples, strict=True)
    ]
    labels = np.concatenate([each.labels for each in samples])
    mistakes = Mistakes(scored, state.calibration.penalty, state.seen & ~held_out, len(ids))
    return Measured(
        on, scored, mistakes, held_out, images, measure(np.concatenate(scores), labels, first.seen, state.calibration)
    )


def _some(samples: int, classes: int) -> np.ndarray:
    """Samples are drawn evenly, so that seen and unseen ones keep their shares."""
    return np.sort(np.random.default_rng(0).permutation(samples)[: max(_SCORES_FOR_RELIABILITY // classes, 200)])
