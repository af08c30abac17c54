"""Scores a fitted classifier once, and writes its metrics, report and TensorBoard panels."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import Samples
from tfzsl.evaluation.metrics import METRIC_NAMES, ScoredSamples, per_class_accuracy, seen_unseen_curve, summarise
from tfzsl.evaluation.reliability import Reliability, auroc, calibration_error, measure
from tfzsl.recipes.settings import Settings
from tfzsl.reporting import boards
from tfzsl.reporting.outcome import Outcome
from tfzsl.reporting.report import write_report
from tfzsl.reporting.score_map import log_score_map
from tfzsl.serving.storage import Parts
from tfzsl.serving.testing import inputs_for, score_test_samples
from tfzsl.training.protocol import Fitted
from tfzsl.training.rehearsal.stage import samples_that_fit, score_table
from tfzsl.training.validation import in_dataset_classes, penalty_for, side_by_side


def assess(
    title: str, model: str, parts: Parts, fitted: Fitted, dataset: Dataset, settings: Settings
) -> tuple[dict[str, Any], Outcome | None]:
    """Returns the contents of `metrics.json`, and the scored samples behind them if there are any."""
    penalty, held_out = parts.calibration.penalty, np.zeros(len(parts.classes), bool)
    remarks = list(dataset.remarks)
    scored: ScoredSamples | None = None
    figures: dict[str, float | None] = dict.fromkeys(METRIC_NAMES)
    measured_on, images, choices = "nothing", None, 0
    if len(dataset.split.test_unseen):
        scored, measured_on = score_test_samples(parts, dataset), "test samples"
        figures, choices = summarise(scored, penalty), int((~parts.seen).sum())
        images = dataset.images and tuple(dataset.images[i] for i in dataset.split.tested)
        if settings.train_on_seen_test:
            remarks.append("The seen test samples were trained on, as in ICINESS's T1 protocol, so there is no H.")
    elif fitted.folds:
        fold, measured_on = fitted.folds[0], "held-out seen classes"
        scored, images = in_dataset_classes(fitted.selection.scored_folds[0], fold.class_ids), fold.held_out.images
        # On the classifier's own scale, so that the report shows the penalty that it uses.
        scored = replace(
            scored, margin=scored.margin * (penalty / (penalty_for(fitted.selection.scored_folds, settings) or 1) or 1)
        )
        held_out[fold.class_ids[~fold.held_out.seen]] = True
        figures, choices = figures | fitted.validation, int(held_out.sum())
        count = len(fitted.folds)
        folds = "one fold" if count == 1 else f"the mean of {count} folds; the report's charts show the first"
        remarks.append(
            f"There are no unseen test samples, so these figures are an estimate on held-out seen classes ({choices} "
            f"at a time, {folds}). The same classes chose the settings, so it leans optimistic."
        )
    elif not len(dataset.labels):
        remarks.append("There are no samples, so nothing was measured. `tfzsl evaluate RUN --data PHOTOS` can.")
    else:
        remarks.append("There are no unseen test samples and validation is off, so nothing was measured.")
    at_chance = scored is not None and _is_at_chance(figures["t1"] or 0.0, scored, choices)
    if at_chance:
        remarks.append(
            f"T1 is at chance ({100 / choices:.1f}%): the model tells unseen classes apart no better than guessing. "
            "Check that the class vectors belong to these classes, and describe what tells them apart."
            + (" Try the prototypes model too." if model != "prototypes" else "")
        )
    if fitted.selection.compared:
        remarks.append(side_by_side(fitted.selection.compared))
    if fitted.selection.chosen.get("fine_tuned") is False:
        remarks.append("Fine-tuning lost on validation classes, so the classifier keeps the frozen backbone.")
    if sources := fitted.selection.sources:
        remarks.append(_used_sources(sources))
    reliability = _reliability(parts, fitted, dataset)
    metrics = {
        "format_version": format_versions.RUN,
        **figures,
        "accuracy": _accuracy(scored, penalty, fitted, settings, measured_on),
        "measured_on": measured_on,
        "chance": 100 / choices if choices else None,
        "at_chance": at_chance,
        "penalty": parts.calibration.penalty,
        "chosen": fitted.selection.chosen,
        "validation": fitted.validation,
        "compared": fitted.selection.compared,
        "sources": sources,
        "ece": reliability and calibration_error(reliability.confidence, reliability.is_right),
        "confidence_auroc": reliability and auroc(reliability.confidence, reliability.is_right),
        "remarks": remarks,
    }
    if scored is None:
        return metrics, None
    if measured_on == "test samples" and figures["h"] is not None:
        metrics["diagnostics"] = {"best_h_on_curve": float(seen_unseen_curve(scored).h.max())}
    shown = asdict(settings) | fitted.selection.chosen | {"penalty": penalty}
    return metrics, Outcome(
        title,
        figures,
        scored,
        penalty,
        parts.classes,
        parts.seen,
        held_out,
        images,
        shown,
        tuple(remarks),
        sources,
        reliability,
    )


def publish(folder: Path, outcome: Outcome, parts: Parts, fitted: Fitted, dataset: Dataset, model: str) -> None:
    """Writes the report and the TensorBoard panels."""
    write_report(outcome, folder / layout.REPORT)
    logs = folder / layout.LOGS
    validation = {f"validation/{name}": value for name, value in fitted.validation.items()}
    boards.log_hparams(logs, {"model": model} | outcome.settings, validation)
    boards.log_outcome(logs, outcome)
    log_score_map(logs, parts, dataset)


def _used_sources(sources: dict[str, Any]) -> str:
    def used(part: str) -> str:
        return " and ".join(source for source, found in sources[part].items() if found["weight"]) or "nothing"

    in_model = f"the model reads {used('in_model')}, and " if "in_model" in sources else ""
    return (
        f"By validation, {in_model}the backbone's own score reads {used('text_score')}. "
        "A backbone that was trained on the web may have seen the unseen classes."
    )


def _reliability(parts: Parts, fitted: Fitted, dataset: Dataset) -> Reliability | None:
    """Measures on the test samples, as many as fit one table, or without any on the first fold's."""
    calibration, statistics, table = parts.calibration, parts.statistics, fitted.calibrated.held_out
    if statistics is None or table is None or calibration.temperature is None:
        return None
    if len(dataset.split.test_unseen):
        tested, classes = dataset.split.tested, parts.classes
        # Samples are drawn evenly, so that seen and unseen ones keep their shares.
        picked = np.sort(np.random.default_rng(0).permutation(tested)[: samples_that_fit(len(classes), len(tested))])
        samples = Samples(inputs_for(parts, dataset, picked), None, dataset.labels[picked], classes.vectors, parts.seen)
        table = score_table(parts.network, calibration, samples, statistics.average_class)
    return measure(table, calibration.penalty, calibration.temperature, statistics.validation_evidence())


def _accuracy(
    scored: ScoredSamples | None, penalty: float, fitted: Fitted, settings: Settings, measured_on: str
) -> float | None:
    """The mean over every class that has samples, seen or not."""
    folds = [scored] if scored else []
    if folds and measured_on != "test samples":
        folds, penalty = fitted.selection.scored_folds, penalty_for(fitted.selection.scored_folds, settings)
    return (
        float(np.mean([per_class_accuracy(one.labels, one.predictions(penalty)) for one in folds])) if folds else None
    )


def _is_at_chance(t1: float, scored: ScoredSamples, choices: int) -> bool:
    """Whether T1 is within three standard errors of guessing, and not already halfway to perfect."""
    if choices < 2:
        return False
    chance, samples = 1 / choices, np.count_nonzero(~scored.is_seen)
    within_noise = chance + 3 * np.sqrt(chance * (1 - chance) / samples)
    return bool(t1 / 100 <= min(max(within_noise, 1.25 * chance), (1 + chance) / 2))
