"""Sums up the runs of `tfzsl compare`: means, intervals, and which differences are beyond noise."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.evaluation.bootstrap import interval, redrawn
from tfzsl.evaluation.metrics import METRIC_NAMES
from tfzsl.files import write_text
from tfzsl.formats.csv_output import write_csv
from tfzsl.formats.published import Published
from tfzsl.reporting.markup import Bold, latex, markdown

RESULTS, DIFFERENCES, MARKDOWN, LATEX = FILES = ("results.csv", "differences.csv", "table.md", "table.tex")
_DIFFERENCE_COLUMNS = ("data", "metric", "model", "against", "difference", "low", "high", "beyond_noise")
_READING = (
    "Figures are means in percent. Brackets hold 95% intervals from a bootstrap over the test classes and the seeds. "
    "Bold marks the best, and each model whose paired difference from it is within noise."
)


@dataclass(frozen=True, eq=False)
class Result:
    """One run: the labels of its model and data, and its `metrics.json`."""

    model: str
    data: str
    seed: int
    recipe: str
    run: str
    metrics: dict[str, Any]

    def row(self) -> dict[str, Any]:
        metrics = self.metrics
        return {
            **{"model": self.model, "data": self.data, "seed": self.seed, "recipe": self.recipe},
            **{name: metrics[name] for name in (*METRIC_NAMES, "penalty")},
            "h_validated_penalty": metrics.get("validated_penalty", {}).get("h"),
            **{f"transductive_{name}": metrics.get("transductive", {}).get(name) for name in ("t1", "h")},
            **{f"validation_{name}": metrics["validation"].get(name) for name in ("t1", "h")},
            "run": self.run,
        }


@dataclass(frozen=True, eq=False)
class _Entry:
    """One model on one dataset, over the seeds."""

    model: str
    results: list[Result]

    @cached_property
    def draws(self) -> dict[str, np.ndarray]:
        return redrawn([each.metrics["class_accuracies"] for each in self.results])

    def mean(self, column: str) -> float | None:
        values = [each.row()[column] for each in self.results]
        return None if None in values else statistics.mean(values)

    def has(self, metric: str) -> bool:
        return self.mean(metric) is not None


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
        if first.has(metric) and second.has(metric):
            apart = interval(first.draws[metric] - second.draws[metric])
            difference = (first.mean(metric) or 0.0) - (second.mean(metric) or 0.0)
            values = (data, metric, first.model, second.model, difference, *apart, apart.excludes_zero)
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
            "H, validated penalty": _figures(entry.mean("h_validated_penalty")),
            "transductive T1 / H": _figures(entry.mean("transductive_t1"), entry.mean("transductive_h")),
            "published T1 / H": _figures(*published.get(entry.model, ())),
        }
        for entry in entries
    ]
    others = [model for model in published if model not in {entry.model for entry in entries}]
    return rows + [{"data": data, "model": model, "published T1 / H": _figures(*published[model])} for model in others]


def _with_interval(entry: _Entry, entries: list[_Entry], metric: str) -> str:
    if not entry.has(metric):
        return ""
    best = max(entries, key=lambda each: each.mean(metric) or 0.0 if each.has(metric) else -1.0)
    low, high = interval(entry.draws[metric])
    is_level = len(entries) > 1 and not interval(best.draws[metric] - entry.draws[metric]).excludes_zero
    return (Bold if is_level else str)(f"{entry.mean(metric):.1f} ({low:.1f}, {high:.1f})")


def _figures(*values: float | None) -> str:
    if all(value is None for value in values):
        return ""
    return " / ".join("-" if value is None else f"{value:.1f}" for value in values)
