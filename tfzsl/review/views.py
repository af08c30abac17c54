"""What the review page shows, as JSON values. Each public method takes what the page sent."""

import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.errors import InputError
from tfzsl.review.answers.log import Entry
from tfzsl.review.learning import Learnt
from tfzsl.review.searching import best_matches
from tfzsl.review.session import Question, Review

Json = dict[str, Any]
_PHOTOS_IN_GRID, _SIMILAR_PHOTOS = 60, 3
_OUT_OF_DATE = "This page is out of date. Load it again."


class Views:
    """`changed` is called after each answer. Photos are named from `root` on, and `total` files were found there."""

    def __init__(self, review: Review, root: Path, total: int, changed: Callable[[], None]) -> None:
        self.review, self._root, self._total, self._changed = review, root, total, changed
        self._mapping = threading.Lock()

    def state(self, asked: Json, question: Question | None = None) -> Json:
        """`shown` is the photo that the page is asking about. It stays, with the latest suggestions."""
        review = self.review
        question = question or self._still_asked(asked.get("shown")) or review.question(bool(asked.get("only_checks")))
        if is_learning := review.is_learning:
            self._changed()
        learnt, standing, accuracy, proof = review.learnt, review.standing, review.accuracy(), review.proof()
        return {
            "question": question and self._photo(learnt, question.photo) | {"how": question.how},
            "photos": len(learnt.heap),
            "files": None if learnt.is_whole else self._total,
            "answered": len(standing.answered & learnt.heap.places.keys()),
            "accuracy": accuracy and accuracy._asdict(),
            "precision": proof and proof.in_words(),
            "is_learning": is_learning,
            "revision": [standing.last_action, learnt.standing.version, len(learnt.heap)],
            "can_undo": standing.last_action is not None,
            "names": review.class_names(),
            "takes_phrases": bool(learnt.classifier.classes.tower),
            "problem": review.answers.problem or review.problem,
        }

    def answer(self, asked: Json) -> Json:
        keys, how, verdict, label = map(asked.get, ("photos", "how", "verdict", "label"))
        if not (isinstance(keys, list) and keys and isinstance(label, str | None)):
            raise InputError(_OUT_OF_DATE)
        if how not in ("asked", "early", "random", "picked") or verdict not in ("class", "none", "skipped"):
            raise InputError(_OUT_OF_DATE)
        self.review.answer(list(map(self.place, keys)), how, verdict, label)
        return self._after_action(asked)

    def rename(self, asked: Json) -> Json:
        old, new = asked.get("old"), asked.get("new")
        if not (isinstance(old, str) and isinstance(new, str) and self.review.rename(old, new)):
            return self.state(asked)
        return self._after_action(asked)

    def undo(self, asked: Json) -> Json:
        if (entry := self.review.undo()) is None:
            return self.state(asked)
        self._changed()
        photo, question = self.review.heap.places.get(next(iter(entry.paths), "")), None
        if photo is not None and entry.how in ("asked", "early", "random"):
            question = Question(photo, entry.how)
        undone = {
            "said": f"Undone: {_in_words(entry)}",
            "renamed": entry.classes[::-1] if entry.kind == "rename" else None,
        }
        return self.state(asked, question) | undone

    def classes(self, _: Json) -> list[Json]:
        found, keys, known = self.review.sorted_heap(), self.review.heap.keys, self.review.standing.known
        return [
            {"name": name, "photos": len(found[name]), "labelled": sum(keys[each] in known for each in found[name])}
            for name in (*self.review.class_names(), None)
        ]

    def grid(self, asked: Json) -> Json:
        if not isinstance(name := asked.get("name"), str | None):
            raise InputError(_OUT_OF_DATE)
        return self._page(self.review.sorted_heap()[name], asked)

    def search(self, asked: Json) -> Json:
        """Ranks the heap by a `phrase`, or by how much it is `like` one of its photos."""
        learnt, phrase = self.review.learnt, asked.get("phrase")
        if isinstance(phrase, str) and phrase.strip():
            query = self.review.learner.base.text_features([phrase])[0]
        else:
            query = learnt.heap.rows.read(np.array([self.place(asked.get("like"))]))[0]
        return self._page(best_matches(learnt.heap.rows, query, len(learnt.heap))[0].tolist(), asked)

    def suspects(self, _: Json) -> Json:
        """A label that has changed, or was confirmed, leaves the list before the classifier has learnt that."""
        learnt, standing = self.review.learnt, self.review.standing
        still = [
            (photo, suggested)
            for photo, label, suggested in learnt.suspects
            if standing.labels.get(key := learnt.heap.keys[photo]) == label and key not in standing.confirmed
        ]
        shown = [self._photo(learnt, photo) | {"suggested": name} for photo, name in still[:_PHOTOS_IN_GRID]]
        return {"photos": shown, "total": len(still), "labelled": len(standing.labels.keys() & learnt.heap.places)}

    def why(self, asked: Json) -> Json:
        """What the best class's lead over the runner-up comes from, and the labelled photos most like this one."""
        learnt, photo = self.review.learnt, self.place(asked.get("key"))
        (found,) = learnt.classifier.explain(learnt.heap.rows.read(np.array([photo])), _SIMILAR_PHOTOS + 1)
        keys = {name: [f"{each.digest:016x}" for each in photos] for name, photos in found.similar.items()}
        similar = {
            name: [key for key in some if key != asked["key"] and (path := self.path(key)) and path.is_file()]
            for name, some in keys.items()
        }
        similar = {name: some[:_SIMILAR_PHOTOS] for name, some in similar.items()}
        reasons = {"top": found.top, "runner_up": found.runner_up, "shares": found.shares, "similar": similar}
        return self._photo(learnt, photo) | reasons

    def heat_map(self, photo: bytes) -> np.ndarray:
        with self._mapping:
            return self.review.learnt.classifier.heat_maps([photo])[0]

    def path(self, key: str) -> Path | None:
        """Where a photo of the heap, or a labelled one, was last seen."""
        if key in (learnt := self.review.learnt).heap.places:
            return learnt.heap.paths[learnt.heap.places[key]]
        path = learnt.classifier.photo_paths.get(int(key, 16)) if re.fullmatch("[0-9a-f]{16}", key) else None
        return Path(path) if path else None

    def place(self, key: object) -> int:
        if not isinstance(key, str) or key not in self.review.heap.places:
            raise InputError(_OUT_OF_DATE)
        return self.review.heap.places[key]

    def _still_asked(self, shown: object) -> Question | None:
        if not isinstance(shown, dict) or shown.get("how") not in ("asked", "early", "random"):
            return None
        photo = self.review.heap.places.get(str(shown.get("key")))
        return Question(photo, shown["how"]) if photo is not None and self.review.is_open(photo) else None

    def _after_action(self, asked: Json) -> Json:
        self._changed()
        entry = self.review.answers.entries[self.review.standing.last_action or 0]
        said = _in_words(entry)
        done = {"said": said[0].upper() + said[1:], "renamed": entry.classes if not entry.paths else None}
        return self.state(asked) | done

    def _page(self, photos: Sequence[int], asked: Json) -> Json:
        total = len(photos)
        if not isinstance(start := asked.get("start", 0), int):
            raise InputError(_OUT_OF_DATE)
        start, learnt = max(min(start, (total - 1) // _PHOTOS_IN_GRID * _PHOTOS_IN_GRID), 0), self.review.learnt
        shown = [self._photo(learnt, photo) for photo in photos[start : start + _PHOTOS_IN_GRID]]
        return {"photos": shown, "total": total, "start": start, "step": _PHOTOS_IN_GRID}

    def _photo(self, learnt: Learnt, photo: int) -> Json:
        standing, key, likely = self.review.standing, learnt.heap.keys[photo], self.review.likely(photo)
        return {
            "key": key,
            "name": str(learnt.heap.paths[photo].relative_to(self._root)).encode(errors="replace").decode(),
            "label": standing.labels.get(key),
            "is_labelled": key in standing.known,
            "likely": likely,
        }


def _in_words(entry: Entry) -> str:
    if entry.kind in ("rename", "merge"):
        return ("renamed “{}” to “{}”." if entry.kind == "rename" else "merged “{}” into “{}”.").format(*entry.classes)
    path = next(iter(entry.paths.values()))
    photos = Path(path).name if path and len(entry.paths) == 1 else f"{len(entry.paths):,} photos"
    photos = photos.encode(errors="replace").decode()
    if entry.how == "edited":
        return f"edited {photos} in labels.csv."
    if entry.kind == "label":
        return f"labelled {photos} as “{next(iter(entry.labels.values()))}”."
    return f"skipped {photos}." if entry.kind == "skip" else f"marked {photos} as of no listed class."
