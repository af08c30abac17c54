"""One review: takes answers, learns from them, and chooses the next question."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tfzsl.errors import InputError
from tfzsl.evaluation.precision import Proof, prove
from tfzsl.review import checks
from tfzsl.review.accuracy import Accuracy, heap_accuracy
from tfzsl.review.answers.log import Entry, How
from tfzsl.review.answers.standing import Standing, renamed, renaming, spelt
from tfzsl.review.answers.stored import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner, Learnt, with_next_fold
from tfzsl.review.noticing import gone, noticed

Verdict = Literal["class", "none", "skipped"]
_CHECK_EVERY = 5
# While the heap is being read, it is learnt from again whenever it has grown by this factor.
_GROWTH = 1.1


class Question(NamedTuple):
    photo: int
    how: How


class Review:
    """Answering is quick and learning is not, so `learn_more` may run in another thread while answers come in.

    Args:
        read: Returns the photos that are read so far, in the order of checks, and whether they are all.
        by_folder: The labels that photos have by their folders.
        precision: What the random checks should prove.
    """

    def __init__(
        self,
        learner: Learner,
        answers: Answers,
        read: Callable[[], tuple[Heap, bool]],
        by_folder: Mapping[Path, str] | None = None,
        precision: float | None = None,
    ) -> None:
        self.learner, self.answers, self.precision, self._by_folder = learner, answers, precision, by_folder or {}
        self._lock, self._read = threading.RLock(), read
        self._accuracy: Accuracy | None = None
        self.problem, self.learnt = "", self._learn(None)

    @property
    def standing(self) -> Standing:
        return self.answers.standing

    @property
    def heap(self) -> Heap:
        return self.learnt.heap

    @property
    def is_learning(self) -> bool:
        return self._is_behind() or bool(self.learnt.stale)

    def learn_more(self) -> None:
        """Learns the latest answers, and judges one fold of the checks again. Repeat it while `is_learning`."""
        self.learn_answers()
        if self.learnt.stale:
            self.learnt = with_next_fold(self.learnt)

    def learn_answers(self) -> None:
        if self._is_behind():
            self.learnt = self._learn(self.learnt)

    def class_names(self) -> list[str]:
        return list(dict.fromkeys([*self.learner.names(self.standing), *self.standing.labels.values()]))

    def likely(self, photo: int) -> list[tuple[str, float]]:
        """The best classes, as they are called now, also while a renaming is not yet learnt."""
        learnt, chances = self.learnt, defaultdict[str, float](float)
        later = renaming(learnt.standing.renames, self.standing.renames)
        for each, chance in zip(learnt.guesses.classes[photo], learnt.guesses.probabilities[photo], strict=True):
            chances[renamed(learnt.classifier.classes.names[each], later)] += float(chance)
        return list(chances.items())

    def is_open(self, photo: int) -> bool:
        """Whether a photo may be asked about, after any edits of the table."""
        self._add()
        key, standing = self.heap.keys[photo], self.standing
        return key not in standing.skipped and (key not in standing.answered or photo in self._reopened(self.learnt))

    def question(self, only_checks: bool = False) -> Question | None:
        """Every fifth question is a random check. None once every photo is answered or skipped."""
        with self._lock:
            self._add()
            learnt, standing, proof = self.learnt, self.standing, self.proof()
            keys, done = learnt.heap.keys, standing.answered | standing.skipped
            check = next((Question(photo, "random") for photo, key in enumerate(keys) if key not in done), None)
            is_turn = standing.questions % _CHECK_EVERY == _CHECK_EVERY - 1
            if check and (only_checks or is_turn or (proof and proof.more_checks)):
                return check
            # Whether a photo was read early depends on its place among the checks, so it must stay in their sample.
            how: How = "asked" if learnt.is_whole else "early"
            reopened = (photo for photo in self._reopened(learnt) if keys[photo] not in standing.skipped)
            if (photo := next(reopened, None)) is not None:
                return Question(photo, "early")
            for place, photo in enumerate(learnt.queue):
                if keys[photo] not in done:
                    passed = {keys[each] for each in learnt.queue[:place]} - standing.asked
                    if passed and learnt.is_whole:
                        self._add(Entry("reached", paths={key: standing.paths[key] for key in sorted(passed)}))
                    return Question(photo, how)
            return check

    def answer(self, photos: Sequence[int], how: How, verdict: Verdict, label: str | None = None) -> None:
        """It is on disk when this returns."""
        with self._lock:
            heap, names = self.heap, self.class_names()
            paths: dict[str, str | None] = {heap.keys[photo]: str(heap.paths[photo]) for photo in photos}
            if verdict == "class":
                labels: dict[str, str | None] = dict.fromkeys(paths, spelt(label or "", names))
                self.learner.kept.keep([heap.keys[photo] for photo in photos], heap.rows.read(np.array(photos)))
                self._add(Entry("label", how, paths, labels))
            else:
                self._add(Entry("none", how, paths, classes=names) if verdict == "none" else Entry("skip", how, paths))

    def rename(self, old: str, typed: str) -> bool:
        """Merges the two classes if the new name is one already. Returns whether anything changed."""
        with self._lock:
            if old not in (names := self.class_names()):
                raise InputError(f"There is no class {old!r} any more. Load the page again.")
            new = spelt(typed, others := [name for name in names if name != old])
            if others == [new]:
                raise InputError("That would leave one class, and a classifier needs two. Add another first.")
            if new != old:
                self._add(Entry("merge" if new in names else "rename", "picked", classes=[old, new]))
            return new != old

    def undo(self) -> Entry | None:
        """Takes the last action back, and returns it."""
        with self._lock:
            self._add()
            if (last := self.standing.last_action) is None:
                return None
            self._add(Entry("undo", number=last))
            return self.answers.entries[last]

    def accuracy(self) -> Accuracy | None:
        """The last figure stands while some checks wait to be judged."""
        learnt, standing = self.learnt, self.standing
        if self._is_judged(learnt, standing):
            self._accuracy = heap_accuracy(learnt.heap, standing, learnt.blind)
        return self._accuracy

    def proof(self) -> Proof | None:
        learnt, standing = self.learnt, self.standing
        if self.precision is None:
            return None
        photos = [photo for photo in checks.for_precision(learnt.heap, standing) if learnt.blind.names[photo]]
        found = checks.outcomes(learnt.heap, standing, learnt.blind, photos)
        is_open = np.array([key not in standing.known for key in learnt.heap.keys]) & ~learnt.guesses.is_unknown
        counts = ~found.is_unknown
        chances = learnt.guesses.probabilities[is_open, 0]
        return prove(self.precision, chances, found.probabilities[counts], found.right[counts])

    def sorted_heap(self) -> dict[str | None, list[int]]:
        """Returns each class's photos: the least sure first, and the labelled last. None has those of no class."""
        learnt, standing, found = self.learnt, self.standing, defaultdict[str | None, list[int]](list)
        keys, reopened = learnt.heap.keys, set(self._reopened(learnt))
        later = renaming(learnt.standing.renames, standing.renames)
        by_chance = np.argsort(learnt.guesses.probabilities[:, 0], kind="stable").tolist()
        for photo in sorted(by_chance, key=lambda photo: keys[photo] in standing.known and photo not in reopened):
            is_known = keys[photo] in standing.known and photo not in reopened
            found[standing.labels.get(keys[photo]) if is_known else renamed(learnt.best(photo), later)].append(photo)
        return found

    def _reopened(self, learnt: Learnt) -> list[int]:
        """The photos of no class that now look like a class which was added after that answer."""
        known, places = self.standing.known, learnt.heap.places
        if learnt.standing.renames != self.standing.renames:
            return []
        against = {places[key]: each for key, each in known.items() if isinstance(each, tuple) and key in places}
        return [photo for photo, names in against.items() if learnt.best(photo) not in (None, *names)]

    def _is_judged(self, learnt: Learnt, standing: Standing) -> bool:
        is_named_alike = learnt.standing.renames == standing.renames
        return is_named_alike and all(learnt.blind.names[np.concatenate(checks.folds(learnt.heap, standing))])

    def _is_behind(self) -> bool:
        (heap, is_whole), learnt = self._read(), self.learnt
        has_grown = is_whole != learnt.is_whole or len(heap) >= _GROWTH * len(learnt.heap)
        return has_grown or not learnt.standing.teaches_the_same(self.standing)

    def _add(self, *entries: Entry) -> None:
        with self._lock:
            self.answers.classes = self.learner.names(self.standing)
            self.answers.add(*entries)

    def _learn(self, before: Learnt | None) -> Learnt:
        (heap, is_whole), kept = self._read(), self.learner.kept
        if before is None or (heap, is_whole) != (before.heap, before.is_whole):
            with self._lock:
                self._add(*noticed(heap, self.standing, self._by_folder, self.learner))
            if is_whole:
                self._add(*gone(heap, self.standing))
        standing = self.standing
        photos = [heap.places[key] for key in standing.labels.keys() - kept.rows.keys() if key in heap.places]
        with self._lock:
            kept.keep([heap.keys[photo] for photo in photos], heap.rows.read(np.array(photos, int)))
        if is_whole:
            elsewhere = kept.read_missing(standing)
            with self._lock:
                kept.keep(*elsewhere)
        return self.learner.learn(standing, heap, is_whole, before)
