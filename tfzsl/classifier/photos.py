"""What a classifier keeps of its labelled samples, and how the photos term is learnt from that."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.linalg

from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.photos import PhotoTerm
from tfzsl.classifier.terms.term import ClassWeights
from tfzsl.data.rows import Rows
from tfzsl.models.base import unit_length
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.statistics import moments

# Added to the covariance, in mean eigenvalues: the first always, the second for each feature per degree of freedom.
_RIDGE, _RIDGE_FOR_FEW = 0.1, 0.3
_FREEDOM_TO_STAND_ALONE, _FEWEST_CLASSES_TO_BORROW = 200, 10


class Strengths(NamedTuple):
    """How much photos count, in logits. Validation fits these, starting from the defaults.

    A class's `trust` in the mean of its photos rises from 0 to 1 with their number. `scripts/fitted_strengths.py` shows
    what some datasets give.

    Attributes:
        fade: The share of the description that is gone at full trust.
        match: What a sample gains by being as near the mean as the class's own photos are.
        bar: What a sample must gain before the photos speak for the class, at full trust.
        offset: The same at any trust.
        sharing: That of `PhotoTerm`.
        match_alone, bar_alone, offset_alone: The same three for a class without a description.
    """

    fade: Any = 0.8
    match: Any = 17.0
    bar: Any = 9.0
    offset: Any = 0.0
    sharing: Any = 0.8
    match_alone: Any = 25.0
    bar_alone: Any = 10.0
    offset_alone: Any = 0.0


@dataclass(frozen=True)
class PhotoRule:
    """How photos are weighed against the other terms.

    Attributes:
        temperature: That of the other terms' scores.
        penalty: Their seen-class penalty.
        likeness: The usual cosine between two photos of one class.
        uses_training: Whether training samples count as photos, or examples alone do.
    """

    temperature: float
    penalty: float = 0.0
    likeness: float = 0.5
    uses_training: bool = True
    strengths: Strengths = Strengths()

    def kinds(self, counts: np.ndarray, is_described: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Returns `[5, classes]`, the last arguments of `weigh`."""
        kinds = *trust_and_reach(counts, self.likeness), (counts > 0) & is_described, (counts > 0) & ~is_described, seen
        return np.array(kinds, np.float32)


def unvalidated_rule(temperature: float, uses_training: bool) -> PhotoRule:
    """For names alone. These values did no harm with SigLIP on the training photos of birds or of groceries."""
    return PhotoRule(temperature, 0.0, 0.2, uses_training, Strengths(0.5, 8.0, 4.5, 0.0, 1.0, 25.0, 26.0, -4.0))


def trust_and_reach(counts: np.ndarray, likeness: float) -> tuple[np.ndarray, np.ndarray]:
    """A photo's cosine with the mean of `counts` others of its class, times `reach`, is about `trust`."""
    trust = counts * likeness / (counts * likeness + 1 - likeness)
    return trust, np.sqrt(trust / likeness)


def weigh(
    by: Strengths, temperature: Any, penalty: Any, trust: Any, reach: Any, both: Any, alone: Any, seen: Any
) -> ClassWeights:
    """Returns the weights of `PhotoTerm`, with the length of each `vector` as `match`. It takes tensors too."""
    faded = by.fade * trust * both
    bar = both * (by.bar * trust + by.offset) + alone * (by.bar_alone * trust + by.offset_alone)
    return {
        "match": temperature * reach * (both * by.match + alone * by.match_alone),
        "kept": 1 - faded,
        # The penalty makes up for the model's liking of seen classes, so it fades with the model's score.
        "offset": faded * penalty * seen - temperature * bar,
        "shares": both,
        "penalty": penalty * seen,
    }


@dataclass(frozen=True, eq=False)
class ClassSums:
    """All that is kept of some samples, after `Preparation.scaled`.

    Attributes:
        counts: `[classes]`.
        means: `[classes, width]`, and zeros for a class without samples.
        scatter: `[width, width]`, the sum of each sample's outer product about its class's mean.
        freedom: The samples in `scatter`, less one for each class.
    """

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    freedom: int

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, classes: int, scaling: Preparation) -> Self:
        if not len(labels):
            width = scaling.width
            return cls(np.zeros(classes, int), np.zeros((classes, width), "f"), np.zeros((width, width), "f"), 0)
        measured = moments(rows, labels, classes, True, lambda block: np.asarray(scaling.scaled(block)))
        means, scatter = measured.means_of(slice(None)), measured.within_class_covariance * len(labels)
        freedom = len(labels) - np.count_nonzero(measured.counts)
        return cls(measured.counts, means.astype(np.float32), scatter.astype(np.float32), int(freedom))

    def __add__(self, other: Self) -> Self:
        counts = self.counts + other.counts
        share, apart = (other.counts / np.maximum(counts, 1)).astype(np.float32), other.means - self.means
        between = (apart.T * (self.counts * share).astype(np.float32)) @ apart
        freedom = self.freedom + other.freedom + np.count_nonzero(self.counts * other.counts)
        means = self.means + share[:, None] * apart
        return type(self)(counts, means, self.scatter + other.scatter + between, int(freedom))

    def whitening(self, scaling: Preparation, ridge: float | None = None) -> Preparation:
        """Returns `scaling` followed by centring and whitening, which is milder the fewer the samples are."""
        layer, width = scaling.with_steps(whiten=True, length=1.0), scaling.width
        # A single class must not be the centre itself.
        layer.mean.assign(self.means.sum(axis=0) / max(np.count_nonzero(self.counts), 2))
        whitener, (scatter, freedom) = np.eye(width, dtype=np.float32), self._padded_scatter()
        if freedom and (variance := np.trace(scatter) / width) > 1e-9 * freedom:
            ridge = ridge or _RIDGE + _RIDGE_FOR_FEW * width / freedom
            lower = scipy.linalg.cholesky(scatter / variance + np.float32(ridge) * whitener, lower=True)
            whitener = scipy.linalg.lapack.strtri(lower, lower=1)[0].T
        layer.whitener.assign(whitener)
        if layer.lift:
            apart = (self.means[self.counts > 0] - layer.mean.numpy()) @ whitener
            layer.height.assign(np.sqrt(np.mean(np.sum(apart**2, axis=1))) or 1.0)
        return layer

    def _padded_scatter(self) -> tuple[np.ndarray, float]:
        """The mean of one or two photos is largely their pose and background, so few samples borrow from the means."""
        means, share = self.means[self.counts > 0], _FREEDOM_TO_STAND_ALONE / (_FREEDOM_TO_STAND_ALONE + self.freedom)
        if len(means) < _FEWEST_CLASSES_TO_BORROW:
            return self.scatter, self.freedom
        apart = means - means.mean(axis=0)
        return self.scatter + np.float32(share / 2) * (apart.T @ apart), self.freedom + share * len(means)


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled samples that were added after training: their features, classes and `sample_digests`."""

    features: np.ndarray
    labels: np.ndarray
    digests: np.ndarray

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.empty((0, width), np.float32), np.empty(0, int), np.empty(0, np.uint64))

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(self.features[positions], self.labels[positions], self.digests[positions])


@dataclass(frozen=True, eq=False)
class Photos:
    """What the photos term is learnt from. `scaling` gives the steps before centring, which never change."""

    scaling: Preparation
    rule: PhotoRule
    training: ClassSums
    examples: Examples

    @classmethod
    def of(cls, scaling: Preparation, rule: PhotoRule, rows: Rows, labels: np.ndarray, classes: int) -> Self:
        return cls(scaling, rule, ClassSums.of(rows, labels, classes, scaling), Examples.none(scaling.width))

    def for_classes(self, rows: np.ndarray) -> Self:
        """Returns those of another list of classes. `rows` has each one's place in this list, or -1 if it is new."""
        counts, means = np.append(self.training.counts, 0), np.pad(self.training.means, ((0, 1), (0, 0)))
        examples = replace(self.examples, labels=renumbered(self.examples.labels, rows))
        training = replace(self.training, counts=counts[rows], means=means[rows])
        return replace(self, training=training, examples=examples.take(examples.labels >= 0))

    def sums(self) -> tuple[ClassSums, ClassSums]:
        """Returns the sums of all labelled samples, and of those that count as photos."""
        if not len(self.examples.labels) and self.rule.uses_training:
            return self.training, self.training
        added = ClassSums.of(
            Rows(self.examples.features), self.examples.labels, len(self.training.counts), self.scaling
        )
        everything = self.training + added
        return everything, everything if self.rule.uses_training else added

    def added_to(self, scorer: Scorer, is_described: np.ndarray, seen: np.ndarray) -> Scorer:
        """Returns the scorer with its photos term learnt anew."""
        everything, own = self.sums()
        if not own.counts.any():
            return scorer.without_terms("photos")
        term = PhotoTerm(everything.whitening(self.scaling), self.rule.temperature, self.rule.strengths.sharing)
        rule = self.rule
        weights = weigh(rule.strengths, rule.temperature, rule.penalty, *rule.kinds(own.counts, is_described, seen))
        weights["vector"] = weights.pop("match")[:, None] * directions(term.preparation, own.means)
        return scorer.with_term("photos", term, weights, before="pool")


def directions(whitening: Preparation, means: np.ndarray) -> np.ndarray:
    return np.asarray(unit_length(whitening.centred(means)))


def likeness(points: np.ndarray, labels: np.ndarray) -> float:
    """Returns the mean cosine between two of the unit `points` of one class, within safe bounds."""
    measured = moments(Rows(points), labels, labels.max() + 1)
    counts, sums = measured.counts[measured.counts > 1], measured.sums[measured.counts > 1]
    cosines = (np.sum(sums**2, axis=1) - counts) / (counts * (counts - 1))
    return float(np.clip(np.average(cosines, weights=counts), 0.02, 0.95)) if len(counts) else PhotoRule.likeness


def renumbered(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns each label's place among `rows`, or -1."""
    places = np.full(max(labels.max(initial=0), rows.max()) + 2, -1)
    places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return places[labels]
