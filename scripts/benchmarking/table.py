"""The results table: models by datasets, over seeds."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarking.published import PUBLISHED
from benchmarking.runs import Benchmark, result

_METRICS = ("t1", "u", "s", "h", "ausuc")
_HEADINGS: tuple[str, ...] = (
    "data",
    "features",
    "class vectors",
    "model",
    "T1",
    "u",
    "s",
    "H",
    "AUSUC",
    "H gap",
    "seen only",
)
_HEADINGS += ("transductive T1 / H", "seconds", "published T1 / H")


def mean_and_deviation(values: Sequence[float]) -> str:
    mean = f"{statistics.mean(values):.1f}"
    return f"{mean} ± {statistics.stdev(values):.1f}" if len(values) > 1 else mean


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def results_table(out: Path, benchmarks: list[Benchmark], models: list[str], recipe: str, seeds: list[int]) -> str:
    return markdown(_HEADINGS, list(_rows(out, benchmarks, models, recipe, seeds)))


def _transductive(runs: list[dict]) -> str:
    if "transductive" not in runs[0]:
        return ""
    return " / ".join(f"{statistics.mean(run['transductive'][metric] for run in runs):.1f}" for metric in ("t1", "h"))


def _rows(
    out: Path, benchmarks: list[Benchmark], models: list[str], recipe: str, seeds: list[int]
) -> Iterator[list[str]]:
    for benchmark in benchmarks:
        for model in models:
            published = PUBLISHED.get((model, benchmark.name, benchmark.vectors))
            if recipe == "paper" and (published is None or model == "eszsl"):
                continue
            # A paper recipe leaves validation nothing to choose.
            settings = {"recipe": recipe, "validate": recipe != "paper", "transductive": recipe != "paper"}
            runs = [result(out, f"{model}-{recipe}", model, benchmark, seed, True, **settings) for seed in seeds]
            yield [
                benchmark.name,
                benchmark.features,
                benchmark.vectors,
                model,
                *(mean_and_deviation([run[metric] for run in runs]) for metric in _METRICS),
                f"{statistics.mean(run['diagnostics']['best_h_on_curve'] - run['h'] for run in runs):.1f}",
                mean_and_deviation([run["diagnostics"]["seen_among_seen"] for run in runs]),
                _transductive(runs),
                f"{statistics.mean(run['seconds'] for run in runs):.0f}",
                f"{published[0]} / {published[1]}" if published else "",
            ]
