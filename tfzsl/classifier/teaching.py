"""Hands a classifier's photos to the learner, and turns what it learnt into terms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfzsl.classifier.inputs import digests_of
from tfzsl.classifier.scorer import HEAP, Scorer
from tfzsl.classifier.terms.photos import HeapTerm, LabelledTerm
from tfzsl.data.checks import some
from tfzsl.data.rows import Rows
from tfzsl.learning.learner import Labelled, Learnt, Members, learn
from tfzsl.learning.strengths import Described, kinds_of
from tfzsl.models.preparation.layer import Preparation

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

# A larger heap is learnt from a random part of it, which bounds time and memory.
_MOST_MEMBERS, _MOST_MEMBER_SCORES = 20_000, 20_000_000


class Unlabelled(NamedTuple):
    """A heap's features and digests. They stay in memory, so that later changes can learn from them again."""

    rows: Rows
    digests: np.ndarray


@dataclass(frozen=True, eq=False)
class Taught:
    """The result of learning.

    Attributes:
        offered: How many photos of the heap the learner was given.
        keys: The digests of the features of its `members`.
    """

    scorer: Scorer
    learnt: Learnt
    members: Members | None = None
    offered: int = 0
    keys: np.ndarray | None = None

    def own_gains(self, features: np.ndarray) -> np.ndarray | None:
        """Returns what those samples that are members add to their own scores."""
        if self.members is None or self.keys is None or HEAP not in self.scorer.terms:
            return None
        keys, order = digests_of(Rows(features)), np.argsort(self.keys)
        places = order[np.searchsorted(self.keys, keys, sorter=order) % len(order)]
        gains = self.members.own_gains[places] * (self.keys[places] == keys)[:, None]
        return np.asarray(gains * self.learnt.strengths.temperature, np.float32)

    def heap_in_words(self, names: tuple[str, ...]) -> str:
        if self.members is None:
            return "The unlabelled samples change nothing: each one has a label, or is a test sample."
        places, _, before, after = self.members
        if not len(places):
            return "The unlabelled samples change nothing: none of them looks like a listed class."
        if self.learnt.heap is None:
            return (
                "The unlabelled samples change nothing: they seem to lack many of the classes, which would then take "
                "samples from the others. List only the classes that they hold, or label a few of each."
            )
        said = f"Adapted to {len(after):,} unlabelled samples. Answers that changed: {np.sum(before != after):,}."
        said += f" Left out, as of no listed class: {left:,}." if (left := self.offered - len(places)) else ""
        if empty := [repr(names[each]) for each in np.setdiff1d(np.arange(len(names)), after)]:
            said += f" Classes that found none ({len(empty):,}): {some(empty)}."
        return said


def taught(classifier: "Classifier", learnt: Learnt | None = None) -> Taught:
    """Learns, unless a file has given what was `learnt`."""
    description, heap, examples = classifier.description, classifier.heap, classifier.examples
    start, scaling, is_described = classifier.start, classifier.scaling, classifier.classes.is_described
    assert start is not None and scaling is not None
    if start.centre is None and is_described.any():  # No training has fixed what the average description is.
        description = description.averaged_anew(is_described)
    if learnt is not None:
        return Taught(_with_terms(description, classifier, learnt), learnt)
    penalties, rows = start.penalty * classifier.seen, Rows(examples.features[:0])
    if isinstance(heap, Unlabelled):
        places = np.intersect1d(classifier.without_label(heap.digests), _outside(heap.digests, classifier.of_no_class))
        most = min(_MOST_MEMBERS, _MOST_MEMBER_SCORES // len(penalties))
        rows = heap.rows.take(places[np.argsort(heap.digests[places])][:most])
    samples, trained_as = described(description, scaling, Rows(examples.features), penalties), classifier.trained_as
    labelled = Labelled(samples, examples.labels, examples.digests, examples.groups, trained_as(examples.digests))
    kept = None if isinstance(heap, Unlabelled) else heap
    given = described(description, scaling, rows, penalties) if len(rows) else kept
    learnt, members = learn(start, classifier.seen, is_described, labelled, given)
    keys = members and digests_of(rows.take(members.places))
    return Taught(_with_terms(description, classifier, learnt), learnt, members, len(rows), keys)


def described(description: Scorer, scaling: Preparation, rows: Rows, penalties: np.ndarray) -> Described:
    """Returns some samples as the learner takes them."""
    if not len(rows):
        return Described(*(np.empty((0, width), np.float32) for width in (rows.width, len(penalties), 1)))
    scores, baseline, _ = map(np.concatenate, zip(*description.subtotals(rows), strict=True))
    points = np.concatenate([scaling.scaled(block) for block in rows.blocks()])
    return Described(points, scores - baseline - penalties.astype(np.float32), baseline)


def _with_terms(scorer: Scorer, classifier: "Classifier", learnt: Learnt) -> Scorer:
    start, scaling, is_described = classifier.start, classifier.scaling, classifier.classes.is_described
    assert start is not None and scaling is not None
    temperature, seen = learnt.strengths.temperature, classifier.seen

    def weights(vectors: np.ndarray, offsets: np.ndarray, **others: np.ndarray) -> dict[str, np.ndarray]:
        named = {"vector": temperature * vectors, "offset": temperature * offsets, **others}
        return {name: np.asarray(values, np.float32) for name, values in named.items()}

    if learnt.photos is not None:
        space, means, counts = learnt.photos
        kept, match, offsets = learnt.strengths.weights(counts, space.centre.floor, kinds_of(seen, is_described))
        marked = ~is_described & is_described.any()
        own = weights(match[:, None] * space(means), offsets, kept=kept, marked=marked, penalty=start.penalty * seen)
        scorer = scorer.with_term("photos", LabelledTerm.of(scaling, space), own)
    if learnt.heap is not None and learnt.heap_weights is not None:
        share, vectors, offsets, listed = learnt.heap_weights
        own = weights(
            vectors, offsets, kept=np.full(len(seen), share), marked=listed, penalty=start.final_penalty * seen
        )
        scorer = scorer.with_term(HEAP, HeapTerm.of(scaling, learnt.heap.space), own)
    return scorer


def _outside(digests: np.ndarray, others: dict[int, tuple[str, ...]]) -> np.ndarray:
    return np.flatnonzero(~np.isin(digests, np.fromiter(others, np.uint64, len(others))))
