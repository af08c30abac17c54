"""Gives a classifier what a review's log says. The features of labelled photos are kept, so they outlive the files."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl import format_versions
from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.examples import Examples
from tfzsl.errors import InputError
from tfzsl.files import portable, read_versioned_json
from tfzsl.review.answers.log import Entry, append, is_review, key_of
from tfzsl.review.answers.standing import Standing, renaming
from tfzsl.review.answers.stored import Answers

# Says which version of the log the classifier beside it has learnt.
LEARNT = "learnt.json"
FEATURES = "features-{}.bin"


class KeptFeatures:
    """Features by their photos' keys, in a file that only grows. Each backbone has its own."""

    def __init__(self, classifier: Classifier, folder: Path | None) -> None:
        self._form, self._unreadable = classifier.input_format, set[tuple[str, str]]()
        self._record = np.dtype([("digest", "<u8"), ("features", "<f4", self._form.width)])
        self.path = folder and folder / FEATURES.format(_backbone_name(classifier))
        content = self.path.read_bytes() if self.path and self.path.exists() else b""
        stored = np.frombuffer(content, self._record, len(content) // self._record.itemsize)
        self.rows = dict(zip(keys_of(stored["digest"]), stored["features"], strict=True))
        self._size = stored.nbytes

    def keep(self, keys: Sequence[str], features: np.ndarray) -> None:
        new = {key: row for key, row in zip(keys, features, strict=True) if key not in self.rows}
        if new and self.path:
            records = np.array([(int(key, 16), row) for key, row in new.items()], self._record)
            self._size = append(self.path, self._size, records.tobytes())
        self.rows = self.rows | new

    def read_missing(self, standing: Standing) -> tuple[list[str], np.ndarray]:
        """Reads the labelled photos that it lacks from where they were last seen, if they are still there."""
        wanted = {(key, path) for key in standing.labels.keys() - self.rows.keys() if (path := standing.paths[key])}
        paths = [path for key, path in sorted(wanted - self._unreadable) if key_of(path) == key]
        keys, features = list[str](), np.empty((0, self._form.width), np.float32)
        with suppress(InputError):
            if paths:
                _, rows, digests = self._form.all_readable(list(map(Path, paths)))
                keys, features = keys_of(digests), rows.read(slice(None))
        self._unreadable |= wanted
        return keys, features


def caught_up(classifier: Classifier, folder: Path) -> Classifier:
    """Returns the classifier that was loaded from a folder, with any answers that its review logged after saving it."""
    if not is_review(folder):
        return classifier
    answers, learnt = Answers(folder, classifier.classes.names), folder / LEARNT
    version = read_versioned_json(learnt, format_versions.REVIEW).get("version") if learnt.exists() else 0
    if version == answers.standing.version:
        return classifier
    kept = KeptFeatures(classifier, folder)
    kept.path = None  # A review may be writing there.
    kept.keep(keys_of(classifier.examples.digests), classifier.examples.features)
    kept.keep(*kept.read_missing(answers.standing))
    had = Standing(answers.entries[:version]).renames
    return with_answers(with_names(classifier, answers.standing, had), answers.standing, kept)


def with_names(classifier: Classifier, standing: Standing, had: Sequence[Entry] = ()) -> Classifier:
    """Renames, merges and adds classes. `had` is the renaming that the classifier has been through already."""
    for old, new in (entry.classes for entry in renaming(had, standing.renames)):
        if old in classifier.classes.names:
            classifier = classifier.renamed({old: new})
    if classifier.classes.tower and (added := sorted(set(standing.labels.values()) - set(classifier.classes.names))):
        with suppress(InputError):  # The text tower may be on another machine. The examples then have to do.
            return classifier.with_classes(added)
    return classifier


def with_answers(classifier: Classifier, standing: Standing, kept: KeptFeatures) -> Classifier:
    has, rows, logged = labels_of(classifier), kept.rows, standing.mentioned
    if outdated := [key for key in logged & has.keys() if has[key] != standing.labels.get(key)]:
        classifier = classifier.without_examples(digests_of(outdated))
    if new := {key: label for key, label in standing.labels.items() if has.get(key) != label and key in rows}:
        names, labels = np.unique(list(new.values()), return_inverse=True)
        features = np.stack([rows[key] for key in new])
        classifier = classifier.with_labelled(names.tolist(), Examples(features, labels, digests_of(list(new))))
    others = {digest: names for digest, names in classifier.of_no_class.items() if f"{digest:016x}" not in logged}
    of_no_class = others | {int(key, 16): each for key, each in standing.known.items() if isinstance(each, tuple)}
    if of_no_class != classifier.of_no_class:
        classifier = classifier.with_no_class(of_no_class)
    paths = {int(key, 16): path for key in standing.labels if (path := standing.paths[key])}
    return replace(classifier, photo_paths=classifier.photo_paths | paths)


def labels_of(classifier: Classifier) -> dict[str, str]:
    examples, names = classifier.examples, classifier.classes.names
    return {key: names[label] for key, label in zip(keys_of(examples.digests), examples.labels, strict=True)}


def keys_of(digests: np.ndarray) -> list[str]:
    return [f"{digest:016x}" for digest in digests.tolist()]


def digests_of(keys: Sequence[str]) -> np.ndarray:
    return np.array([int(key, 16) for key in keys], np.uint64)


def _backbone_name(classifier: Classifier) -> str:
    """Published weights are known by their name, without reading them. A few values of each tell others apart."""
    extractor = classifier.input_format.extractor
    record = portable(extractor.record) if extractor else {}
    digest = hashlib.sha256(json.dumps([classifier.input_format.width, record], sort_keys=True).encode())
    if extractor and (record.get("fine_tuned") or record["weights"] != "pretrained"):
        for weight in extractor.backbone.weights:
            digest.update(np.ravel(weight.numpy())[:64].tobytes())
    return digest.hexdigest()[:8]
