"""Sums a run up in its metrics, its report and its TensorBoard panels."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.classifier import assessment
from tfzsl.classifier.classifier import Classifier
from tfzsl.data.dataset import Dataset
from tfzsl.evaluation.metrics import METRIC_NAMES, class_accuracies, seen_unseen_curve, summarise
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.evaluation.reliability import auroc, calibration_error
from tfzsl.recipes.settings import Settings
from tfzsl.reporting import boards
from tfzsl.reporting.outcome import Outcome
from tfzsl.reporting.report import write_report
from tfzsl.reporting.score_map import log_score_map
from tfzsl.training.cross_validation import mean_figures, side_by_side
from tfzsl.training.protocol import Trained
from tfzsl.workflows.measuring import BY_CLASS, BY_SAMPLE, SAMPLES_IN_WORDS, TEST, Measured, measured, suspects

_RELIANCE_WORTH_SAYING = 0.75


def assess(
    title: str, classifier: Classifier, trained: Trained, dataset: Dataset, settings: Settings
) -> tuple[dict[str, Any], Outcome | None]:
    """Returns the contents of `metrics.json`, and the scored samples behind them if there are any."""
    found, selection, penalty = measured(classifier, trained.calibrated, dataset), trained.selection, classifier.penalty
    folds = [fold.scored for fold in trained.calibrated.by_class]
    metrics: dict[str, Any] = {
        "format_version": format_versions.RUN,
        **dict.fromkeys((*METRIC_NAMES, "accuracy", "chance", "ece", "confidence_auroc")),
        "measured_on": found.on if found else "nothing",
        "at_chance": False,
        "penalty": penalty,
        "chosen": selection.chosen,
        "validation": mean_figures(folds, penalty) if folds else {},
        "compared": selection.compared,
        "sources": selection.sources,
        "remarks": [*dataset.remarks, *[dataset.untestable] * bool(dataset.untestable)],
    }
    if found is None:
        why = "there are no test samples, and none could be held out" if len(dataset.labels) else "there are no samples"
        metrics["remarks"].append(f"Nothing was measured: {why}. `tfzsl evaluate RUN --data PHOTOS` can measure it.")
        return metrics, None
    metrics |= _figures(found, classifier, trained, metrics["validation"])
    if dataset.untestable:
        metrics |= dict.fromkeys(("s", "h", "ausuc"))
    metrics["remarks"] += _remarks(metrics, classifier, trained, settings)
    if reliability := found.reliability:
        metrics["ece"] = calibration_error(reliability.confidence, reliability.is_right)
        metrics["confidence_auroc"] = auroc(reliability.confidence, reliability.is_right)
    if metrics["measured_on"] == TEST and metrics["h"] is not None:
        curve = seen_unseen_curve(found.scored)
        metrics["diagnostics"] = {"best_h_on_curve": float(curve.h.max()), "seen_among_seen": float(curve.s.max())}
        if settings.penalty is not None and folds:
            validated = choose_penalty(folds)
            figures = summarise(found.scored, validated)
            metrics["validated_penalty"] = {"penalty": validated} | {name: figures[name] for name in ("u", "s", "h")}
    if metrics["measured_on"] == TEST and metrics["t1"] is not None:
        metrics["class_accuracies"] = class_accuracies(found.scored, penalty)
    if settings.transductive and found.rows is not None:
        unseen = np.flatnonzero(np.isin(dataset.split.tested, dataset.split.test_unseen))
        metrics["transductive"] = assessment.transductive_figures(classifier, found.rows, found.scored.labels, unseen)
    metrics |= assessment.in_words(classifier, found.mistakes, SAMPLES_IN_WORDS[found.on])
    shown = asdict(settings) | ({} if settings.tunes_first else selection.chosen) | {"penalty": penalty}
    seen, held_out = classifier.seen, found.held_out
    return metrics, Outcome(
        title,
        metrics,
        found.scored,
        found.mistakes,
        classifier.classes,
        seen,
        held_out,
        found.images,
        shown,
        reliability,
        found.rows,
        suspects(classifier, trained.calibrated, dataset, found.rows),
        classifier,
    )


def publish(folder: Path, outcome: Outcome, classifier: Classifier, trained: Trained) -> None:
    """Writes the report and the TensorBoard panels."""
    write_report(outcome, folder / layout.REPORT)
    boards.log_outcome(folder / layout.LOGS, outcome)
    samples = (outcome.rows, outcome.scored.labels) if outcome.rows else (trained.samples.rows, trained.samples.labels)
    log_score_map(folder / layout.LOGS, classifier, *samples)


def _figures(found: Measured, classifier: Classifier, trained: Trained, validation: dict[str, float]) -> dict[str, Any]:
    figures: dict[str, Any] = assessment.figures(classifier, found.scored)
    scored, choices = found.scored, int((~classifier.seen).sum())
    if found.on == BY_SAMPLE or classifier.seen.all() and found.on == TEST:
        return figures | {"s": figures["s"] if found.on == TEST else None}
    if scored.is_seen.all() or found.on == BY_CLASS:  # No unseen class has test samples.
        if not validation:
            return figures
        first = trained.calibrated.by_class[0]
        scored, choices = first.scored, int((~first.samples.seen).sum())
        figures |= dict.fromkeys(METRIC_NAMES) | validation | {"measured_on": BY_CLASS}
    is_at_chance = _is_at_chance(figures["t1"], int((~scored.is_seen).sum()), choices)
    return figures | {"chance": 100 / choices, "at_chance": is_at_chance}


def _remarks(metrics: dict[str, Any], classifier: Classifier, trained: Trained, settings: Settings) -> list[str]:
    selection, remarks = trained.selection, []
    if settings.train_on_seen_test:
        remarks.append("The seen test samples were trained on, as in ICINESS's T1 protocol, so there is no H.")
    if metrics["measured_on"] == BY_CLASS:
        remarks.append(
            "No unseen class has test samples, so T1, u, s and H are an estimate from validation, in which some seen "
            "classes stood in for unseen ones. The same folds chose the settings, so it leans optimistic."
        )
    if metrics["at_chance"]:
        why = _why_at_chance(trained)
        remarks.append(f"T1 is at chance: the model tells unseen classes apart no better than guessing. {why}")
    if settings.has_model and not classifier.description.terms:
        remarks.append("The classes have no description, so no model was fitted. They are known by their samples.")
    if trained.calibrated.reliance < _RELIANCE_WORTH_SAYING and not classifier.seen.all():
        remarks.append(
            "There were too few classes or samples to trust validation alone, so the penalty leans toward a safe "
            "value. More samples, of more classes, would settle it."
        )
    if selection.chosen.get("fine_tuned") is False:
        remarks.append("Fine-tuning lost on validation classes, so the classifier keeps the frozen backbone.")
    if classifier.seen.all():
        return remarks
    remarks += [side_by_side(selection.compared)] if selection.compared else []
    return remarks + ([_used_sources(selection.sources)] if selection.sources else [])


def _why_at_chance(trained: Trained) -> str:
    record = trained.backbone.record if trained.backbone else {}
    if record.get("weights") == "none" or record.get("name") == "small":
        return "The backbone began from random weights, which need far more training. Use a pre-trained one."
    return "Check that the class vectors belong to these classes, and describe what tells them apart."


def _used_sources(sources: dict[str, Any]) -> str:
    def used(part: str) -> str:
        return " and ".join(source for source, found in sources[part].items() if found["weight"]) or "nothing"

    in_model = f"the model reads {used('in_model')}, and " if "in_model" in sources else ""
    return (
        f"By validation, {in_model}the backbone's own score reads {used('text_score')}. "
        "A backbone that was trained on the web may have seen the unseen classes."
    )


def _is_at_chance(t1: float, samples: int, choices: int) -> bool:
    """Whether T1 is within three standard errors of guessing, and not already halfway to perfect."""
    if choices < 2:
        return False
    chance = 1 / choices
    within_noise = chance + 3 * np.sqrt(chance * (1 - chance) / samples)
    return bool(t1 / 100 <= min(max(within_noise, 1.25 * chance), (1 + chance) / 2))
