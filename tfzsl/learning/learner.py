"""Learns how photos count. `train`, `extend`, `sort` and `review` all come here, and nothing else decides it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.learning.constants import FOLDS, PRIOR_PHOTOS, STRANGER_RATE
from tfzsl.learning.heap import HeapSums, HeapWeights, heap_space
from tfzsl.learning.held_out import Checks, HeldOut
from tfzsl.learning.space import Centre, ClassMeans, ClassSums, Space
from tfzsl.learning.strengths import (
    UNDESCRIBED,
    Described,
    Strengths,
    Trial,
    fitted,
    kinds_of,
    sharpness,
    with_likeness,
)
from tfzsl.learning.thresholds import BY_DESCRIPTION, Wins

_MEMBERS_IN_FOLD = 2000


@dataclass(frozen=True, eq=False)
class Start:
    """What is known before any example: from the training folds, or else the starting values.

    Attributes:
        sums: Of the training samples.
        centre: Theirs. It stays when classes go, so that the others keep their scores.
        uses_training: Whether training samples count as their classes' photos.
        penalty: What makes the descriptions of seen and unseen classes comparable.
        final_penalty: The same for the whole score.
        sharpness: Multiplies logits to give probabilities.
    """

    strengths: Strengths
    sums: ClassSums
    wins: Wins
    checks: Checks = field(default_factory=Checks.none)
    centre: Centre | None = None
    uses_training: bool = True
    penalty: float = 0.0
    final_penalty: float = 0.0
    sharpness: float = 1.0


class Labelled(NamedTuple):
    """Examples. Those of one group are copies. `trained_as` has the label that training gave each, or -1."""

    samples: Described
    labels: np.ndarray
    digests: np.ndarray
    groups: np.ndarray
    trained_as: np.ndarray


@dataclass(frozen=True, eq=False)
class Learnt:
    """The weights, and what was measured on the way. `temperature` turns the final scores into probabilities."""

    strengths: Strengths
    temperature: float
    wins: Wins
    photos: ClassMeans | None = None
    heap: HeapSums | None = None
    heap_weights: HeapWeights | None = None
    held_out: HeldOut | None = None
    sure_above: float | None = None

    def thresholds(
        self, rate: float, seen: np.ndarray, is_described: np.ndarray, of_photos: bool = False
    ) -> np.ndarray:
        """Classes beyond those that were learnt have no photos."""
        counts, floor = np.zeros(len(seen), int), 0.0
        if self.photos:
            counts[: len(self.photos.counts)], floor = self.photos.counts, self.photos.space.centre.floor
        return self.wins.thresholds(rate, self.strengths, floor, (seen, counts, is_described), of_photos)


class Members(NamedTuple):
    """What is known of a heap's single members, and is never saved.

    Attributes:
        places: Those that were learnt from. The others looked like no listed class.
        own_gains: `[places, classes]`, what each adds to its own logits.
        before, after: Their top classes.
    """

    places: np.ndarray
    own_gains: np.ndarray
    before: np.ndarray
    after: np.ndarray


def learn(
    start: Start, seen: np.ndarray, is_described: np.ndarray, examples: Labelled, heap: Described | HeapSums | None
) -> tuple[Learnt, Members | None]:
    """The heap is given by its members, or by the sums that an earlier call kept of them."""
    learner, members = _Learner(start, seen, is_described, examples), None
    learnt, held_out = learner.from_examples()
    if isinstance(heap, Described):
        heap, members, held_out = learner.from_heap(learnt, heap, held_out)
    if heap is not None and heap.use:
        learnt = replace(learnt, heap=heap, heap_weights=heap.weights(learner.whole.sums))
    learnt = learner.calibrated(learnt, held_out)
    if learnt.held_out and np.mean(examples.trained_as >= 0) > 0.5:
        learnt = replace(learnt, held_out=replace(_by_photos_alone(examples), is_fair=learnt.held_out.is_fair))
    return learnt, members


def _by_photos_alone(examples: Labelled) -> HeldOut:
    """A model vouches for the labels that it was trained on, so only the other photos can judge those."""
    (points, above, baseline), labels = examples.samples, examples.labels
    none = np.zeros(above.shape[1], bool)
    start = Start(Strengths(1.0), ClassSums.of(Rows(points), labels[:0], len(none)), Wins.none())
    fresh = examples._replace(samples=Described(points, 0 * above, baseline), trained_as=np.full(len(labels), -1))
    held_out = learn(start, none, none, fresh, None)[0].held_out
    assert held_out is not None
    return held_out


class _Fitted(NamedTuple):
    """The sums of some labelled photos, and those photos as they are scored against, if any count."""

    sums: ClassSums
    photos: ClassMeans | None


class _Learner:
    """Cross-validates on the examples. Each is scored twice: as it is, and as if its class had no photos."""

    def __init__(self, start: Start, seen: np.ndarray, is_described: np.ndarray, examples: Labelled) -> None:
        self._start, self._seen, self._is_described, self._examples = start, seen, is_described, examples
        self._kinds = kinds_of(seen, is_described)
        labels, is_fresh = examples.labels, examples.trained_as < 0
        self._training = start.sums.less(examples.samples.points[~is_fresh], examples.trained_as[~is_fresh])
        self._folds = _folds(labels, examples.groups, self._training.counts * start.uses_training)
        self.whole = self._fitted(np.ones(len(labels), bool))
        self._is_fair = is_fresh & (self._folds >= 0)
        # The examples of a few classes say little of the others.
        self._coverage = len(np.unique(labels)) / len(seen)
        # Nothing would speak for a trained class without examples, whose samples are gone. Training's measure stands.
        heard = np.isin(np.flatnonzero(seen), labels).mean() if seen.any() else 1.0
        self._weights = is_fresh * np.sqrt(self._coverage) * heard

    def from_examples(self) -> tuple[Learnt, np.ndarray]:
        """Also returns the logits of `_trial`."""
        start, (samples, labels, *_), described = self._start, self._examples, self._is_described
        strengths, wins, logits = start.strengths, start.wins, np.empty((0, len(described)))
        if described.sum() > 1:
            columns = (np.cumsum(described) - 1)[labels].clip(0)
            scores = samples.above[:, described] / strengths.temperature
            sharp = sharpness(scores, columns, self._weights * described[labels])
            strengths = strengths._replace(temperature=strengths.temperature / sharp)
        if len(labels):
            trial, strengths = self._trial, self._cautious(strengths)
            strengths = fitted(with_likeness(strengths, trial, PRIOR_PHOTOS + start.sums.counts.sum()), trial)
            logits = self._logits(trial, strengths)
            won, is_as_is = Wins.of(trial, logits, self._seen), np.arange(len(trial)) < len(labels)
            is_own_kind = np.where(is_as_is, won.origins != BY_DESCRIPTION, won.origins == BY_DESCRIPTION)
            wins += replace(
                won, weights=1.0 * is_own_kind * np.append(self._is_fair, (self._weights > 0) & described[labels])
            )
        return Learnt(strengths, strengths.temperature, wins, self.whole.photos), logits

    def from_heap(
        self, learnt: Learnt, heap: Described, held_out: np.ndarray
    ) -> tuple[HeapSums | None, Members | None, np.ndarray]:
        """Photos of no listed class stay out, so that they drag no class."""
        strengths, thresholds = learnt.strengths, learnt.thresholds(STRANGER_RATE, self._seen, self._is_described, True)
        before = self._before(heap, self.whole, strengths)
        top = before.argmax(axis=1)
        scores = heap.baseline[:, 0] + strengths.temperature * (before.max(axis=1) + self._extra(strengths)[top])
        if not len(places := np.flatnonzero(scores >= thresholds[top])):
            return None, Members(places, before[:0], places, places), held_out
        heap, before = heap.take(places), before[places]
        space = heap_space(heap.points, self.whole.sums)
        points = space(heap.points)
        most_use, held_out = self._tried(space, heap, points, strengths, held_out)
        sums, own_gains = HeapSums.of(space, points, before, self.whole.sums, most_use)
        after = sums.weights(self.whole.sums).logits(points, before, own_gains).argmax(axis=1)
        return sums, Members(places, own_gains, top[places], after), held_out

    def calibrated(self, learnt: Learnt, logits: np.ndarray) -> Learnt:
        (_, labels, digests, *_), checks, sharp = self._examples, self._start.checks, self._start.sharpness
        if len(labels):
            sharp = sharpness(logits, self._trial.labels, self._trial.weights, sharp)
            checks += Checks.of(sharp * logits, self._trial.labels, self._trial.weights)
            learnt = replace(learnt, held_out=HeldOut.of(sharp * logits[: len(labels)], labels, digests, self._is_fair))
        return replace(learnt, temperature=learnt.temperature / sharp, sure_above=checks.sure_above())

    def _cautious(self, start: Strengths) -> Strengths:
        """Suits the starting values to how few classes have photos, where no training has measured them."""
        if self._start.centre is not None or self.whole.photos is None:
            return start
        # Until photos show how near their like lie, a class that has one would take those of classes that have none.
        share = float(np.average([self._coverage, 1], weights=[PRIOR_PHOTOS, self._is_fair.sum()]))
        # Few classes' cosines lie close together. That matters most to a class that has nothing else to go by.
        contrast = 1 - self.whole.photos.space.centre.floor
        return start._replace(
            match=start.match * np.where(np.arange(3) == UNDESCRIBED, 1 / contrast, share / contrast**0.5)
        )

    def _tried(
        self, space: Space, heap: Described, points: np.ndarray, strengths: Strengths, held_out: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Held-out examples join the heap without their labels. Returns how much it may count, and their logits."""
        some, after = np.arange(min(len(points), _MEMBERS_IN_FOLD)), held_out.copy()
        for places, others in self._by_fold if self._is_fair.any() else ():
            own = space(self._examples.samples.points[places])
            before = np.concatenate([held_out[places], self._before(heap.take(some), others, strengths)])
            sums, gains = HeapSums.of(space, np.concatenate([own, points[some]]), before, others.sums)
            after[places] = sums.weights(others.sums).logits(own, held_out[places], gains[: len(places)])
        fair = np.flatnonzero(self._is_fair)
        was, now = (each[fair].argmax(axis=1) == self._examples.labels[fair] for each in (held_out, after))
        use = min((np.sum(now & ~was) + 1) / (np.sum(was & ~now) + 1), 1) ** 2
        return float(use), held_out + use * (after - held_out)

    @cached_property
    def _by_fold(self) -> list[tuple[np.ndarray, _Fitted]]:
        folds = self._folds
        return [(np.flatnonzero(folds == fold), self._fitted(folds != fold)) for fold in np.unique(folds[folds >= 0])]

    @cached_property
    def _trial(self) -> Trial:
        """Each example as it is, then each as if its class had no photos, weighed by how many classes have none."""
        (samples, labels, *_), alone = self._examples, np.flatnonzero(self._folds < 0)
        parts = [*self._by_fold, (alone, self.whole)]
        trials = [Trial.of(samples.take(at), by.photos, self._kinds, labels[at]) for at, by in parts]
        trials[-1] = trials[-1].without_own_photos()
        as_is = Trial.joined(trials).take(np.argsort(np.concatenate([at for at, _ in parts])))
        assert self.whole.photos is not None
        lacking, weights = np.mean(self.whole.photos.counts == 0), self._weights * self._is_fair
        weights = np.append((1 - lacking) * weights, lacking * weights * self._is_described[labels])
        return replace(Trial.joined([as_is, as_is.without_own_photos()]), weights=weights)

    def _fitted(self, chosen: np.ndarray) -> _Fitted:
        points, labels = self._examples.samples.points[chosen], self._examples.labels[chosen]
        added = ClassSums.of(Rows(points), labels, len(self._seen))
        sums = self._training + added if len(labels) else self._training
        own = sums if self._start.uses_training else added
        return _Fitted(
            sums, ClassMeans(Space.of(sums, self._start.centre), own.means, own.counts) if own.counts.any() else None
        )

    def _before(self, samples: Described, by: _Fitted, strengths: Strengths) -> np.ndarray:
        return self._logits(Trial.of(samples, by.photos, self._kinds), strengths)

    def _logits(self, trial: Trial, strengths: Strengths) -> np.ndarray:
        return trial.logits(strengths) - self._extra(strengths)

    def _extra(self, strengths: Strengths) -> np.ndarray:
        extra = (self._start.final_penalty - self._start.penalty) / strengths.temperature
        return np.asarray(extra * self._seen, np.float32)


def _folds(labels: np.ndarray, groups: np.ndarray, trained_counts: np.ndarray) -> np.ndarray:
    """Deals each class's groups out in turn. A class's only photo gets -1, and is never held out."""
    pairs, members = np.unique(np.stack([labels.astype(np.uint64), groups]), axis=1, return_inverse=True)
    owners = pairs[0].astype(int)
    ranks, sizes = np.arange(len(owners)) - np.searchsorted(owners, owners), np.bincount(owners)[owners]
    return np.where(sizes + trained_counts[owners] > 1, ranks % FOLDS, -1)[members.ravel()]
