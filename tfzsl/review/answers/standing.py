"""Where a review stands after some entries of its log."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.review.answers.log import GIVEN, Entry

# A class, or the classes of which it is none, or None once withdrawn.
Answer = str | tuple[str, ...] | None
_LONGEST_NAME = 200
# These are invisible, but Persian and emoji need them.
_JOINERS = dict.fromkeys(map(ord, "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"))


class Standing:
    """Photos go by their keys.

    Attributes:
        answers: What a person last said of each photo. A skip takes no answer back.
        given: What photos came with, by their folders or as examples, before any renaming.
        paths: Where each photo was last seen.
        mentioned: The photos that ever had an answer or a label, also one that was taken back.
        asked: The photos that a question came to because they were hard.
        checks: The entry of each photo that was drawn as a random check.
        picked: The photos whose first answer was to no question.
        picked_before: For each check, how many of those there were when it was drawn.
        confirmed: The photos that were given the same label twice.
        last_action: The number of the entry that Undo would take back.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.version, self.questions = len(entries), 0
        self.answers, self.given = dict[str, Answer](), dict[str, Answer]()
        self.paths, self.renames = dict[str, str | None](), list[Entry]()
        self.skipped, self.asked, self.picked, self.confirmed = set[str](), set[str](), set[str](), set[str]()
        self.checks, self.picked_before = dict[str, Entry](), dict[str, int]()
        self.from_examples, self.mentioned = set[str](), set[str]()
        self.last_action: int | None = None
        undone = {entry.number for entry in entries if entry.kind == "undo"}
        for number, entry in enumerate(entries):
            self.paths |= entry.paths
            self.mentioned.update(entry.paths if entry.kind in ("label", "none") else ())
            if entry.how in GIVEN:
                self.given |= _answers_in(entry)
                self.from_examples.update(entry.paths if entry.how == "example" else ())
            elif entry.kind == "reached":
                self.asked |= {key for key in entry.paths if key in self.answers or key in self.skipped}
            elif entry.how and number not in undone:
                self._take(entry)
                self.last_action = number

    @cached_property
    def known(self) -> dict[str, str | tuple[str, ...]]:
        """What counts for each photo: its answer, or else what it came with."""
        given = {key: renamed(answer, self.renames) for key, answer in self.given.items()}
        return {key: answer for key, answer in (given | self.answers).items() if answer is not None}

    @cached_property
    def labels(self) -> dict[str, str]:
        return {key: answer for key, answer in self.known.items() if isinstance(answer, str)}

    @cached_property
    def answered(self) -> set[str]:
        return {key for key, answer in self.answers.items() if answer is not None}

    def teaches_the_same(self, other: "Standing") -> bool:
        return self is other or (self.known, self.renames) == (other.known, other.renames)

    def _take(self, entry: Entry) -> None:
        if entry.kind in ("rename", "merge"):
            self.renames.append(entry)
            self.answers = {key: renamed(answer, [entry]) for key, answer in self.answers.items()}
            return
        self.questions += entry.how in ("asked", "early", "random")
        for key in entry.paths:
            if entry.how == "random":
                self.checks.setdefault(key, entry)
                self.picked_before.setdefault(key, len(self.picked))
            elif entry.how == "asked":
                self.asked.add(key)
            elif entry.how != "early" and key not in self.answers:
                self.picked.add(key)
            if entry.kind == "skip":
                self.skipped.add(key)
        for key, answer in _answers_in(entry).items():
            before = self.answers.get(key, renamed(self.given.get(key), self.renames))
            (self.confirmed.add if answer == before else self.confirmed.discard)(key)
            self.answers[key] = answer
            self.skipped.discard(key)


def _answers_in(entry: Entry) -> dict[str, Answer]:
    return dict.fromkeys(entry.paths, tuple(entry.classes)) if entry.kind == "none" else {**entry.labels}


def renaming(had: Sequence[Entry], wanted: Sequence[Entry]) -> list[Entry]:
    """Returns the steps from one history of names to another. Only its labels bring a merged class back."""
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(had, wanted, strict=False))))
    undone = [Entry("rename", classes=each.classes[::-1]) for each in reversed(had[shared:]) if each.kind == "rename"]
    return [*undone, *wanted[shared:]]


def renamed(answer: Answer, renames: Iterable[Entry]) -> Any:
    for old, new in (entry.classes for entry in renames):
        if isinstance(answer, tuple):
            answer = tuple(new if name == old else name for name in answer)
        elif answer == old:
            answer = new
    return answer


def spelt(typed: str, names: Sequence[str]) -> str:
    """Returns a class's name as it is listed, or a new class's name."""
    if typed in names:
        return typed
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not (0 < len(name) <= _LONGEST_NAME and name.translate(_JOINERS).isprintable()):
        raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} ordinary characters.")
    return name if (row := ClassIndex(names, "the classifier").find(name)) is None else names[row]
