"""Turns a review of format 1, which kept its steps in `review.json`, into entries of the log."""

from pathlib import Path
from typing import Any

from tfzsl import format_versions, run_layout
from tfzsl.data.fingerprint import content_digest
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json
from tfzsl.review.answers.log import RECORD, Entry, key_of
from tfzsl.review.answers.standing import Standing, spelt
from tfzsl.review.answers.table import LABELS, identified, listed, read_table


def converted(folder: Path, record: dict[str, Any]) -> list[Entry]:
    """Edits of the table that the review had not yet seen come last."""
    described = folder / run_layout.CLASSIFIER / run_layout.DESCRIPTION
    classes = read_versioned_json(described, format_versions.CLASSIFIER)["class_names"] if described.exists() else []
    try:
        entries, written = [_entry(classes, **step) for step in record["steps"]], record["labels_digest"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / RECORD}: damaged ({error}). Restore it from a copy.") from error
    if not (folder / LABELS).exists():
        return entries
    return entries + _from_table(folder, Standing(entries), classes, content_digest(folder / LABELS).hex() != written)


def _entry(classes: list[str], how: Any, verdict: str, label: str | None, photos: dict[str, Any], heap: str) -> Entry:
    if how == "reused":
        return Entry("reached", paths=photos)
    drawn_from = heap if how == "random" else None
    if verdict == "skipped":
        return Entry("skip", how, photos, drawn_from=drawn_from)
    if verdict == "none":
        return Entry("none", how, photos, classes=classes, drawn_from=drawn_from)
    return Entry("label", how, photos, dict.fromkeys(photos, label), drawn_from=drawn_from)


def _from_table(folder: Path, standing: Standing, classes: list[str], is_edited: bool) -> list[Entry]:
    """The table also had the labels that photos came with, and lacked those of photos that were gone."""
    try:
        key_at, rows = listed(standing), read_table(folder)[1]
    except InputError:
        if is_edited:
            raise
        return []  # It holds a file name that is not UTF-8.
    rows = [row for row in rows if is_edited or row.path in key_at or key_of(row.path)]
    found, names = dict(identified(rows, key_at, standing)), list(dict.fromkeys([*classes, *standing.labels.values()]))
    index, given, edited = ClassIndex(names, "the classifier"), Entry("label", "folder"), Entry("label", "edited")
    for key, row in found.items():
        label = spelt(row.label, names) if row.label else None
        is_by_folder = label in [names[at] for at in map(index.find, Path(row.path).parts[:-1]) if at is not None]
        if key not in standing.answers and is_by_folder:
            given.paths[key], given.labels[key] = row.path, label
        elif is_edited and label != standing.labels.get(key):
            edited.paths[key], edited.labels[key] = row.path, label
    for path, key in key_at.items() if is_edited else ():
        if key not in found and key_of(path) == key:
            edited.paths[key], edited.labels[key] = path, None
    return [entry for entry in (given, edited) if entry.paths]
