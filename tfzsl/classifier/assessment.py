"""Measures a classifier: on labelled samples, and by how strange some unlabelled ones are to it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import bdtrc

from tfzsl.classifier.inputs import digests_of
from tfzsl.data.checks import some
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import sample_digests
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation import summary
from tfzsl.evaluation.metrics import ScoredSamples, per_class_accuracy, scored_samples, summarise
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.learning.constants import STRANGER_RATE

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

_SAMPLES_FOR_NOTICE = 512
_FALSE_NOTICES = 1e-3


@dataclass(frozen=True, eq=False)
class Tested:
    """The samples that were scored, how many were left out as trained on, and a sentence on each thing left out."""

    rows: Rows
    scored: ScoredSamples
    left_out: int = 0
    remarks: tuple[str, ...] = ()


class Sampled:
    """Enough of a stream of feature rows for `strangeness`, drawn at random."""

    def __init__(self, width: int) -> None:
        self.count, self._random = 0, np.random.default_rng(0)
        self._rows, self._lots = np.empty((0, width), np.float32), np.empty(0)

    def add(self, rows: np.ndarray) -> None:
        lots = np.append(self._lots, self._random.random(len(rows)))
        drawn, self.count = np.argsort(lots)[:_SAMPLES_FOR_NOTICE], self.count + len(rows)
        self._rows, self._lots = np.concatenate([self._rows, rows])[drawn], lots[drawn]

    @property
    def rows(self) -> Rows:
        return Rows(self._rows)


def cross_validated(classifier: "Classifier") -> str:
    """Says how accurate the classifier is on its examples, each held out in turn."""
    held_out = classifier.held_out
    if held_out is None or not held_out.is_fair.any():
        return "Its accuracy is not measured: that takes two examples of a class which are not copies or trained on."
    right, count = held_out.is_right[held_out.is_fair].sum(), held_out.is_fair.sum()
    (low, high), covered = summary.interval(right, count), len(np.unique(held_out.labels[held_out.is_fair]))
    said = f"Cross-validated accuracy: {right / count:.0%} of {count:,} examples ({100 * low:.0f} to {high:.0%})."
    if covered < len(classifier.classes):
        said += f" They are of {covered:,} of the {len(classifier.classes):,} classes, and say nothing of the others."
    return said


def on_own_split(classifier: "Classifier", dataset: Dataset) -> Tested:
    """Scores the test samples of the dataset that the classifier was trained on."""
    return _scored(classifier, dataset, dataset.split.tested, dataset.labels[dataset.split.tested])


def on_new_samples(classifier: "Classifier", dataset: Dataset) -> Tested:
    """Classes are matched by name. A split that tfzsl drew just now says nothing, so all new samples are scored."""
    knows_its_samples, split = classifier.trained_on is not None, dataset.split
    samples, remarks = np.arange(len(dataset.labels)) if takes_all(dataset) else split.tested, []
    samples = samples[~(is_trained := _is_trained_on(classifier, dataset, samples))]
    if left_out := int(is_trained.sum()):
        remarks.append(f"Samples left out, because the classifier learnt from them or their copies: {left_out:,}.")
    # Only a split that the user made keeps training samples out of the test of such a classifier.
    if may_have_trained := not knows_its_samples and takes_all(dataset) and classifier.seen.any():
        remarks.append("This classifier cannot recognise its training samples, so its seen classes are left out.")
    places = ClassIndex(classifier.classes.names, "the classifier").match(dataset.classes.names)
    labels = np.array([-1 if place is None else place for place in places])[dataset.labels[samples]]
    if unlisted := [repr(dataset.classes.names[label]) for label in np.unique(dataset.labels[samples[labels < 0]])]:
        remarks.append(
            f"Samples left out, because the classifier lacks their classes: {np.sum(labels < 0):,}, of "
            f"{some(unlisted)}. To score them, add those classes with --classes."
        )
    is_scored = (labels >= 0) & ~(classifier.seen[labels] & (classifier.trained_on_seen_test or may_have_trained))
    if not is_scored.any():
        raise InputError(f"{dataset.name}: has no test samples to score. {' '.join(remarks)} Give other samples.")
    tested = _scored(classifier, dataset, samples[is_scored], labels[is_scored])
    if classifier.taught and classifier.taught.learnt.heap and not classifier.taught.members:
        remarks.append("The classifier has learnt from a heap. If these samples were in it, the figures flatter.")
    return replace(tested, left_out=left_out, remarks=(*remarks, *tested.remarks))


def takes_all(dataset: Dataset) -> bool:
    """Whether the user has set no test samples apart."""
    return dataset.has_drawn_split or not len(dataset.split.tested)


def figures(classifier: "Classifier", scored: ScoredSamples) -> dict[str, float | None]:
    """Returns the metrics and `accuracy`. With samples of one kind of class alone, `u` or `s` is still given."""
    penalty = classifier.penalty
    found, accuracy = summarise(scored, penalty), per_class_accuracy(scored.labels, scored.predictions(penalty))
    if scored.is_seen.all() or not (scored.is_seen.any() or classifier.trained_on_seen_test):
        found["s" if scored.is_seen.all() else "u"] = accuracy
    return found | {"accuracy": accuracy}


def in_words(classifier: "Classifier", mistakes: Mistakes, samples: str) -> dict[str, Any]:
    """Returns `plain_accuracy`, `summary`, `advice`, `classes` and `confusions`. In `samples`, {} is the noun."""
    names, noun = classifier.classes.names, "samples" if not classifier.takes_images else "photos"
    said = {
        "plain_accuracy": 100 * float(mistakes.correct.sum()) / len(mistakes.labels),
        "summary": summary.headline(mistakes, samples.format(noun)),
        "advice": summary.weak_classes(mistakes, names),
    }
    return said | summary.by_class(mistakes, names)


def transductive_figures(
    classifier: "Classifier", rows: Rows, labels: np.ndarray, unseen: np.ndarray
) -> dict[str, Any]:
    """For T1 the heap is the test samples at `unseen`, and for the other figures it is all of them."""

    def adapted(before: "Classifier", rows: Rows, labels: np.ndarray) -> dict[str, float | None]:
        after = before.with_heap(rows, digests_of(rows), says=True)
        return figures(after, _best_classes(after, rows, labels))

    found = adapted(classifier, rows, labels)
    if len(unseen) and classifier.seen.any():
        among = classifier.only(np.array(classifier.classes.names)[~classifier.seen].tolist())
        found["t1"] = adapted(among, rows.take(unseen), np.cumsum(~classifier.seen)[labels[unseen]] - 1)["t1"]
    return found


def strangeness(classifier: "Classifier", rows: Rows) -> str | None:
    """A sample is strange if it is unknown, or farther from the labelled photos than their like are."""
    if not (len(rows) and classifier.can_reject and classifier.taught and classifier.scaling):
        return None
    learnt, features = classifier.taught.learnt, rows.some(_SAMPLES_FOR_NOTICE)
    ranked = classifier.ranked(classifier.ranker(reject=STRANGER_RATE), Rows(features), 1)
    is_strange = ranked["unknown"]
    if learnt.photos:
        space, _, counts = learnt.photos
        is_far = space.distances(space(np.asarray(classifier.scaling.scaled(features)))) > learnt.wins.farthest(
            STRANGER_RATE
        )
        is_strange = is_strange | (is_far & (counts[ranked["indices"][:, 0]] > 0))
    # Either test takes its rate of familiar samples for strange.
    if is_strange.mean() <= 0.5 or bdtrc(is_strange.sum() - 1, len(is_strange), 2 * STRANGER_RATE) > _FALSE_NOTICES:
        return None
    noun = "photos" if classifier.takes_images else "samples"
    return (
        f"{is_strange.mean():.0%} of these {noun} are unlike those that the classifier knows, so no answer is "
        f"sure. Check that it is the right classifier, or label some of these {noun} and add them with --examples."
    )


def _best_classes(classifier: "Classifier", rows: Rows, labels: np.ndarray) -> ScoredSamples:
    return scored_samples((total.scores for total in classifier.subtotals(rows)), labels, classifier.seen)


def _scored(classifier: "Classifier", dataset: Dataset, samples: np.ndarray, labels: np.ndarray) -> Tested:
    rows, remarks, taught = classifier.input_format.features_of(dataset, samples), [], classifier.taught
    if taught and taught.keys is not None and (members := np.isin(digests_of(rows), taught.keys).sum()):
        remarks.append(f"These figures are transductive: the classifier adapted to {members:,} of the samples.")
    return Tested(rows, _best_classes(classifier, rows, labels), remarks=tuple(remarks))


def _is_trained_on(classifier: "Classifier", dataset: Dataset, samples: np.ndarray) -> np.ndarray:
    known = classifier.labelled_digests
    if dataset.groups is None:
        return np.isin(sample_digests(dataset, samples), known).sum(axis=0) > 0
    is_known = np.isin(sample_digests(dataset, np.arange(len(dataset.labels))), known).any(axis=0)
    return np.isin(dataset.groups[samples], dataset.groups[is_known])
