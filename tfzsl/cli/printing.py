"""Results as text, on standard output."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import run_layout
from tfzsl.cli.terminal import show

if TYPE_CHECKING:
    from tfzsl.serving.classifier import Prediction
    from tfzsl.serving.explanation import Explanation

_HEADINGS = {"t1": "T1", "u": "u", "s": "s", "h": "H", "ausuc": "AUSUC"}


def note(text: str) -> None:
    logging.getLogger("tfzsl").info(text)


def print_metrics(title: str, metrics: dict[str, Any]) -> None:
    show(f"{title}: percent, measured on {metrics['measured_on']}")
    show("".join(f"{heading:>8}" for heading in _HEADINGS.values()))
    show("".join(f"{'-':>8}" if metrics[key] is None else f"{metrics[key]:8.1f}" for key in _HEADINGS))
    chance = f" Chance T1 is {metrics['chance']:.1f}." if metrics.get("chance") else ""
    if metrics.get("accuracy") is not None and metrics["h"] is None:
        show(f"Accuracy, as the mean over the classes present, is {metrics['accuracy']:.1f}.")
    show(f"The seen-class penalty is {metrics['penalty']:.3g}.{chance}")
    for remark in metrics["remarks"]:
        show(remark)


def print_run(title: str, metrics: dict[str, Any], folder: Path) -> None:
    print_metrics(title, metrics)
    report = f" Open {folder / run_layout.REPORT} to see more." if (folder / run_layout.REPORT).exists() else ""
    show(f"The run is in {folder}.{report}")


def print_inspection(counts: dict[str, str], problems: list[str]) -> None:
    width = max(map(len, counts))
    for name, value in counts.items():
        show(f"{name:<{width}}  {value}")
    show("")
    show("Problems and notes:" if problems else "No problems found.")
    for problem in problems:
        show(f"- {problem}")


def print_predictions(
    inputs: list[str], prediction: "Prediction", explanations: "list[Explanation] | None", as_json: bool
) -> None:
    for row, (name, classes) in enumerate(zip(inputs, prediction.classes, strict=True)):
        scores, why = prediction.scores[row].tolist(), explanations[row] if explanations else None
        if as_json:
            extra = {"explanation": asdict(why)} if why else {}
            show(json.dumps({"input": name, "classes": classes, "scores": scores, **extra}))
            continue
        show(name)
        for score, class_name in zip(scores, classes, strict=True):
            show(f"  {score:9.4f}  {class_name}")
        if why:
            show(f"  {why.top} rather than {why.runner_up}:{'' if why.reasons else ' no single attribute favours it'}")
            for reason in why.reasons:
                values = f"{reason.top_value:.3g} against {reason.runner_up_value:.3g}"
                show(f"    {reason.effect:+.4f}  {reason.attribute}: {values}")
