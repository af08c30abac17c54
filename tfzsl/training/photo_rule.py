"""Fits how much photos count. Held-out classes get a few of their own samples as examples, and compete for the rest."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize

from tfzsl.classifier.photos import PhotoRule, Photos, Strengths, directions, likeness, weigh
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.photos import with_photos
from tfzsl.classifier.terms.term import Subtotal
from tfzsl.data.folds import Samples
from tfzsl.evaluation.calibration import QUANTILES
from tfzsl.evaluation.metrics import even_groups, scored_samples
from tfzsl.evaluation.penalty import choose_penalty

_SHOTS = (1, 2, 4, 8, 16)
_BOUNDS = Strengths((0, 1), (0, None), (None, None), (None, None), (0, 1), (0, None), (None, None), (None, None))
# How far each strength is expected to lie from its default. Small folds move it less.
_DEVIATIONS = np.array(Strengths(0.2, 5.0, 4.0, 2.0, 0.2, 5.0, 4.0, 3.0))
_MOST_SAMPLES_A_CLASS_COUNTS_FOR = 8


class HeldOut(NamedTuple):
    """One fold's held-out samples, with the other terms' logits before the penalty."""

    samples: Samples
    subtotal: Subtotal
    scaled: np.ndarray
    photos: Photos

    @classmethod
    def of(cls, samples: Samples, scorer: Scorer, photos: Photos) -> "HeldOut":
        scores, baselines = zip(*scorer.subtotals(samples.rows), strict=True)
        logits = (np.concatenate(part) / np.float32(photos.rule.temperature) for part in (scores, baselines))
        return cls(
            samples, Subtotal(*logits), np.asarray(photos.scaling.scaled(samples.rows.read(slice(None)))), photos
        )


class Trial(NamedTuple):
    """Samples that choose among classes with various numbers of photos. It is all in logits."""

    scores: np.ndarray
    baseline: np.ndarray
    cosines: np.ndarray
    kinds: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


def fit_rule(folds: Sequence[HeldOut], start: PhotoRule) -> tuple[PhotoRule, dict[int, np.ndarray]]:
    """Returns the rule, and by their number of examples the quantiles of the logits with which new classes won."""
    random, spaces = np.random.default_rng(0), [each.photos.training.whitening(each.photos.scaling) for each in folds]
    points = [directions(space, each.scaled) for space, each in zip(spaces, folds, strict=True)]
    rule = replace(
        start, likeness=float(np.mean([likeness(p, f.samples.labels) for p, f in zip(points, folds, strict=True)]))
    )
    sizes = np.concatenate(
        [np.bincount(each.samples.labels, minlength=len(each.samples.seen))[~each.samples.seen] for each in folds]
    )
    shots = np.unique(np.minimum(_SHOTS, max(int(np.median(sizes[sizes > 0])) - 2, 1))).tolist()
    counts, trials = [*shots, 0, *shots[:2], 0], []
    for turn, count in enumerate(counts):
        fold = turn % len(folds)
        trials.append(
            _drawn(folds[fold], functools.partial(directions, spaces[fold]), points[fold], count, rule, random)
        )
    evidence = np.minimum(sizes, _MOST_SAMPLES_A_CLASS_COUNTS_FOR).sum()
    rule = replace(rule, strengths=fit_strengths(trials, rule.penalty / rule.temperature, evidence))
    rule = _balanced(rule, trials)
    won = {count: [trial for trial, at in zip(trials, counts, strict=True) if at == count] for count in shots}
    return rule, {count: _winning_quantiles(some, rule) for count, some in won.items()}


def fit_strengths(trials: Sequence[Trial], penalty: float, evidence: float) -> Strengths:
    """Maximum likelihood, held near the defaults as far as `evidence` samples cannot outweigh them."""
    defaults, tensors = np.array(Strengths()), [tuple(map(tf.constant, trial)) for trial in trials]

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        values = tf.constant([*(defaults + steps[:-1] * _DEVIATIONS), 1 + steps[-1] / 5, penalty], tf.float32)
        loss, gradient = (
            np.mean(part, axis=0, dtype=float) for part in zip(*(_loss()(values, *t) for t in tensors), strict=True)
        )
        return loss + steps @ steps / 2 / evidence, gradient[:-1] * [*_DEVIATIONS, 1 / 5] + steps / evidence

    bounds = [
        tuple(None if bound is None else (bound - default) / deviation for bound in pair)
        for pair, default, deviation in zip(_BOUNDS, defaults, _DEVIATIONS, strict=True)
    ]
    options = {"maxiter": 30, "ftol": 1e-5}
    steps = minimize(
        loss_and_gradient, np.zeros(len(bounds) + 1), jac=True, bounds=[*bounds, (-4, None)], options=options
    ).x
    return Strengths(*(defaults + steps[:-1] * _DEVIATIONS).tolist())


def _balanced(rule: PhotoRule, trials: Sequence[Trial]) -> PhotoRule:
    """Likelihood lets a class that has only a photo or two seldom win. Like the penalty, its offset is set by H."""
    parts = []
    for trial in (trial for trial in trials if trial.kinds[3].any()):
        logits, is_alone = logits_of(trial, rule.strengths, rule.penalty / rule.temperature).numpy(), trial.kinds[3] > 0
        parts.append(scored_samples([logits], trial.labels, ~is_alone))
    parts = [part for part in parts if part.is_seen.any() and not part.is_seen.all()]
    shift = float(np.clip(choose_penalty(parts), 0, _DEVIATIONS[-1]))
    return replace(rule, strengths=rule.strengths._replace(offset_alone=rule.strengths.offset_alone - shift))


def logits_of(trial: Trial, strengths: Strengths, penalty: float) -> tf.Tensor:
    classes = weigh(strengths, 1.0, penalty, *tf.unstack(trial.kinds, 5))
    own = trial.cosines * classes["match"]
    return (
        with_photos(own, Subtotal(trial.scores, trial.baseline), classes, 1.0, strengths.sharing) - classes["penalty"]
    )


@functools.cache
def _loss() -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
    def loss(values: tf.Tensor, *parts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        trial = Trial(*parts)
        with tf.GradientTape() as tape:
            tape.watch(values)
            # The temperature is fitted again afterwards, so the logits' sharpness is free here.
            *strengths, sharpness, penalty = tf.unstack(values)
            logits = sharpness * logits_of(trial, Strengths(*strengths), penalty)
            total = tf.reduce_sum(trial.weights * tf.nn.sparse_softmax_cross_entropy_with_logits(trial.labels, logits))
        return total, tape.gradient(total, values)

    matrices = [tf.TensorSpec((None, None))] * 4
    specs = [
        tf.TensorSpec((len(Strengths()) + 2,)),
        *matrices,
        tf.TensorSpec((None,), tf.int64),
        tf.TensorSpec((None,)),
    ]
    return tf.function(loss, specs, autograph=False)


def _drawn(
    fold: HeldOut, direct: Callable, points: np.ndarray, shots: int, rule: PhotoRule, random: np.random.Generator
) -> Trial:
    """The held-out classes take turns: examples and a description, examples alone, and the description alone."""
    samples, training = fold.samples, fold.photos.training
    counts, means = training.counts * rule.uses_training, training.means.copy()
    is_described, is_asked = np.ones(len(counts), bool), np.ones(len(samples), bool)
    classes = random.permutation(np.unique(samples.labels[~samples.seen[samples.labels]])) if shots else ()
    for turn, label in enumerate(classes, start=int(random.integers(2))):
        own = random.permutation(np.flatnonzero(samples.labels == label))
        if turn % 3 < 2 and len(given := own[: min(shots, len(own) - 1)]):
            counts[label], means[label], is_asked[given] = len(given), fold.scaled[given].mean(axis=0), False
            is_described[label] = turn % 3 == 0
    (scores, baseline), labels = fold.subtotal, samples.labels[is_asked]
    return Trial(
        np.where(is_described, scores, baseline)[is_asked],
        baseline[is_asked],
        points[is_asked] @ direct(means).T,
        rule.kinds(counts, is_described, samples.seen),
        labels.astype(np.int64),
        even_groups(labels, samples.seen[labels]).astype(np.float32),
    )


def _winning_quantiles(trials: Sequence[Trial], rule: PhotoRule) -> np.ndarray:
    scores, weights = [], []
    for trial in trials:
        logits = logits_of(trial, rule.strengths, rule.penalty / rule.temperature).numpy()
        is_new = (trial.kinds[0] > 0) & (trial.kinds[-1] == 0)
        # Classes that never won are judged by their own samples, or failing those by all.
        wins = next(
            each for each in (is_new[logits.argmax(axis=1)], is_new[trial.labels], trial.labels >= 0) if each.any()
        )
        scores.append(logits.max(axis=1)[wins])
        weights.append(trial.weights[wins])
    return np.quantile(np.concatenate(scores), QUANTILES, weights=np.concatenate(weights), method="inverted_cdf")
