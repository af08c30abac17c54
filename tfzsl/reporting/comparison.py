"""Sums up the runs of `tfzsl compare`: means, intervals, and which differences are beyond noise."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.evaluation.intervals import Estimate, estimates
from tfzsl.evaluation.metrics import METRIC_NAMES
from tfzsl.files import write_text
from tfzsl.formats.csv_output import write_csv
from tfzsl.reporting.markup import Bold, latex, markdown
from tfzsl.reporting.published import Published

RESULTS, DIFFERENCES, MARKDOWN, LATEX = FILES = ("results.csv", "differences.csv", "table.md", "table.tex")
_DIFFERENCE_COLUMNS = ("data", "metric", "model", "against", "difference", "low", "high", "beyond_noise")
_READING = (
    "Accuracies are means in percent, and ± gives the standard deviation over seeds. Brackets hold 95% t-intervals "
    "over the test classes and the seeds. Bold marks the best, and each model whose paired difference from it is "
    "within noise. Seconds are those of a whole run, with its validation and report."
)


@dataclass(frozen=True, eq=False)
class Result:
    """One run.

    Attributes:
        model: The model's label.
        data: The dataset's label.
        metrics: Its `metrics.json`.
        cost: Its model's `parameters`, and its `seconds`, which are None if it was interrupted.
        test_samples: How many each tested unseen class has, and each tested seen class.
    """

    model: str
    data: str
    seed: int
    recipe: str
    run: str
    metrics: dict[str, Any]
    cost: dict[str, float | None]
    test_samples: tuple[np.ndarray, ...]

    def row(self) -> dict[str, Any]:
        metrics = self.metrics
        return {
            **{"model": self.model, "data": self.data, "seed": self.seed, "recipe": self.recipe},
            **{name: metrics[name] for name in (*METRIC_NAMES, "penalty")},
            "h_validated_penalty": metrics.get("validated_penalty", {}).get("h"),
            **{f"transductive_{name}": metrics.get("transductive", {}).get(name) for name in ("t1", "h")},
            **{f"validation_{name}": metrics["validation"].get(name) for name in ("t1", "h")},
            "run": self.run,
            **self.cost,
        }


@dataclass(frozen=True, eq=False)
class _Entry:
    """One model on one dataset, over the seeds."""

    model: str
    results: list[Result]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        runs = [each.metrics["class_accuracies"] for each in self.results]
        found = estimates(runs, *self.results[0].test_samples)
        return {metric: each for metric, each in found.items() if self.mean(metric) is not None}

    def mean(self, column: str) -> float | None:
        values = [value for each in self.results if (value := each.row()[column]) is not None]
        return statistics.mean(values) if values else None


def write_comparison(folder: Path, results: Sequence[Result], published: Published, notes: Sequence[str]) -> None:
    tables: dict[str, list[_Entry]] = {}
    for (data, model), same in itertools.groupby(results, lambda each: (each.data, each.model)):
        tables.setdefault(data, []).append(_Entry(model, list(same)))
    rows = [each.row() for each in results]
    write_csv(folder / RESULTS, rows, list(rows[0]))
    pairs = [pair for data, entries in tables.items() for pair in _differences(data, entries)]
    write_csv(folder / DIFFERENCES, pairs, _DIFFERENCE_COLUMNS)
    groups = [_rows(data, entries, published.get(data, {})) for data, entries in tables.items()]
    headings = [heading for heading in groups[0][0] if any(row.get(heading) for group in groups for row in group)]
    cells = [[[row.get(heading, "") for heading in headings] for row in group] for group in groups]
    write_text(folder / MARKDOWN, markdown(headings, list(itertools.chain(*cells)), [_READING, *notes]))
    write_text(folder / LATEX, latex(headings, cells, [_READING, *notes]))


def _differences(data: str, entries: list[_Entry]) -> Iterator[dict[str, Any]]:
    for metric, (first, second) in itertools.product(("t1", "h"), itertools.combinations(entries, 2)):
        if (own := first.estimates.get(metric)) and (other := second.estimates.get(metric)):
            apart = own.interval_over(other)
            verdict = (*apart, apart.excludes_zero) if apart else (None, None, False)
            values = (data, metric, first.model, second.model, own.mean - other.mean, *verdict)
            yield dict(zip(_DIFFERENCE_COLUMNS, values, strict=True))


def _rows(data: str, entries: list[_Entry], published: dict[str, tuple[float | None, ...]]) -> list[dict[str, str]]:
    rows = [
        {
            "data": data,
            "model": entry.model,
            "T1": _with_interval(entry, entries, "t1"),
            "u": _figures(entry.mean("u")),
            "s": _figures(entry.mean("s")),
            "H": _with_interval(entry, entries, "h"),
            "AUSUC": _figures(entry.mean("ausuc")),
            "H, validated\npenalty": _figures(entry.mean("h_validated_penalty")),
            "transductive\nT1 / H": _figures(entry.mean("transductive_t1"), entry.mean("transductive_h")),
            "published\nT1 / H": _figures(*published.get(entry.model, ())),
            "parameters": _short(entry.mean("parameters")),
            "seconds": _short(entry.mean("seconds")),
        }
        for entry in entries
    ]
    others = [model for model in published if model not in {entry.model for entry in entries}]
    return rows + [{"data": data, "model": model, "published\nT1 / H": _figures(*published[model])} for model in others]


def _with_interval(entry: _Entry, entries: list[_Entry], metric: str) -> str:
    if (own := entry.estimates.get(metric)) is None:
        return ""
    text = f"{own.mean:.1f}" + (f" ± {own.by_seed.std(ddof=1):.1f}" if len(own.by_seed) > 1 else "")
    rivals = [each.estimates[metric] for each in entries if metric in each.estimates]
    bounds, behind = own.interval(), max(rivals, key=lambda each: each.mean).interval_over(own)
    if bounds is None or behind is None:
        return text
    is_level = len(rivals) > 1 and not behind.excludes_zero
    return (Bold if is_level else str)(f"{text}\n({bounds.low:.1f}, {bounds.high:.1f})")


def _short(count: float | None) -> str:
    if count is None:
        return ""
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count:,.{0 if count >= 10 or count % 1 == 0 else 1}f}"


def _figures(*values: float | None) -> str:
    if all(value is None for value in values):
        return ""
    return " / ".join("-" if value is None else f"{value:.1f}" for value in values)
