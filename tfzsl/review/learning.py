"""Learns a classifier from the labels of some of a heap's photos, and from the rest of the heap."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Generic, NamedTuple

import numpy as np

from tfzsl.classifier import class_changes, unlabelled
from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.examples import relearnt, with_labelled
from tfzsl.classifier.new_classes import new_classes
from tfzsl.classifier.photos import ClassSums, Examples
from tfzsl.classifier.state import State
from tfzsl.errors import InputError
from tfzsl.review.heap import Heap

# Each photo's class by its place in the heap, or None for a photo of no listed class.
Labels = dict[int, str | None]
_FOLDS = 5


class Suspect(NamedTuple):
    """A labelled photo, the best class without its label, and how much likelier that is than the label."""

    photo: int
    label: str
    suggested: str
    doubt: float


class Learner(Generic[State]):
    """Always starts from the same classifier, so the result depends on the labels and not on their history."""

    def __init__(self, base: State, heap: Heap) -> None:
        assert base.photos is not None
        others = base.photos.examples.take(~np.isin(base.photos.examples.digests, heap.digests))
        base = replace(base, scorer=base.scorer.without_terms("pool"), photos=replace(base.photos, examples=others))
        self.base, self._heap, self._named = relearnt(base), heap, dict[tuple[str, ...], State]()
        trained = zip(*map(np.ndarray.tolist, base.trained_on), strict=True) if base.trained_on else ()
        name_of = {digest: base.classes.names[label] for digest, label in trained if label >= 0}
        self._trained_as = [name_of.get(digest) for digest in heap.digests.tolist()]

    def learn(self, labels: Labels) -> State:
        # A training sample is already counted, unless its label has changed.
        new = {photo: name for photo, name in labels.items() if name and name != self._trained_as[photo]}
        state, heap = self._with_examples(self._with_names(labels.values()), new), self._heap
        rest = np.setdiff1d(np.arange(len(heap)), list(labels))
        if not len(rest):
            return state
        return unlabelled.adapted(state, heap.rows.take(rest), heap.digests[rest], np.ones_like(state.seen))[0]

    def suspects(self, labels: Labels) -> list[Suspect]:
        """Returns every labelled photo, most doubtful first. Each is judged by a classifier that lacks its label."""
        named = {photo: name for photo, name in labels.items() if name}
        base, photos, found = self._with_names(named.values()), np.array(sorted(named, key=named.__getitem__)), []
        if base.photos and 2 * sum(self._trained_as[photo] is not None for photo in named) > len(named):
            # The class means of training hold these very photos, which would vouch for their own labels.
            nothing = ClassSums.of(self._heap.rows, np.empty(0, int), len(base.classes), base.photos.scaling)
            base = replace(base, photos=replace(base.photos, training=nothing))
        for held_out in filter(len, (photos[fold::_FOLDS] for fold in range(_FOLDS))):
            state = self._with_examples(
                base, {photo: named[photo] for photo in np.setdiff1d(photos, held_out).tolist()}
            )
            guesses, names = Guesses.of(state, self._heap.rows.take(held_out)), state.classes.names
            for photo, classes, chances in zip(held_out.tolist(), guesses.classes, guesses.probabilities, strict=True):
                likely = dict(zip((names[each] for each in classes), chances.tolist(), strict=True))
                # A class that has no other photo and no description gives nothing to judge by.
                own = likely.pop(named[photo], chances[-1] / 2 if named[photo] in names else 1.0)
                rival = next(iter(likely), named[photo])
                doubt = float(np.log(likely.get(rival, 0.0) + 1e-12) - np.log(own + 1e-12))
                found.append(Suspect(photo, named[photo], rival, doubt))
        return sorted(found, key=lambda each: -each.doubt)

    def _with_examples(self, state: State, labels: dict[int, str]) -> State:
        if not labels:
            return state
        photos, numbers = np.array(list(labels)), {name: at for at, name in enumerate(dict.fromkeys(labels.values()))}
        given = Examples(
            self._heap.rows.read(photos),
            np.array([numbers[name] for name in labels.values()]),
            self._heap.digests[photos],
        )
        return with_labelled(state, list(numbers), given)

    def _with_names(self, names: Iterable[str | None]) -> State:
        """With a text tower, the name of a class that was added describes it too."""
        added = tuple(sorted(set(filter(None, names)) - set(self.base.classes.names)))
        if not (added and self.base.classes.tower):
            return self.base
        if added not in self._named:
            self._named[added] = self.base
            with suppress(InputError):  # The tower may be on another machine. The examples then have to do.
                table = new_classes(list(added), self.base.classes, None, None, None, None)
                self._named[added] = class_changes.extended(self.base, table)
        return self._named[added]
