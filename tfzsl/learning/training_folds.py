"""Measures the learner's start on the folds of training, whose samples a classifier does not keep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfzsl.evaluation.metrics import even_groups, scored_samples
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.learning.constants import PRIOR_PHOTOS
from tfzsl.learning.held_out import Checks
from tfzsl.learning.learner import Start
from tfzsl.learning.space import ClassMeans, ClassSums, Space
from tfzsl.learning.strengths import Described, Strengths, Trial, fitted, kinds_of, sharpness, with_likeness
from tfzsl.learning.thresholds import BY_TRAINING, Wins

# Held-out classes take turns at these: how many examples each gets, and whether it keeps its description.
_TURNS = ((1, False), (3, False), (1, True), (3, True), (0, True))


class TrainingFold(NamedTuple):
    """The sums of a fold's fitting samples, and its held-out ones. Its classes are the classifier's seen ones.

    `drift` is how much higher the refitted model scores the same samples: above the baseline for each class, and last
    the baseline itself. Thresholds must allow for that.
    """

    fitting: ClassSums
    samples: Described
    labels: np.ndarray
    groups: np.ndarray
    drift: np.ndarray


def measured(
    start: Start,
    by_class: Sequence[TrainingFold],
    by_sample: Sequence[TrainingFold],
    class_ids: np.ndarray,
    is_described: bool,
    reliance: float,
    penalty_moves: tuple[bool, bool],
) -> tuple[Start, list[np.ndarray]]:
    """Also returns each fold's final scores, before the penalty.

    Args:
        by_class, by_sample: Folds that hold out whole classes, and folds that hold out none.
        class_ids: The classifier's index of each of the folds' classes.
        reliance: From 0 to 1, how far there were enough held-out classes to go by.
        penalty_moves: Whether the folds may lower the penalty, and whether they may raise it.
    """
    folds, described, plain, drawn = [*by_class, *by_sample], np.full(len(class_ids), is_described), [], []
    seen = [fold.fitting.counts > 0 for fold in folds]
    for number, fold in enumerate(folds):
        photos = ClassMeans(Space.of(fold.fitting), fold.fitting.means, fold.fitting.counts * start.uses_training)
        plain.append(_weighed(Trial.of(fold.samples, photos, kinds_of(seen[number], described), fold.labels), fold))
        drawn += [_with_examples(fold, photos, np.random.default_rng(number))] if number < len(by_class) else []
    # Folds that hold out no class resemble the classifier on its seen classes, and wholly if it has no others.
    for_seen = range(len(by_class) if by_sample else 0, len(folds))
    alike = for_seen if len(class_ids) == len(start.sums.counts) or not by_class else range(len(by_class))
    strengths = _fitted(start.strengths, [*(plain[at] for at in alike), *drawn], reliance)
    if by_class and alike.start:  # No class is unseen, so the folds that are like that have the last word.
        strengths = _fitted(strengths, [plain[at] for at in alike], 1)
    temperature = strengths.temperature
    scores = [temperature * each.logits(strengths) + each.baseline for each in plain]
    extra = choose_penalty([scored_samples([scores[at]], fold.labels, seen[at]) for at, fold in enumerate(by_class)])
    extra *= reliance * penalty_moves[extra > 0]
    # Among few classes, one that is held out changes the others' scores.
    logits, wins, knows_classes = [], start.wins, bool(by_sample) or reliance == 1
    for number, trial in enumerate(plain + drawn):
        own, drift = seen[number % len(folds)], folds[number % len(folds)].drift
        logits.append(trial.logits(strengths) - extra / temperature * own)
        is_trained = (won := Wins.of(trial, logits[-1], own)).origins == BY_TRAINING
        won = replace(won, above=won.above + drift[won.classes], baseline=won.baseline + drift[-1])
        won = replace(won, classes=np.where(is_trained & knows_classes, class_ids[won.classes], -1))
        wins += won.take(~is_trained | (number in for_seen))
    judged, own = Trial.joined([plain[at] for at in alike]), np.concatenate([logits[at] for at in alike])
    sharp = sharpness(own, judged.labels, judged.weights)
    checks, final_penalty = Checks.of(sharp * own, judged.labels, judged.weights), start.penalty + extra
    start = replace(start, strengths=strengths, wins=wins, checks=checks, final_penalty=final_penalty, sharpness=sharp)
    return start, [each + np.float32(start.penalty) * own for each, own in zip(scores, seen, strict=True)]


def _fitted(start: Strengths, trials: Sequence[Trial], reliance: float) -> Strengths:
    trial = Trial.joined(trials)
    if not trial.counts[trial.own].any():  # No class had a second photo to try the first on.
        return start
    return fitted(with_likeness(start, trial, PRIOR_PHOTOS), replace(trial, weights=reliance * trial.weights))


def _weighed(trial: Trial, fold: TrainingFold) -> Trial:
    """Seen and held-out classes count alike, as they do in H."""
    is_seen = fold.fitting.counts[trial.labels] > 0
    return trial if is_seen.all() else replace(trial, weights=len(trial) * even_groups(trial.labels, is_seen))


def _with_examples(fold: TrainingFold, photos: ClassMeans, random: np.random.Generator) -> Trial:
    """Held-out classes get a few of their own samples as examples, and compete for the rest."""
    means, counts, labels = photos.means.copy(), photos.counts.copy(), fold.labels
    is_described, is_asked = np.ones(len(counts), bool), np.ones(len(labels), bool)
    classes = random.permutation(np.unique(labels[fold.fitting.counts[labels] == 0]))
    for turn, label in enumerate(classes, start=int(random.integers(len(_TURNS)))):
        (shots, keeps), own = _TURNS[turn % len(_TURNS)], labels == label
        groups = random.permutation(np.unique(fold.groups[own]))
        if (given := own & np.isin(fold.groups, groups[: min(shots, len(groups) - 1)])).any():
            counts[label], means[label] = given.sum(), fold.samples.points[given].mean(axis=0)
            is_described[label], is_asked[given] = keeps, False
    asked, photos = np.flatnonzero(is_asked), ClassMeans(photos.space, means, counts)
    return _weighed(
        Trial.of(fold.samples.take(asked), photos, kinds_of(fold.fitting.counts > 0, is_described), labels[asked]), fold
    )
