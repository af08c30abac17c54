"""One review: takes answers, learns from them, and chooses the next question."""

import threading
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, NamedTuple

import numpy as np

from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.state import State
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.review.accuracy import Accuracy, heap_accuracy
from tfzsl.review.answers import Answers, How, Step, Verdict
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Labels, Learner
from tfzsl.review.standing import Standing

_CHECK_EVERY, _QUEUED, _LONGEST_NAME = 5, 50, 200


class Question(NamedTuple):
    photo: int
    how: How


class Learnt(NamedTuple):
    """What the classifier made of the heap when it had `labels`."""

    labels: Labels
    names: tuple[str, ...]
    guesses: Guesses
    queue: list[int]

    def likely(self, photo: int) -> list[tuple[str, float]]:
        classes, chances = self.guesses.classes[photo], self.guesses.probabilities[photo]
        return [(self.names[each], chance) for each, chance in zip(classes, chances.tolist(), strict=True)]


class Review(Generic[State]):
    """Answering is quick and learning is not, so `relearn` may run in another thread while answers come in.

    The classifier that chooses the questions treats the random checks as unlabelled, exactly like the photos that
    they stand for. When a question comes to one, its answer is used, and it is a check no longer. So those that are
    left are a fair sample of the unanswered photos, however many hard ones have been taken out.
    """

    def __init__(self, base: State, heap: Heap, answers: Answers, given: dict[int, str], seed: int = 0) -> None:
        self.heap, self.learner, self._answers, self._given = heap, Learner(base, heap), answers, given
        self._lock = threading.RLock()
        # Hashed keys give the same order after a restart, wherever the photos have moved.
        by_key = np.argsort(heap.digests)
        self._shuffled = np.random.default_rng([seed, int(heap.identity, 16)]).permutation(by_key).tolist()
        self.standing = Standing.of(answers, heap, given)
        self._commit(self._with_edits())
        self.learnt = self._learn(self.standing.labels(with_checks=False))

    @property
    def is_learning(self) -> bool:
        return self.learnt.labels != self.standing.labels(with_checks=False)

    @property
    def can_undo(self) -> bool:
        return bool(self._answers.steps)

    def class_names(self) -> list[str]:
        answered = (step.label for step in self.standing.answered.values() if step.label)
        return list(dict.fromkeys([*self.learner.base.classes.names, *answered]))

    def relearn(self) -> None:
        if self.is_learning:
            self.learnt = self._learn(self.standing.labels(with_checks=False))

    def question(self, only_checks: bool = False) -> Question | None:
        """Every fifth question is a random check. None once every photo is answered or skipped."""
        with self._lock:
            asked = sum(step.how in ("asked", "random") for step in self._answers.steps)
            for photo in () if only_checks or asked % _CHECK_EVERY == _CHECK_EVERY - 1 else self.learnt.queue:
                if (step := self.standing.answered.get(photo)) is None:
                    return Question(photo, "asked")
                if photo in self.standing.checks and step.verdict != "skipped":
                    self._commit([*self._with_edits(), step._replace(how="reused")])
            return None if (check := self._next_check()) is None else Question(check, "random")

    def answer(self, photos: Sequence[int], how: How, verdict: Verdict, label: str | None = None) -> None:
        """It is on disk when this returns."""
        with self._lock:
            steps = self._with_edits()
            if how == "random" and list(photos) != [self._next_check()]:
                how = "picked"  # The page was out of date.
            self._commit([*steps, self._step(photos, how, verdict, self._spelt(label) if verdict == "class" else None)])

    def undo(self) -> Question | None:
        """Takes the last answer back, and returns its question if it had one."""
        with self._lock:
            steps = self._with_edits()
            last = max((at for at, step in enumerate(steps) if step.how != "reused"), default=None)
            if last is None:
                return None
            self._commit(steps[:last])
            photo = self.heap.places.get(next(iter(steps[last].photos)))
            return None if photo is None or steps[last].how == "picked" else Question(photo, steps[last].how)

    def accuracy(self) -> Accuracy | None:
        standing, learnt = self.standing, self.learnt
        skipped = {photo for photo, step in standing.answered.items() if step.verdict == "skipped"}
        outcomes = [
            standing.answered[photo].label == self._guess(photo, learnt)
            for photo in standing.checks - skipped
            # After an undo, the classifier may still know a check's label for a moment.
            if learnt.labels.get(photo) == self._given.get(photo)
        ]
        unanswered, right = len(self.heap) - len(standing.answered) + len(skipped), sum(outcomes)
        doubtful = len(standing.checks & skipped)
        return heap_accuracy(len(self.heap), unanswered, right, len(outcomes) - right, doubtful, standing.picked)

    def sorted_heap(self) -> dict[str | None, list[int]]:
        """Returns each class's photos: the least sure first, and the labelled last. None has those of no class."""
        labels, learnt, found = self.standing.labels(), self.learnt, defaultdict(list)
        for photo in sorted(np.argsort(learnt.guesses.probabilities[:, 0]).tolist(), key=labels.__contains__):
            found[labels[photo] if photo in labels else self._guess(photo, learnt)].append(photo)
        return found

    def _guess(self, photo: int, learnt: Learnt) -> str | None:
        best = None if learnt.guesses.is_unknown[photo] else learnt.names[learnt.guesses.classes[photo, 0]]
        return self._given.get(photo, best)

    def _next_check(self) -> int | None:
        return next((photo for photo in self._shuffled if photo not in self.standing.answered), None)

    def _learn(self, labels: Labels) -> Learnt:
        state, standing = self.learner.learn(labels), self.standing
        guesses, passed = Guesses.of(state, self.heap.rows), standing.answered.keys() - standing.checks
        open_photos = np.setdiff1d(np.arange(len(self.heap)), [*labels, *passed])
        return Learnt(labels, state.classes.names, guesses, guesses.most_telling(open_photos, _QUEUED))

    def _spelt(self, label: str | None) -> str:
        """Returns a class's name as it is listed, or a new class's name."""
        name, known = unicodedata.normalize("NFC", " ".join((label or "").split())), self.class_names()
        if label in known:
            return label
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} ordinary characters.")
        return name if (row := ClassIndex(known, "the classifier").find(name)) is None else known[row]

    def _step(self, photos: Sequence[int], how: How, verdict: Verdict, label: str | None) -> Step:
        paths = {self.heap.keys[photo]: str(self.heap.paths[photo]) for photo in photos}
        return Step(how, verdict, label, paths, self.heap.identity)

    def _with_edits(self) -> list[Step]:
        """Returns the steps, and further ones for whatever was changed in the table by hand."""
        steps, table = list(self._answers.steps), self._answers.edited_table()
        if table is None:
            return steps
        labels, changes = self.standing.labels(), defaultdict(list)
        for photo, path in enumerate(self.heap.paths):
            step = self.standing.answered.get(photo)
            written_as = Path(step.photos[self.heap.keys[photo]]) if step else path
            if (label := table.get(path, table.get(written_as))) not in (None, labels.get(photo)):
                changes[self._spelt(label)].append(photo)
            elif label is None and step and step.label and written_as == path:
                steps.append(self._step([photo], "picked", "withdrawn", None))
        return steps + [self._step(photos, "picked", "class", label) for label, photos in changes.items()]

    def _commit(self, steps: list[Step]) -> None:
        after = Answers(steps=steps)
        standing, heap = Standing.of(after, self.heap, self._given), self.heap
        table = elsewhere(after, heap)
        table |= {heap.paths[photo]: label for photo, label in standing.labels().items() if label}
        self._answers.write(steps, table)
        self.standing = standing


def elsewhere(answers: Answers, heap: Heap) -> dict[Path, str]:
    """Returns the labels of photos from earlier heaps that are still on disk."""
    others = ((Path(step.photos[key]), step.label) for key, step in answers.latest().items() if key not in heap.places)
    return {path: label for path, label in others if label and path.is_file()}
