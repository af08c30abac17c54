"""Results as text, on standard output."""

import csv
import json
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import run_layout
from tfzsl.cli.terminal import escaped, show
from tfzsl.formats.csv_output import as_text

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Prediction
    from tfzsl.classifier.explanation import Explanation

_HEADINGS = {"t1": "T1", "u": "u", "s": "s", "h": "H", "ausuc": "AUSUC"}


def note(text: str) -> None:
    logging.getLogger("tfzsl").warning(text)


def print_metrics(title: str, metrics: dict[str, Any]) -> None:
    show(metrics.get("summary") or f"{title}:")
    if metrics["t1"] is not None and metrics.get("seen_classes") != 0:
        show(f"{title}, in percent, on {metrics['measured_on']}:")
        show("".join(f"{heading:>8}" for heading in _HEADINGS.values()))
        show(_row(metrics))
        if "validated_penalty" in metrics:
            show(f"{_row(metrics['validated_penalty'])}  with a penalty chosen on validation classes")
        if "transductive" in metrics:
            show(f"{_row(metrics['transductive'])}  transductive: adapted to the test samples, without their labels")
        chance = f" Chance T1 is {metrics['chance']:.1f}." if metrics.get("chance") else ""
        show(f"T1 is accuracy among the unseen classes. H balances unseen (u) and seen (s) accuracy among all.{chance}")
    elif "transductive" in metrics:
        show(f"Transductive, adapted to the test samples without their labels: {metrics['transductive']['s']:.1f}%.")
    for remark in (*metrics["remarks"], *metrics.get("advice", ())):
        show(remark)


def _row(figures: dict[str, Any]) -> str:
    return "".join(f"{'-':>8}" if figures.get(key) is None else f"{figures[key]:8.1f}" for key in _HEADINGS)


def print_run(title: str, metrics: dict[str, Any], folder: Path) -> None:
    print_metrics(title, metrics)
    report = f" Open {folder / run_layout.REPORT} to see more." if (folder / run_layout.REPORT).exists() else ""
    show(f"The run is in {folder}.{report}")


def print_trials(rows: list[dict[str, Any]]) -> None:
    show("On validation classes, in percent:")
    show(f"{'trial':>5}{'T1':>8}{'H':>8}  settings")
    for row in rows:
        figures = "".join(f"{'-':>8}" if row[key] is None else f"{row[key]:8.1f}" for key in ("t1", "h"))
        show(f"{row['trial']:5}{figures}  {row['settings']}")


def print_inspection(counts: dict[str, str], problems: list[str]) -> None:
    width = max(map(len, counts))
    for name, value in counts.items():
        show(f"{name:<{width}}  {value}")
    show("")
    show("Problems and notes:" if problems else "No problems found.")
    for problem in problems:
        show(f"- {problem}")


def print_table(inputs: list[str], prediction: "Prediction", with_header: bool) -> None:
    """Prints CSV with one row an input, and three columns for each rank."""
    writer, ranks = csv.writer(sys.stdout, lineterminator="\n"), range(prediction.scores.shape[1])
    marks, chances = prediction.unknown, prediction.probabilities
    if with_header:
        headings = [f"{what}_{rank + 1}" for rank in ranks for what in ("class", "score", "probability")]
        writer.writerow(["input", *["unknown"] * (marks is not None), *headings])
    for row, name in enumerate(inputs):
        cells = [_as_text(name), *([] if marks is None else [str(marks[row]).lower()])]
        for rank in ranks:
            chance = "" if chances is None else f"{chances[row, rank]:.6g}"
            cells += [_as_text(prediction.classes[row][rank]), f"{prediction.scores[row, rank]:.6g}", chance]
        writer.writerow(cells)


def _as_text(cell: str) -> str:
    return as_text(escaped(cell))


def print_predictions(
    inputs: list[str], prediction: "Prediction", explanations: "list[Explanation] | None", as_json: bool
) -> None:
    for row, (name, classes) in enumerate(zip(inputs, prediction.classes, strict=True)):
        scores, why = prediction.scores[row].tolist(), explanations[row] if explanations else None
        chances = None if prediction.probabilities is None else prediction.probabilities[row].tolist()
        extra: dict[str, Any] = {} if prediction.unknown is None else {"unknown": bool(prediction.unknown[row])}
        if as_json:
            extra |= {"explanation": asdict(why, dict_factory=_without_digests)} if why else {}
            show(json.dumps({"input": name, "classes": classes, "scores": scores, "probabilities": chances, **extra}))
            continue
        show(f"{name}: unknown. The nearest classes are:" if extra.get("unknown") else name)
        for rank, class_name in enumerate(classes):
            show(f"  {scores[rank]:9.4f}  {f'{chances[rank]:6.1%}  ' if chances else ''}{class_name}")
        if why:
            _print_explanation(why)


def _print_explanation(why: "Explanation") -> None:
    shares = ", ".join(f"{share:+.4f} from the {source}" for source, share in why.shares.items())
    show(f"  {why.top} rather than {why.runner_up}: {shares}")
    for reason in why.reasons:
        show(
            f"    {reason.effect:+.4f}  {reason.attribute}: {reason.top_value:.3g} against {reason.runner_up_value:.3g}"
        )
    for name, photos in why.similar.items():
        for photo in (each for each in photos if each.path):
            show(f"    like this {name}, at a cosine of {photo.cosine:.2f}: {photo.path}")


def _without_digests(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in items if name != "digest"}
