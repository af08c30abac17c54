"""Adapts a classifier to a pool of unlabelled samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from tfzsl.classifier import testing
from tfzsl.classifier.inputs import InputFormat, digests_of
from tfzsl.classifier.photos import ClassSums, directions
from tfzsl.classifier.self_training import PRIOR_SAMPLES, Adapted, Pool, Prior, adapt
from tfzsl.classifier.state import ClassifierState, State
from tfzsl.classifier.terms.pool import OWN_CLASSES, PoolTerm
from tfzsl.data.checks import some
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.calibration import NEEDS_VALIDATION
from tfzsl.formats.prediction_inputs import as_paths, find_inputs
from tfzsl.models.base import unit_length
from tfzsl.models.preparation.layer import Preparation
from tfzsl.progress import log

# A sample can join only its best classes, which keeps memory linear in the pool.
_CANDIDATES = 32
# Samples that `--reject` calls unknown at this rate stay out of the pool, so that they drag no class.
_REJECT = 0.05
# Added to the pool's covariance and to the seen classes' Gram matrix, in mean eigenvalues.
_POOL_RIDGE, _MEANS_RIDGE = 1.0, 0.1
_MOST_SEEN_CLASSES = 2000
# Where there are no training samples to measure it on.
_POOL_LIKENESS = 0.5


def with_unlabelled(state: State, inputs: Any, encoding: str | None, tested: np.ndarray | None = None) -> State:
    """`tested` has the digests of a run's test samples. They stay out, so that its figures are inductive."""
    if state.photos is None or state.calibration.temperature is None:
        raise InputError(f"--unlabelled: {NEEDS_VALIDATION}")
    rows, digests = _read(inputs, state.input_format, encoding)
    if tested is not None and (is_tested := np.isin(digests, tested)).any():
        log.warning("Test samples left out of the pool: %s. --transductive adapts to those.", f"{is_tested.sum():,}")
        rows, digests = rows.take(np.flatnonzero(~is_tested)), digests[~is_tested]
    if "pool" in state.scorer.terms:
        log.warning("This pool takes the place of the earlier one. To learn from both, give them together.")
    state, changes = adapted(state, rows, digests, np.ones(len(state.classes), bool))
    log.warning("%s", changes)
    return state


def transductive_figures(state: ClassifierState, rows: Rows, labels: np.ndarray, unseen: np.ndarray) -> dict[str, Any]:
    """For T1 the pool is the test samples at `unseen`, and for the other figures it is all of them."""

    def figures(rows: Rows, labels: np.ndarray, is_listed: np.ndarray) -> dict[str, float | None]:
        after, changes = adapted(state, rows, digests_of(rows), is_listed)
        log.warning("%s", changes)
        return testing.figures(state, after.scorer.best_classes(rows, labels, state.seen))

    found = figures(rows, labels, np.ones_like(state.seen))
    if len(unseen) and state.seen.any():
        found["t1"] = figures(rows.take(unseen), labels[unseen], ~state.seen)["t1"]
    return found


def adapted(state: State, rows: Rows, digests: np.ndarray, is_listed: np.ndarray) -> tuple[State, str]:
    """Returns the state with a pool term for the listed classes, and a sentence on what that changed."""
    state = replace(state, scorer=state.scorer.without_terms("pool"))
    assert state.photos is not None
    if not len(new := state.without_label(digests)):
        return state, "The unlabelled samples change nothing: each one has a label, or is a test sample."
    candidates, logits, is_known = best_classes(state, rows.take(new), is_listed)
    if not is_known.any():
        return state, "The unlabelled samples change nothing: none of them looks like a listed class."
    rows, everything = rows.take(new[is_known]), state.photos.sums()[0]
    whitening = everything.whitening(state.photos.scaling) if state.seen.any() else _pool_whitening(state, rows)
    points = rows.mapped(lambda block: np.asarray(unit_length(whitening(block))))
    pool = Pool(points, candidates[is_known], logits[is_known])
    result = adapt(pool, _prior(state, everything, whitening, is_listed))
    changes = _changes(state, pool, result, is_listed, int((~is_known).sum()))
    weights = {
        "vector": state.calibration.temperature * result.vectors,
        "offset": state.calibration.temperature * result.offsets,
        "number": np.arange(1, len(is_listed) + 1) * is_listed,
        "penalty": state.calibration.penalty * state.seen,
    }
    term = _term(whitening, pool, result, state.calibration.temperature or 1.0)
    weights = {key: np.asarray(value, np.float32) for key, value in weights.items()}
    return replace(state, scorer=state.scorer.with_term("pool", term, weights)), changes


def _read(inputs: Any, form: InputFormat, encoding: str | None) -> tuple[Rows, np.ndarray]:
    """Returns the features and the digests. A photo that cannot be read is named and left out."""
    groups = [form.read_group(group, encoding)[1] for group in find_inputs(as_paths(inputs))] or [inputs]
    given = [form.read(group, "unlabelled") for group in groups]
    read = [(each, digests_of(each)) if isinstance(each, Rows) else form.all_readable(each)[1:] for each in given]
    parts, digests = [rows for rows, _ in read], np.concatenate([digests for _, digests in read])
    blocks = (block for part in parts for block in part.blocks())
    return parts[0] if len(parts) == 1 else Rows.collected(blocks, len(digests), form.width), digests


def best_classes(state: ClassifierState, rows: Rows, is_listed: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns each sample's candidates, their logits, and whether any of them fits."""
    calibration, count, parts = state.calibration, min(_CANDIDATES, int(is_listed.sum())), []
    penalties = np.where(is_listed, calibration.penalty * state.seen, np.inf).astype(np.float32)
    thresholds = np.full(len(is_listed), -np.inf)
    if calibration.evidence is not None:
        thresholds = calibration.thresholds(_REJECT, state.classes.names, state.seen, is_listed)
    for block in state.scorer.subtotals(rows):
        scores = block.scores - penalties
        candidates = np.argpartition(-scores, count - 1, axis=1)[:, :count].astype(np.int32)
        logits = np.take_along_axis(scores, candidates, axis=1) / np.float32(calibration.temperature or 1)
        parts.append((candidates, logits, scores.max(axis=1) >= thresholds[scores.argmax(axis=1)]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _pool_whitening(state: ClassifierState, rows: Rows) -> Preparation:
    """Without training samples, the pool itself gives the centre and a mild whitening."""
    assert state.photos is not None
    sums = ClassSums.of(rows, np.zeros(len(rows), int), 1, state.photos.scaling)
    layer = sums.whitening(state.photos.scaling, _POOL_RIDGE)
    layer.mean.assign(sums.means[0])
    return layer


def _prior(state: ClassifierState, labelled: ClassSums, whitening: Preparation, is_listed: np.ndarray) -> Prior:
    assert state.photos is not None
    means, predicted = directions(whitening, labelled.means), _predicted_directions(state, labelled, whitening)
    likeness = state.photos.rule.likeness if state.seen.any() else _POOL_LIKENESS
    counts = labelled.counts + PRIOR_SAMPLES * predicted.any(axis=1)
    # The mean of many unit points of one class is as long as the root of their likeness.
    sums = np.sqrt(likeness) * (PRIOR_SAMPLES * predicted + labelled.counts[:, None] * means)
    return Prior(sums.astype(np.float32), counts, labelled.counts, is_listed, likeness, bool(state.seen.any()))


def _predicted_directions(state: ClassifierState, labelled: ClassSums, whitening: Preparation) -> np.ndarray:
    """A ridge regression from the terms' class embeddings to the seen classes' means. Zeros where there is none."""
    known = np.flatnonzero(state.seen & (labelled.counts > 0))[:_MOST_SEEN_CLASSES]
    if len(known) < 2:
        return np.zeros((len(state.classes), whitening.output_width), np.float32)
    parts = [state.scorer.classes[name]["vector"] for name, term in state.scorer.terms.items() if term.reads_sources]
    embedded = np.hstack([np.asarray(unit_length(part - part[known].mean(axis=0))) for part in parts])
    gram = (embedded[known] @ embedded[known].T).astype(np.float64)
    gram += (_MEANS_RIDGE * np.trace(gram) / len(known) + 1e-9) * np.eye(len(known))
    fitted = embedded[known].T @ scipy.linalg.solve(gram, directions(whitening, labelled.means[known]), assume_a="pos")
    return np.asarray(unit_length(embedded @ fitted.astype(np.float32))) * state.classes.is_described[:, None]


def _term(whitening: Preparation, pool: Pool, result: Adapted, temperature: float) -> PoolTerm:
    term = PoolTerm(whitening, len(pool.points), result.kept)
    signatures = np.concatenate([points @ term.projection.numpy() for points in pool.points.blocks()])
    order, own = np.argsort(signatures[:, 0]), np.argsort(-np.abs(result.own_gains), axis=1)[:, :OWN_CLASSES]
    term.signatures.assign(signatures[order])
    for weight, values in ((term.own_classes, pool.candidates + 1), (term.own_gains, temperature * result.own_gains)):
        weight.assign(np.pad(np.take_along_axis(values, own, 1), ((0, 0), (0, OWN_CLASSES - own.shape[1])))[order])
    return term


def _changes(state: ClassifierState, pool: Pool, result: Adapted, is_listed: np.ndarray, unknown: int) -> str:
    before, after = (
        pool.candidates[np.arange(len(each)), each.argmax(axis=1)] for each in (pool.logits, result.logits)
    )
    said = f"Adapted to {len(after):,} unlabelled samples. Answers that changed: {np.sum(before != after):,}."
    said += f" Left out, as of no listed class: {unknown:,}." if unknown else ""
    if empty := [repr(state.classes.names[each]) for each in np.setdiff1d(np.flatnonzero(is_listed), after)]:
        said += f" Classes that found none ({len(empty):,}): {some(empty)}."
    return said
