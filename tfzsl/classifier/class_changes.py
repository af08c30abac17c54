"""Adds classes and examples to a classifier, describes known classes anew, and renames, merges and removes classes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tfzsl.class_vectors.class_tables import named
from tfzsl.classifier.examples import Examples, TrainingDigests
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.checks import check_classes, check_limit
from tfzsl.data.classes import ClassTable, Source
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.learning.heap import HeapSums
from tfzsl.limits import MAX_CLASSES
from tfzsl.progress import log

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier


def extended(classifier: "Classifier", added: ClassTable) -> "Classifier":
    """Appends new classes as unseen. A class that is already known takes the sources that are given for it."""
    places = ClassIndex(classifier.classes.names, "the classifier").match(added.names)
    known = np.flatnonzero([place is not None for place in places])
    if len(known):
        classifier = _described_anew(classifier, added.take(known), np.array([places[row] for row in known]))
    return _appended(classifier, added.take(np.setdiff1d(np.arange(len(added)), known)))


def with_labelled(classifier: "Classifier", names: list[str], given: Examples) -> "Classifier":
    places = ClassIndex(classifier.classes.names, "the classifier").match(names)
    if new := [name for name, place in zip(names, places, strict=True) if place is None]:
        check_classes(table := named(new), "examples")
        absent = {
            name: Source(np.zeros((len(new), source.vectors.shape[1]), np.float32), np.zeros(len(new), bool))
            for name, source in classifier.classes.sources.items()
        }
        fresh = iter(range(len(classifier.classes), len(classifier.classes) + len(new)))
        places = [next(fresh) if place is None else place for place in places]
        classifier = _appended(classifier, table.with_sources(absent))
    given, answered = replace(given, labels=np.array(places, int)[given.labels]), set(given.digests.tolist())
    of_no_class = {digest: among for digest, among in classifier.of_no_class.items() if digest not in answered}
    examples = classifier.examples.updated(given, classifier.classes.names)
    return without_empty_classes(replace(classifier, examples=examples, of_no_class=of_no_class))


def without_empty_classes(classifier: "Classifier") -> "Classifier":
    """A class that was only its examples has nothing left once all of them are gone."""
    trained = classifier.start.sums.counts if classifier.start else 0
    counts = trained + np.bincount(classifier.examples.labels, minlength=len(classifier.classes))
    return _among(classifier, classifier.classes.is_described | (counts > 0), "examples")


def limited(classifier: "Classifier", names: Any, keep: bool) -> "Classifier":
    """Keeps only the named classes, or else removes them."""
    flag, names = "--only" if keep else "--remove", [names] if isinstance(names, str) else names
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{flag}: a {type(names).__name__} cannot be used. Give a list of class names.")
    rows = ClassIndex(classifier.classes.names, "the classifier").rows(names, flag)
    return _among(classifier, np.isin(np.arange(len(classifier.classes)), rows) == keep, flag)


def renamed(classifier: "Classifier", new_names: Mapping[str, str]) -> "Classifier":
    """Classes that end with one name are merged, under the description of the one that had that name before."""
    old = classifier.classes.names
    names, rows = [new_names.get(name, name) for name in old], dict[str, int]()
    for row, name in enumerate(names):
        if name not in rows or name == old[row]:
            rows[name] = row
    kept = np.array(list(rows.values()))
    check_classes(named(list(rows)), "classes")
    table = replace(classifier.classes.take(kept), names=tuple(rows))
    of_no_class = {
        digest: tuple(new_names.get(name, name) for name in among) for digest, among in classifier.of_no_class.items()
    }
    places = {name: place for place, name in enumerate(rows)}
    classifier = replace(classifier, of_no_class=of_no_class)
    return _with_table(classifier, table, classifier.description.take(kept), kept, [places[name] for name in names])


def _among(classifier: "Classifier", is_kept: np.ndarray, place: str) -> "Classifier":
    if not len(kept := np.flatnonzero(is_kept)):
        raise InputError(f"{place}: leaves no class. Keep at least one.")
    if is_kept.all():
        return classifier
    table, description = classifier.classes.take(kept), classifier.description.take(kept)
    return _with_table(classifier, table, description, kept, np.where(is_kept, np.cumsum(is_kept) - 1, -1))


def _appended(classifier: "Classifier", added: ClassTable) -> "Classifier":
    if not len(added):
        return classifier
    known = classifier.classes
    check_limit("the extended classifier", len(known) + len(added), MAX_CLASSES, "classes")
    sources = {
        name: Source(*map(np.concatenate, zip(source, added.sources[name], strict=True)))
        for name, source in known.sources.items()
    }
    descriptions, same = (*_descriptions(known), *_descriptions(added)), np.arange(len(known))
    table = replace(known.with_sources(sources), names=known.names + added.names, descriptions=descriptions)
    rows = np.append(same, np.full(len(added), -1))
    return _with_table(classifier, table, classifier.description.appended(added.sources), rows, same)


def _with_table(
    classifier: "Classifier", table: ClassTable, description: Scorer, rows: np.ndarray, moved_to: Any
) -> "Classifier":
    """`rows` has each class's earlier place, and `moved_to` where each earlier class's photos go. -1 is nowhere."""
    moved_to, (start, heap, trained_on) = (
        np.append(moved_to, -1),
        (classifier.start, classifier.heap, classifier.trained_on),
    )

    def gathered(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(table) + 1, *values.shape[1:]), values.dtype)
        np.add.at(totals, moved_to[:-1], values)
        return totals[:-1]

    if start is not None:
        counts, wins = gathered(start.sums.counts), replace(start.wins, classes=moved_to[start.wins.classes])
        shares = start.sums.counts / np.append(counts, 0)[moved_to[:-1]].clip(1)
        means = gathered(start.sums.means * shares[:, None].astype(np.float32))
        start = replace(start, sums=replace(start.sums, counts=counts, means=means), wins=wins)
    if isinstance(heap, HeapSums):
        heap = replace(heap, sums=gathered(heap.sums), counts=gathered(heap.counts))
    if trained_on is not None:
        is_kept = (moved_to[trained_on.labels] >= 0) | (trained_on.labels < 0)
        trained_on = TrainingDigests(trained_on.digests[is_kept], moved_to[trained_on.labels][is_kept])
    examples = replace(classifier.examples, labels=moved_to[classifier.examples.labels])
    return replace(
        classifier,
        description=description,
        classes=table,
        seen=np.append(classifier.seen, False)[rows],
        start=start,
        examples=examples.take(examples.labels >= 0),
        heap=heap,
        trained_on=trained_on,
    )


def _described_anew(classifier: "Classifier", given: ClassTable, rows: np.ndarray) -> "Classifier":
    known, sources, has_changed = classifier.classes, {}, np.zeros(len(rows), bool)
    for name, (vectors, present) in known.sources.items():
        new = given.sources[name]
        differs = new.present & ~np.isclose(vectors[rows], new.vectors, rtol=1e-4, atol=1e-5).all(axis=1)
        if name == "name":  # Another spelling of a name changes nothing.
            differs &= ~present[rows]
        sources[name] = Source(vectors.copy(), present.copy())
        sources[name].vectors[rows[differs]], sources[name].present[rows[differs]] = new.vectors[differs], True
        has_changed |= differs
    if not has_changed.any():
        return classifier
    changed, descriptions = rows[has_changed], _descriptions(known)
    for row, texts in zip(rows, _descriptions(given), strict=True):
        descriptions[row] = texts or descriptions[row]
    for row in changed[known.is_described[changed]]:
        log.warning("%r is already a class. Its description is replaced by the new one.", known.names[row])
    table = replace(known.with_sources(sources), descriptions=tuple(descriptions))
    return replace(classifier, classes=table, description=Scorer.of(classifier.description.terms, table.sources))


def _descriptions(table: ClassTable) -> list[tuple[str, ...]]:
    return list(table.descriptions or [()] * len(table))
