"""`tfzsl sort`: decides where each photo of a heap belongs, and lists what went where."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfzsl.classifier.classifier import Classifier
from tfzsl.errors import InputError
from tfzsl.formats.companions import companions_of
from tfzsl.formats.csv_output import write_csv
from tfzsl.formats.sorted_record import UNKNOWN, UNSURE
from tfzsl.review.answers import Answers
from tfzsl.review.heap import Heap
from tfzsl.workflows.sorted_folder import TABLE, Wanted, folder_names, place

_COLUMNS = ("path", "sorted_to", "class", "probability", "status")


def sort(
    classifier: Classifier,
    run: Path,
    paths: list[Path],
    others: list[Path],
    out: Path,
    reject: float,
    least: float,
    link: bool,
) -> Counter[str]:
    """Returns how many photos have each status. The caller is `holding` the folder.

    Args:
        run: Where the classifier is from. If that is a review, its answers of "none of these" hold.
        reject: As in `predict`. With 0, no photo is called unknown.
        least: The probability below which a photo is unsure.
    """
    if not 0 <= least <= 1:
        raise InputError(f"--min-probability: {least!r} cannot be used. Give a share between 0 and 1, such as 0.5.")
    rate = reject if reject and classifier.calibration.evidence else None
    if rate:
        classifier.thresholds(rate, unseen_only=False)  # Refuses a bad rate before the long part.
    heap, folders = Heap.read(classifier, paths), folder_names(classifier.classes.names)
    labels = heap.labels_from_examples(classifier)
    of_no_class = {key for key, step in Answers.read(run).latest().items() if step.verdict == "none"}
    rows, wanted, companions = [], [], companions_of(heap.paths, others)
    for photo, row in enumerate(_answers(classifier, heap, rate, least)):
        if photo in labels:
            row = {"class": labels[photo], "status": "labelled"}
        elif heap.keys[photo] in of_no_class:
            row = {"status": "unknown"}
        folder = {"unsure": UNSURE, "unknown": UNKNOWN}.get(row["status"]) or folders[row["class"]]
        wanted.append(
            Wanted(heap.paths[photo], heap.keys[photo], folder, photo in labels, companions.get(heap.paths[photo], {}))
        )
        rows.append(row)
    copies, taken_along, left = place(out, wanted, link)
    for row, (sorted_to, copy) in zip(rows, copies.items(), strict=True):
        row |= {"path": copy.source, "sorted_to": sorted_to} | ({"status": "moved by hand"} if copy.by_hand else {})
    rows += [{"path": copy.source, "sorted_to": sorted_to, "status": "earlier"} for sorted_to, copy in left.items()]
    rows += [{"path": str(path), "status": "unreadable"} for path in sorted(set(paths) - set(heap.paths))]
    rows += [{"path": str(path), "sorted_to": name, "status": "companion"} for name, path in taken_along.items()]
    rows += [{"path": str(path), "status": "left behind"} for path in sorted(set(others) - set(taken_along.values()))]
    write_csv(out / TABLE, rows, _COLUMNS)
    return Counter(row["status"] for row in rows)


def _answers(classifier: Classifier, heap: Heap, rate: float | None, least: float) -> Iterator[dict[str, Any]]:
    for block in heap.rows.blocks():
        answer = classifier.predict(block, 1, reject=rate)
        for row, (name,) in enumerate(answer.classes):
            chance = None if answer.probabilities is None else float(answer.probabilities[row, 0])
            is_unknown, is_unsure = answer.unknown is not None and answer.unknown[row], (chance or 1) < least
            status = "unknown" if is_unknown else "unsure" if is_unsure else "sure"
            yield {"class": name, "probability": chance, "status": status}
