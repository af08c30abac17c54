"""Adds labelled samples of known or new classes to a trained classifier."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.class_vectors.class_tables import named
from tfzsl.classifier.class_changes import appended
from tfzsl.classifier.inputs import InputFormat, digests_of
from tfzsl.classifier.photos import Examples, directions
from tfzsl.classifier.state import ClassifierState, State
from tfzsl.data.checks import check_classes, some
from tfzsl.data.classes import Source
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.calibration import NEEDS_VALIDATION, QUANTILES, at_count
from tfzsl.formats.prediction_inputs import find_examples
from tfzsl.progress import log


def with_examples(state: State, source: Any, encoding: str | None) -> State:
    """`source` is a folder of class folders, or a mapping from each class's name to what `predict` takes."""
    if state.photos is None:
        raise InputError(f"--examples: {NEEDS_VALIDATION}")
    names, given = _read(source, state.input_format, encoding)
    return with_labelled(state, names, given)


def with_labelled(state: State, names: list[str], given: Examples) -> State:
    """The labels of `given` are places in `names`. A name that the classifier lacks becomes a class."""
    places = ClassIndex(state.classes.names, "the classifier").match(names)
    if new := [name for name, place in zip(names, places, strict=True) if place is None]:
        check_classes(table := named(new), "examples")
        absent = {
            name: Source(np.zeros((len(new), source.vectors.shape[1]), np.float32), np.zeros(len(new), bool))
            for name, source in state.classes.sources.items()
        }
        fresh = iter(range(len(state.classes), len(state.classes) + len(new)))
        places = [next(fresh) if place is None else place for place in places]
        state = appended(state, table.with_sources(absent))
    assert state.photos is not None
    examples = _latest(
        state.photos.examples, replace(given, labels=np.array(places)[given.labels]), state.classes.names
    )
    state = replace(state, photos=replace(state.photos, examples=examples))
    # A class that was only its examples has nothing left once all of them have moved.
    kept = np.flatnonzero(state.classes.is_described | np.isin(np.arange(len(state.classes)), examples.labels))
    return relearnt(state.with_table(state.classes.take(kept), kept))


def relearnt(state: State) -> State:
    """Learns the photos term again, and the thresholds of the classes that have only examples."""
    assert state.photos is not None
    state = replace(state, scorer=state.photos.added_to(state.scorer, state.classes.is_described, state.seen))
    return replace(state, calibration=replace(state.calibration, class_quantiles=_class_quantiles(state)))


def _read(source: Any, form: InputFormat, encoding: str | None) -> tuple[list[str], Examples]:
    if isinstance(source, str | os.PathLike):
        source = find_examples(
            Path(source), None if form.backbone else (form.names, form.width), encoding, schema=form.schema
        )
    if not isinstance(source, Mapping) or not source or not all(isinstance(n, str) and n.strip() for n in source):
        raise InputError("examples: cannot be used. Give a folder of class folders, or a dict from names to samples.")
    given: list[Any] = [form.read(inputs, f"examples[{name!r}]") for name, inputs in source.items()]
    if all(isinstance(each, Rows) for each in given):
        features = np.concatenate([each.read(slice(None)) for each in given])
    elif any(isinstance(each, Rows) for each in given):
        raise InputError("examples: mixes images and feature rows. Give one kind at a time.")
    else:
        features = np.array(form.extractor.features([image for each in given for image in each]))
    labels = np.repeat(np.arange(len(given)), [len(each) for each in given])
    names = [unicodedata.normalize("NFC", name) for name in source]
    return names, Examples(features, labels, np.concatenate([digests_of(each) for each in given]))


def _latest(old: Examples, new: Examples, names: tuple[str, ...]) -> Examples:
    """A sample that is given again counts once, under its later label."""
    both = Examples(*map(np.concatenate, zip(vars(old).values(), vars(new).values(), strict=True)))
    _, from_end, sample = np.unique(both.digests[::-1], return_index=True, return_inverse=True)
    last = len(both.labels) - 1 - from_end
    final = both.labels[last][sample[::-1]]
    if moved := [
        f"{names[was]!r} to {names[now]!r}" for was, now in zip(both.labels, final, strict=True) if was != now
    ]:
        log.warning("Examples given again under another class, whose later label counts: %s.", some(moved))
    return both.take(np.sort(last))


def _class_quantiles(state: ClassifierState) -> dict[str, np.ndarray]:
    assert state.photos is not None
    examples, table = state.photos.examples, state.calibration.example_quantiles
    examples = examples.take(~state.seen[examples.labels])
    if not table or not len(examples.labels):
        return {}
    left_out, quantiles = _left_out_scores(state, examples), {}
    for label in np.unique(examples.labels):
        own = left_out[examples.labels == label]
        quantiles[state.classes.names[label]] = at_count(table, len(own)) - allowance(table, own)
    return quantiles


def allowance(table: dict[int, np.ndarray], left_out_scores: np.ndarray) -> float:
    """Lowers the threshold of a class whose examples are plainly less alike than the samples of validation were."""
    if len(left_out_scores) < 2:
        return 0.0
    rare, usual = np.interp((0.05, 0.5), QUANTILES, at_count(table, len(left_out_scores) - 1))
    return float(usual - own) if (own := np.median(left_out_scores)) < rare else 0.0


def own_scores(state: ClassifierState, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Returns each example's score for its own class, and its baseline."""
    own, start = np.empty((2, len(examples.labels)), np.float32), 0
    for scores, baseline in state.scorer.subtotals(Rows(examples.features)):
        part = slice(start, start := start + len(scores))
        own[:, part] = scores[np.arange(len(scores)), examples.labels[part]], baseline[:, 0]
    return own[0], own[1]


def _left_out_scores(state: ClassifierState, examples: Examples) -> np.ndarray:
    """Scores each example for its own class as if the class's mean were that of its other examples.

    Whitening that had seen an example would play its oddness down, so this uses that of training alone.
    """
    assert state.photos is not None
    term, vectors = state.scorer.terms["photos"], state.scorer.classes["photos"]["vector"]
    scaled, labels = np.asarray(state.photos.scaling.scaled(examples.features)), examples.labels
    sums = np.zeros((len(vectors), scaled.shape[1]), np.float32)
    np.add.at(sums, labels, scaled)
    others = (sums[labels] - scaled) / np.maximum(np.bincount(labels)[labels, None] - 1, 1).astype(np.float32)
    whitening = state.photos.training.whitening(state.photos.scaling)
    cosines = np.sum(directions(whitening, scaled) * directions(whitening, others), axis=1)
    with_itself = np.sum(directions(term.preparation, scaled) * vectors[labels], axis=1)
    return own_scores(state, examples)[0] - with_itself + cosines * np.linalg.norm(vectors[labels], axis=1)
