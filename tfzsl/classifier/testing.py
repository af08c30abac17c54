"""Scores a classifier, as it is, on a dataset's test samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfzsl.classifier.state import ClassifierState
from tfzsl.data.checks import some
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import sample_digests
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation import summary
from tfzsl.evaluation.metrics import ScoredSamples, per_class_accuracy, summarise
from tfzsl.evaluation.mistakes import Mistakes


@dataclass(frozen=True, eq=False)
class Tested:
    """The samples that were scored, how many were left out as trained on, and a sentence on each thing left out."""

    rows: Rows
    scored: ScoredSamples
    left_out: int = 0
    remarks: tuple[str, ...] = ()


def on_own_split(state: ClassifierState, dataset: Dataset) -> Tested:
    """Scores the test samples of the dataset that the classifier was trained on."""
    return _scored(state, dataset, dataset.split.tested, dataset.labels[dataset.split.tested])


def on_new_samples(state: ClassifierState, dataset: Dataset) -> Tested:
    """Classes are matched by name. A split that tfzsl drew just now says nothing, so all new samples are scored."""
    knows_its_samples, split = state.trained_on is not None, dataset.split
    samples, remarks = np.arange(len(dataset.labels)) if dataset.has_drawn_split else split.tested, []
    samples = samples[~(is_trained := _is_trained_on(state, dataset, samples))]
    if left_out := int(is_trained.sum()):
        remarks.append(f"Samples left out, because the classifier learnt from them or their copies: {left_out:,}.")
    # Only a split that the user made keeps training samples out of the test of such a classifier.
    if may_have_trained := not knows_its_samples and dataset.has_drawn_split and state.seen.any():
        remarks.append("This classifier cannot recognise its training samples, so its seen classes are left out.")
    places = ClassIndex(state.classes.names, "the classifier").match(dataset.classes.names)
    labels = np.array([-1 if place is None else place for place in places])[dataset.labels[samples]]
    if unlisted := [repr(dataset.classes.names[label]) for label in np.unique(dataset.labels[samples[labels < 0]])]:
        remarks.append(
            f"Samples left out, because the classifier lacks their classes: {np.sum(labels < 0):,}, of "
            f"{some(unlisted)}. To score them, add those classes with --classes."
        )
    is_scored = (labels >= 0) & ~(state.seen[labels] & (state.trained_on_seen_test or may_have_trained))
    if not is_scored.any():
        raise InputError(f"{dataset.name}: has no test samples to score. {' '.join(remarks)} Give other samples.")
    tested = _scored(state, dataset, samples[is_scored], labels[is_scored])
    return replace(tested, left_out=left_out, remarks=(*remarks, *tested.remarks))


def figures(state: ClassifierState, scored: ScoredSamples) -> dict[str, float | None]:
    """Returns the metrics and `accuracy`. With samples of one kind of class alone, `u` or `s` is still given."""
    penalty = state.calibration.penalty
    found, accuracy = summarise(scored, penalty), per_class_accuracy(scored.labels, scored.predictions(penalty))
    if scored.is_seen.all() or not (scored.is_seen.any() or state.trained_on_seen_test):
        found["s" if scored.is_seen.all() else "u"] = accuracy
    return found | {"accuracy": accuracy}


def in_words(state: ClassifierState, mistakes: Mistakes, samples: str) -> dict[str, Any]:
    """Returns `summary`, `advice`, `classes` and `confusions`. In `samples`, {} stands for photos or samples."""
    names, noun = state.classes.names, "samples" if state.input_format.backbone is None else "photos"
    said = {
        "summary": summary.headline(mistakes, samples.format(noun)),
        "advice": summary.weak_classes(mistakes, names),
    }
    return said | summary.by_class(mistakes, names)


def _scored(state: ClassifierState, dataset: Dataset, samples: np.ndarray, labels: np.ndarray) -> Tested:
    rows = state.input_format.features_of(dataset, samples)
    remarks, pool = [], state.scorer.terms.get("pool")
    if pool is not None and (pooled := sum(int(np.sum(pool.holds(block))) for block in rows.blocks())):
        remarks.append(f"These figures are transductive: the classifier adapted to {pooled:,} of the samples.")
    return Tested(rows, state.scorer.best_classes(rows, labels, state.seen), remarks=tuple(remarks))


def _is_trained_on(state: ClassifierState, dataset: Dataset, samples: np.ndarray) -> np.ndarray:
    known = [np.empty(0, np.uint64)]
    known += [state.trained_on.digests] if state.trained_on else []
    known += [state.photos.examples.digests] if state.photos else []
    if dataset.groups is None:
        return np.isin(sample_digests(dataset, samples), np.concatenate(known)).sum(axis=0) > 0
    is_known = np.isin(sample_digests(dataset, np.arange(len(dataset.labels))), np.concatenate(known)).any(axis=0)
    return np.isin(dataset.groups[samples], dataset.groups[is_known])
