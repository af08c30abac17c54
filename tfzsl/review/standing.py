"""Where a review stands after some steps: which labels count, and which are held out as checks."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from tfzsl.review.answers import Answers, Step
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Labels


@dataclass(frozen=True, eq=False)
class Standing:
    """Photos go by their places in the heap.

    Attributes:
        given: The labels that photos came with, by their folders or as examples. Nobody has checked those here.
        answered: The step that counts for each photo that was answered or skipped.
        checks: The random checks that still stand for the unanswered photos.
        picked: How many photos were chosen by hand since the first of those.
        confirmed: The photos that were given the same label twice.
    """

    given: dict[int, str]
    answered: dict[int, Step]
    checks: set[int]
    picked: int
    confirmed: set[int]

    @classmethod
    def of(cls, answers: Answers, heap: Heap, given: dict[int, str]) -> Self:
        answered = {heap.places[key]: step for key, step in answers.latest().items() if key in heap.places}
        checks, picked, since_check = set(), 0, 0
        times: Counter[tuple[int, str | None]] = Counter(given.items())
        for step in reversed(answers.steps):
            photos = [heap.places[key] for key in step.photos if key in heap.places]
            times.update((photo, step.label) for photo in photos if step.how != "reused")
            if step.how == "picked":
                since_check += len(photos)
            # A check says nothing of photos that came later, and little once most others were picked over.
            elif step.how == "random" and step.heap == heap.identity and since_check <= len(heap) - len(answered):
                checks |= {photo for photo in photos if answered.get(photo) is step}
                picked = since_check
        confirmed = {photo for photo, step in answered.items() if times[photo, step.label] > 1}
        return cls(given, answered, checks, picked, confirmed)

    def labels(self, with_checks: bool = True) -> Labels:
        left_out = () if with_checks else self.checks
        steps = self.answered.items()
        return self.given | {at: step.label for at, step in steps if step.verdict != "skipped" and at not in left_out}
