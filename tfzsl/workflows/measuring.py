"""Chooses the samples that a run is judged on: its test samples, or failing those its folds' held-out ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfzsl.classifier import assessment
from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.inputs import digests_of
from tfzsl.classifier.ranking import is_unknown
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import ScoredSamples, scored_samples
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.evaluation.reliability import Reliability, measure
from tfzsl.learning.held_out import HeldOut, Suspect
from tfzsl.training.calibration import Calibrated, FoldScores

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


def measured(classifier: Classifier, final: Calibrated, dataset: Dataset) -> Measured | None:
    if len(dataset.split.tested):
        return _on_test(classifier, dataset)
    if final.by_sample and (classifier.seen.all() or not final.by_class):
        return _on_folds(BY_SAMPLE, final.by_sample, classifier)
    return _on_folds(BY_CLASS, final.by_class[:1], classifier) if final.by_class else None


def suspects(classifier: Classifier, final: Calibrated, dataset: Dataset, tested: Rows | None) -> list[tuple]:
    """Returns the held-out and test samples of seen classes whose labels look wrong, as `Outcome.suspects`."""
    if not (classifier.temperature and classifier.trained_on):
        return []
    seen, train, found = np.flatnonzero(classifier.seen), dataset.split.train, dict[int, Suspect]()
    place_of = dict(zip(classifier.trained_on.digests[-len(train) :].tolist(), train.tolist(), strict=False))
    parts = [
        (
            np.where(own.seen, scores, -1e30),
            np.array([place_of.get(each, -1) for each in digests_of(own.rows).tolist()]),
            own.seen[own.labels],
        )
        for own, scores, _ in final.by_sample or final.by_class
    ]
    if tested is not None and len(some := _some(len(dataset.split.test_seen), len(classifier.seen))):
        parts.append((classifier.scorer.scores(tested.take(some))[:, seen], dataset.split.test_seen[some], some >= 0))
    for scores, samples, is_judged in parts:
        scores, samples = scores[is_judged & (samples >= 0)], samples[is_judged & (samples >= 0)]
        judged = HeldOut.of(
            scores / classifier.temperature, np.searchsorted(seen, dataset.labels[samples]), samples, samples >= 0
        )
        found |= {int(samples[each.place]): each for each in judged.suspects()}
    names = np.array(classifier.classes.names)[seen].tolist()
    return [
        (dataset.images[sample] if dataset.images else f"sample {sample + 1}", names[each.label], names[each.suggested])
        for sample, each in sorted(found.items(), key=lambda item: -item[1].doubt)
    ]


def _on_test(classifier: Classifier, dataset: Dataset) -> Measured:
    tested, seen, reliability = assessment.on_own_split(classifier, dataset), classifier.seen, None
    if classifier.can_reject:
        some = _some(len(tested.rows), len(seen))
        scores, _, before_heap = map(np.concatenate, zip(*classifier.subtotals(tested.rows.take(some)), strict=True))
        reliability = _reliability(
            classifier, scores, before_heap, tested.scored.labels[some], seen, np.arange(len(seen))
        )
    images = dataset.images and tuple(dataset.images[sample] for sample in dataset.split.tested)
    mistakes = Mistakes(tested.scored, classifier.penalty, seen)
    return Measured(TEST, tested.scored, mistakes, np.zeros_like(seen), images, reliability, tested.rows)


def _on_folds(on: str, folds: Sequence[FoldScores], classifier: Classifier) -> Measured:
    ids, first, reliability = np.flatnonzero(classifier.seen), folds[0].samples, None
    scores, labels = (np.concatenate(each) for each in zip(*((f.scores, f.samples.labels) for f in folds), strict=True))
    scored = scored_samples([scores], labels, first.seen)
    scored = replace(scored, **{key: ids[getattr(scored, key)] for key in ("labels", "seen_class", "unseen_class")})
    held_out = np.isin(np.arange(len(classifier.seen)), ids[~first.seen])
    images = first.images and tuple(image for each in folds for image in each.samples.images or ())
    if classifier.can_reject:
        reliability = _reliability(classifier, scores, scores, labels, first.seen, ids)
    mistakes = Mistakes(scored, classifier.penalty, classifier.seen & ~held_out, len(ids))
    return Measured(on, scored, mistakes, held_out, images, reliability)


def _reliability(
    classifier: Classifier,
    scores: np.ndarray,
    before_heap: np.ndarray,
    labels: np.ndarray,
    seen: np.ndarray,
    ids: np.ndarray,
) -> Reliability:
    """The columns are the classes `ids`. One that stands in for an unseen class takes a described class's threshold."""
    penalties = (classifier.penalty * seen).astype(np.float32)

    def unknown(rate: float, unlisted: np.ndarray) -> np.ndarray:
        listed = np.where(np.isin(np.arange(len(ids)), unlisted), -np.inf, before_heap - penalties)
        thresholds = classifier.thresholds(rate)[np.where(seen == classifier.seen[ids], ids, -1)]
        return np.asarray(is_unknown(listed.astype(np.float32), thresholds))

    return measure(scores - penalties, labels, seen, classifier.temperature or 1.0, unknown)


def _some(samples: int, classes: int) -> np.ndarray:
    """Samples are drawn evenly, so that seen and unseen ones keep their shares."""
    return np.sort(np.random.default_rng(0).permutation(samples)[: max(_SCORES_FOR_RELIABILITY // classes, 200)])
