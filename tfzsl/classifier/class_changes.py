"""Adds described classes to a trained classifier, describes known ones anew, and removes classes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.state import State
from tfzsl.data.checks import check_limit
from tfzsl.data.classes import ClassTable, Source
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.limits import MAX_CLASSES
from tfzsl.progress import log


def extended(state: State, added: ClassTable) -> State:
    """Appends new classes as unseen. A class that is already known takes the sources that are given for it."""
    places = ClassIndex(state.classes.names, "the classifier").match(added.names)
    known = np.flatnonzero([place is not None for place in places])
    if len(known):
        state = _described_anew(state, added.take(known), np.array([places[row] for row in known]))
    return appended(state, added.take(np.setdiff1d(np.arange(len(added)), known)))


def appended(state: State, added: ClassTable) -> State:
    known = state.classes
    check_limit("the extended classifier", len(known) + len(added), MAX_CLASSES, "classes")
    sources = {
        name: Source(*map(np.concatenate, zip(source, added.sources[name], strict=True)))
        for name, source in known.sources.items()
    }
    descriptions = (*_descriptions(known), *_descriptions(added))
    table = replace(known.with_sources(sources), names=known.names + added.names, descriptions=descriptions)
    return state.with_table(table, np.append(np.arange(len(known)), np.full(len(added), -1)))


def limited(state: State, names: Any, keep: bool) -> State:
    """Keeps only the named classes, or else removes them."""
    flag, names = "--only" if keep else "--remove", [names] if isinstance(names, str) else names
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{flag}: a {type(names).__name__} cannot be used. Give a list of class names.")
    named = ClassIndex(state.classes.names, "the classifier").rows(names, flag)
    if not len(kept := np.flatnonzero(np.isin(np.arange(len(state.classes)), named) == keep)):
        raise InputError(f"{flag}: leaves no class. Keep at least one.")
    return state.with_table(state.classes.take(kept), kept)


def _described_anew(state: State, given: ClassTable, rows: np.ndarray) -> State:
    known, sources, has_changed = state.classes, {}, np.zeros(len(rows), bool)
    for name, (vectors, present) in known.sources.items():
        new = given.sources[name]
        differs = new.present & ~np.isclose(vectors[rows], new.vectors, rtol=1e-4, atol=1e-5).all(axis=1)
        if name == "name":  # Another spelling of a name changes nothing.
            differs &= ~present[rows]
        sources[name] = Source(vectors.copy(), present.copy())
        sources[name].vectors[rows[differs]], sources[name].present[rows[differs]] = new.vectors[differs], True
        has_changed |= differs
    if not has_changed.any():
        return state
    changed, descriptions = rows[has_changed], _descriptions(known)
    for row, texts in zip(rows, _descriptions(given), strict=True):
        descriptions[row] = texts or descriptions[row]
    for row in changed[known.is_described[changed]]:
        log.warning("%r is already a class. Its description is replaced by the new one.", known.names[row])
    table = replace(known.with_sources(sources), descriptions=tuple(descriptions))
    terms = {name: term for name, term in state.scorer.terms.items() if term.reads_sources}
    scorer = state.scorer
    for name, weights in Scorer.of(terms, table.sources).classes.items():
        scorer = scorer.with_term(name, terms[name], weights)
    return replace(state, classes=table, scorer=scorer)


def _descriptions(table: ClassTable) -> list[tuple[str, ...]]:
    return list(table.descriptions or [()] * len(table))
