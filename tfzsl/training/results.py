"""Scores a fitted classifier once, and writes its metrics, report and TensorBoard panels."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.evaluation.metrics import Contest, seen_unseen_curve, summarise
from tfzsl.evaluation.outcome import Outcome
from tfzsl.evaluation.report import write_report
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.storage import Parts
from tfzsl.serving.testing import inputs_for, needs_pictures, score_test_samples
from tfzsl.training import boards
from tfzsl.training.protocol import Fitted
from tfzsl.training.settings import Settings
from tfzsl.training.validation import in_dataset_classes, penalty_for

_METRICS = ("t1", "u", "s", "h", "ausuc")
_PROJECTED_SAMPLES, _PROJECTED_PICTURES = 2000, 500
_PROJECTED_CLASSES = 1000


def assess(
    title: str, parts: Parts, fitted: Fitted, dataset: Dataset, settings: Settings
) -> tuple[dict[str, Any], Outcome | None]:
    """Returns the contents of `metrics.json`, and the scored samples behind them if there are any."""
    penalty, held_out = parts.calibration.penalty, np.zeros(len(parts.classes), bool)
    remarks = ["This is the built-in demo, not a benchmark."] if dataset.is_demo else []
    contest: Contest | None = None
    figures: dict[str, float | None] = dict.fromkeys(_METRICS)
    measured_on, images, choices = "nothing", None, 0
    if len(dataset.split.test_unseen):
        contest, measured_on = score_test_samples(parts, dataset), "test samples"
        figures, choices = summarise(contest, penalty), int((~parts.seen).sum())
        images = dataset.images and tuple(dataset.images[i] for i in dataset.split.tested)
        if settings.train_on_seen_test:
            remarks.append("The seen test samples were trained on, as in ICINESS's T1 protocol, so there is no H.")
    elif fitted.folds:
        fold, measured_on = fitted.folds[0], "held-out seen classes"
        contest, images = in_dataset_classes(fitted.selection.contests[0], fold.class_ids), fold.held_out.images
        penalty = penalty_for(fitted.selection.contests, settings)
        held_out[fold.class_ids[~fold.held_out.seen]] = True
        figures, choices = figures | fitted.validation, int(held_out.sum())
        remarks.append(
            f"There are no unseen test samples, so these figures are an estimate on held-out seen classes ({choices} "
            f"at a time, {len(fitted.folds)} times). The same classes chose the settings, so it leans optimistic."
        )
    else:
        remarks.append("There are no unseen test samples and validation is off, so nothing was measured.")
    at_chance = contest is not None and _is_at_chance(figures["t1"] or 0.0, contest, choices)
    if at_chance:
        remarks.append(
            f"T1 is at chance ({100 / choices:.1f}%): the model tells unseen classes apart no better than guessing. "
            "Check that the class vectors belong to these classes, and try the prototypes model."
        )
    metrics = {
        "format_version": layout.FORMAT_VERSION,
        **figures,
        "measured_on": measured_on,
        "chance": 100 / choices if choices else None,
        "at_chance": at_chance,
        "penalty": parts.calibration.penalty,
        "chosen": fitted.selection.chosen,
        "validation": fitted.validation,
        "remarks": remarks,
    }
    if contest is None:
        return metrics, None
    if measured_on == "test samples" and figures["h"] is not None:
        metrics["diagnostics"] = {"best_h_on_curve": float(seen_unseen_curve(contest).h.max())}
    shown = asdict(settings) | fitted.selection.chosen
    return metrics, Outcome(
        title, figures, contest, penalty, parts.classes, parts.seen, held_out, images, shown, tuple(remarks)
    )


def publish(folder: Path, outcome: Outcome, parts: Parts, fitted: Fitted, dataset: Dataset, model: str) -> None:
    """Writes the report and the TensorBoard panels."""
    write_report(outcome, folder / layout.REPORT)
    logs = folder / layout.LOGS
    validation = {f"validation/{name}": value for name, value in fitted.validation.items()}
    boards.log_hparams(logs, {"model": model} | outcome.settings, validation)
    boards.log_outcome(logs, outcome)
    _log_projector(logs, parts, dataset)


def _is_at_chance(t1: float, contest: Contest, choices: int) -> bool:
    """Whether T1 is within three standard errors of guessing, and not already halfway to perfect."""
    if choices < 2:
        return False
    chance, samples = 1 / choices, np.count_nonzero(~contest.is_seen)
    within_noise = chance + 3 * np.sqrt(chance * (1 - chance) / samples)
    return bool(t1 / 100 <= min(max(within_noise, 1.25 * chance), (1 + chance) / 2))


def _log_projector(logs: Path, parts: Parts, dataset: Dataset) -> None:
    random = np.random.default_rng(0)
    pool = dataset.split.tested if len(dataset.split.test_unseen) else dataset.split.train
    shown = np.sort(random.permutation(len(parts.classes))[:_PROJECTED_CLASSES])
    pool = pool[np.isin(dataset.labels[pool], shown)]
    count = _PROJECTED_PICTURES if needs_pictures(parts, dataset) else _PROJECTED_SAMPLES
    picked = np.sort(random.permutation(pool)[:count])
    if not len(picked):
        return
    scorer = Scorer(parts.network, parts.calibration)
    classes = scorer.embed_classes(parts.classes.vectors[shown])
    scores = np.concatenate(
        [scorer.scores(block, classes) for block in scorer.embedded(inputs_for(parts, dataset, picked))]
    )
    sample_points, class_points = _joint_points(scores)
    labels = np.searchsorted(shown, dataset.labels[picked])
    boards.log_projector(logs, sample_points, labels, class_points, parts.classes.take(shown), parts.seen[shown])


def _joint_points(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors scores into unit points for samples and classes, so that a class lies near the samples it scores high.

    A model's own embeddings would not do: ICINESS adds its two, and distances between them mean nothing.
    """
    centred = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    left, singular, right = np.linalg.svd(centred, full_matrices=False)
    samples, classes = left * np.sqrt(singular), right.T * np.sqrt(singular)
    return tuple(
        points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12) for points in (samples, classes)
    )
