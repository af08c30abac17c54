"""`tfzsl sort`: decides where each photo of a heap belongs, and lists what went where."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfzsl.classifier.classifier import NEEDS_VALIDATION, Classifier
from tfzsl.errors import InputError
from tfzsl.evaluation.precision import prove
from tfzsl.formats.companions import companions_of
from tfzsl.formats.csv_output import write_csv
from tfzsl.formats.sorted_record import UNKNOWN, UNSURE
from tfzsl.review.answers.log import is_review
from tfzsl.review.checks import random_checks
from tfzsl.review.heap import Heap
from tfzsl.workflows.sorted_folder import TABLE, Wanted, folder_names, place

_COLUMNS = ("path", "sorted_to", "class", "probability", "status")
_NOT_MEASURED = (
    "Nothing is sure, since no labelled photos show that this classifier is right often enough. "
    "Label some of these photos with `tfzsl review`, and sort with the folder that it writes."
)
Row = dict[str, Any]


@dataclass(frozen=True)
class Rules:
    """What decides a photo's status.

    Attributes:
        reject: As in `predict`. With 0, no photo is called unknown.
        least: The probability below which a photo is unsure. The default is what held-out photos have shown.
        precision: The share of the sure photos that random checks must prove right, in place of `least`.
    """

    reject: float
    least: float | None = None
    precision: float | None = None


class _Judgement(NamedTuple):
    """Which photos go into their class's folder, whether a measurement makes them sure, and what to tell the user."""

    is_accepted: np.ndarray
    is_measured: bool
    notes: list[str]


def sort(
    classifier: Classifier, run: Path, paths: list[Path], others: list[Path], out: Path, rules: Rules, link: bool
) -> tuple[Counter[str], list[str]]:
    """Returns how many files have each status, and notes on that. The caller is holding the folder.

    Args:
        run: Where the classifier is from. If that is a review, its random checks count.
        others: The heap's files that are not photos.
    """
    if rules.precision and not classifier.has_probabilities:
        raise InputError(f"--precision: {NEEDS_VALIDATION}")
    heap, folders = Heap.read(classifier, paths), folder_names(classifier.classes.names)
    rows, notes = decide(classifier, run, heap, rules)
    companions, wanted = companions_of(heap.paths, others), []
    for path, key, row in zip(heap.paths, heap.keys, rows, strict=True):
        folder = {"unsure": UNSURE, "unknown": UNKNOWN}.get(row["status"]) or folders[row["class"]]
        wanted.append(Wanted(path, key, folder, row["status"] == "labelled", companions.get(path, {})))
    copies, taken_along, earlier = place(out, wanted, link)
    for row, (name, copy) in zip(rows, copies.items(), strict=True):
        row |= {"path": copy.source, "sorted_to": name} | ({"status": "moved by hand"} if copy.by_hand else {})
    rows += [{"path": str(path), "sorted_to": name, "status": "companion"} for name, path in taken_along.items()]
    rows += [{"path": copy.source, "sorted_to": name, "status": "earlier"} for name, copy in earlier.items()]
    rows += [{"path": str(path), "status": "unreadable"} for path in sorted(set(paths) - set(heap.paths))]
    rows += [{"path": str(path), "status": "left behind"} for path in sorted(set(others) - set(taken_along.values()))]
    write_csv(out / TABLE, rows, _COLUMNS)
    return Counter(row["status"] for row in rows), notes


def decide(classifier: Classifier, run: Path, heap: Heap, rules: Rules) -> tuple[list[Row], list[str]]:
    """Returns each photo's class, probability and status, and notes on them."""
    examples, names, digests = classifier.examples, classifier.classes.names, heap.digests.tolist()
    labels = dict(zip(examples.digests.tolist(), examples.labels.tolist(), strict=True))
    is_answered = np.array([digest in labels or digest in classifier.of_no_class for digest in digests])
    if is_review(run) and is_answered.any():
        # As on the review's page. What was saved cannot leave a member out of the means that score it.
        classifier = classifier.with_heap(heap.rows, heap.digests)
    rate = rules.reject if rules.reject and classifier.can_reject else None
    ranked = classifier.ranked(classifier.ranker(reject=rate), heap.rows, 1)
    best = [names[index] for index in ranked["indices"][:, 0].tolist()]
    chances = ranked["probabilities"][:, 0].astype(float) if "probabilities" in ranked else None
    if chances is None:
        judged = _Judgement(np.ones(len(heap), bool), False, [f"There are no probabilities: {NEEDS_VALIDATION}"])
    elif rules.precision:
        judged = _by_checks(classifier, run, heap, chances, is_answered, rules.precision)
    else:
        judged = _by_held_out_photos(classifier, heap, chances, is_answered, rules.least)
    statuses = np.where(judged.is_accepted, "sure" if judged.is_measured else "unchecked", "unsure")
    statuses = np.where(ranked.get("unknown", False), "unknown", statuses)
    rows: list[Row] = []
    for photo, (digest, name, status) in enumerate(zip(digests, best, statuses.tolist(), strict=True)):
        if digest in labels:
            rows.append({"class": names[labels[digest]], "status": "labelled"})
        elif name in classifier.of_no_class.get(digest, ()):
            rows.append({"status": "unknown"})
        else:
            rows.append({"class": name, "probability": None if chances is None else chances[photo], "status": status})
    return rows, judged.notes


def _by_held_out_photos(
    classifier: Classifier, heap: Heap, chances: np.ndarray, is_answered: np.ndarray, least: float | None
) -> _Judgement:
    is_accepted = chances >= ((classifier.sure_above or 0) if least is None else least)
    if is_answered.all():
        return _Judgement(is_accepted, False, [])
    notice = classifier.strangeness(heap.rows.take(np.flatnonzero(~is_answered)))
    doubts = list(filter(None, [notice, _NOT_MEASURED if classifier.sure_above is None else None]))
    return _Judgement(is_accepted, not doubts, doubts)


def _by_checks(
    classifier: Classifier, run: Path, heap: Heap, chances: np.ndarray, is_answered: np.ndarray, precision: float
) -> _Judgement:
    """The checks are judged at the usual rate of unknowns, so only photos that pass it can be proved."""
    checks, is_open = random_checks(classifier, run, heap), ~is_answered & ~classifier.guesses(heap.rows).is_unknown
    distinct, known = np.unique(heap.digests[is_open], return_index=True)[1], ~checks.is_unknown
    proof = prove(precision, chances[is_open][distinct], checks.probabilities[known], checks.right[known])
    notes = [proof.in_words()]
    if proof.accepted < proof.unanswered:
        notes.append(f"`tfzsl review --precision {precision:g}` works toward it. Sort with the folder that it writes.")
    if proof.lacks_checks:
        by_default = _by_held_out_photos(classifier, heap, chances, is_answered, None)
        return _Judgement(by_default.is_accepted, False, notes)
    return _Judgement(is_open & (chances >= proof.threshold), True, notes)
