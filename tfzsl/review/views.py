"""What the review page shows, as JSON values. Each public method takes what the page sent."""

import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfzsl.errors import InputError
from tfzsl.review.learning import Labels, Suspect
from tfzsl.review.session import Question, Review

Json = dict[str, Any]
_PHOTOS_IN_GRID, _SUSPECTS_SHOWN = 60, 60
# Answered photos are the hard ones, so a rival that is only a little likelier is no sign of a slip.
_DOUBT = math.log(4)
_OUT_OF_DATE = "This page is out of date. Load it again."


class Views:
    """`changed` is called after each answer. Photos are named from `root` on."""

    def __init__(self, review: Review, root: Path, changed: Callable[[], None]) -> None:
        self.review, self._root, self._changed = review, root, changed
        self._suspects: tuple[Labels, list[Suspect]] = ({}, [])
        self._judging = threading.Lock()

    def state(self, asked: Json, question: Question | None = None) -> Json:
        review = self.review
        question = question or review.question(bool(asked.get("only_checks")))
        if review.is_learning:
            self._changed()
        accuracy, shown = review.accuracy(), None
        if question:
            guess = {"likely": review.learnt.likely(question.photo), "how": question.how}
            shown = self._photo(question.photo) | guess
        return {
            "question": shown,
            "photos": len(review.heap),
            "answered": sum(step.verdict != "skipped" for step in review.standing.answered.values()),
            "accuracy": accuracy and accuracy._asdict(),
            "is_learning": review.is_learning,
            "can_undo": review.can_undo,
            "names": review.class_names(),
        }

    def answer(self, asked: Json) -> Json:
        keys, how, verdict, label = map(asked.get, ("photos", "how", "verdict", "label"))
        places = self.review.heap.places
        if not (isinstance(keys, list) and keys and all(isinstance(key, str) and key in places for key in keys)):
            raise InputError(_OUT_OF_DATE)
        if how not in ("asked", "random", "picked") or verdict not in ("class", "none", "skipped"):
            raise InputError(_OUT_OF_DATE)
        self.review.answer([places[key] for key in keys], how, verdict, label if isinstance(label, str) else None)
        self._changed()
        return self.state(asked)

    def undo(self, asked: Json) -> Json:
        question = self.review.undo()
        self._changed()
        return self.state(asked, question)

    def classes(self, _: Json) -> list[Json]:
        found, labels = self.review.sorted_heap(), self.review.standing.labels()
        return [
            {"name": name, "photos": len(found[name]), "labelled": sum(photo in labels for photo in found[name])}
            for name in (*self.review.class_names(), None)
        ]

    def grid(self, asked: Json) -> Json:
        name, start = asked.get("name"), asked.get("start", 0)
        if not (isinstance(name, str | None) and isinstance(start, int)):
            raise InputError(_OUT_OF_DATE)
        photos, labels, learnt = self.review.sorted_heap()[name], self.review.standing.labels(), self.review.learnt
        shown = [
            self._photo(photo) | {"is_labelled": photo in labels, "probability": learnt.likely(photo)[0][1]}
            for photo in photos[start : start + _PHOTOS_IN_GRID]
        ]
        return {"photos": shown, "total": len(photos), "step": _PHOTOS_IN_GRID}

    def suspects(self, _: Json) -> Json:
        """The labels are judged again only if some are new, so that going down the list needs no waiting."""
        standing = self.review.standing
        labels = standing.labels()
        with self._judging:
            if not labels.keys() <= self._suspects[0].keys():
                self._suspects = labels, self.review.learner.suspects(labels)
        still = [
            each
            for each in self._suspects[1]
            if each.doubt > _DOUBT and labels.get(each.photo) == each.label and each.photo not in standing.confirmed
        ]
        shown = [self._photo(each.photo) | each._asdict() for each in still[:_SUSPECTS_SHOWN]]
        return {"photos": shown, "total": len(still), "labelled": len(labels)}

    def _photo(self, photo: int) -> Json:
        name = str(self.review.heap.paths[photo].relative_to(self._root))
        return {"key": self.review.heap.keys[photo], "name": name.encode(errors="replace").decode()}
