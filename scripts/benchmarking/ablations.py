"""The ablations of the two papers."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarking.runs import DEMO, Benchmark, result
from benchmarking.table import markdown, mean_and_deviation
from tfzsl.files import atomic

# From a linear start these variants hardly differ, so they start at random as in the paper. They report T1
# alone, also as in the paper, and share one length of training.
_T1_ONLY = {"validate": False, "penalty": 0}
_RANDOM_START = {"start": "random", **_T1_ONLY, "epochs": 15, "schedule": "cosine"}
_ON_DEMO = _RANDOM_START | {"epochs": 6, "learning_rate": 3e-3}


@dataclass(frozen=True)
class Ablation:
    title: str
    model: str
    metric: str
    variants: dict[str, dict[str, Any]]
    on_demo: bool = False


def _iciness(name: str, values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {label: _RANDOM_START | ({} if value is None else {name: value}) for label, value in values.items()}


ABLATIONS = (
    Ablation("SSAE: classification branch", "ssae", "t1", {"AE": {"classification_weight": 0}, "SSAE": {}}),
    Ablation(
        "SSAE: temperature",
        "ssae",
        "h",
        {"3": {"temperature": 3}, "25": {"temperature": 25}, "125": {}},
    ),
    Ablation(
        "ICINESS: loss",
        "iciness",
        "t1",
        _iciness("pair_loss", {"cross-entropy": None, "triplet": "triplet", "regression": "regression"}),
    ),
    Ablation("ICINESS: fusion layers", "iciness", "t1", _iciness("fusion_units", {"one": None, "two": "512,512"})),
    Ablation(
        "ICINESS: hidden width",
        "iciness",
        "t1",
        _iciness("fusion_units", {"32": 32, "128": 128, "512": None, "1024": 1024}),
    ),
    Ablation(
        "ICINESS: architecture",
        "iciness",
        "t1",
        {
            "Shallow": _ON_DEMO,
            "Deep-Image": _ON_DEMO | {"deep": True},
            "Deep-ALL": _ON_DEMO | {"deep": True, "class_units": "512,128"},
        },
        on_demo=True,
    ),
)


def run_ablations(out: Path, benchmarks: list[Benchmark], models: list[str], seeds: list[int]) -> str:
    """Returns the table, and draws `ablations.png`. Each model runs on the kind of class vectors in its paper."""
    rows, panels = [], []
    for ablation in (each for each in ABLATIONS if each.model in models):
        kind = "sentences" if ablation.model == "ssae" else "attributes"
        for benchmark in [DEMO] if ablation.on_demo else [each for each in benchmarks if each.vectors == kind]:
            figures = {}
            for label, settings in ablation.variants.items():
                name = "-".join([ablation.model, "tuned", *(f"{key}={value}" for key, value in settings.items())])
                runs = [result(out, name, ablation.model, benchmark, seed, False, **settings) for seed in seeds]
                figures[label] = [run[ablation.metric] for run in runs]
            data = "demo, not a benchmark" if ablation.on_demo else f"{benchmark.name} {benchmark.vectors}"
            summary = "; ".join(f"{label}: {mean_and_deviation(values)}" for label, values in figures.items())
            rows.append([ablation.title, data, ablation.metric.upper(), summary])
            panels.append((f"{ablation.title}\n{data}", ablation.metric.upper(), figures))
    _draw(panels, out / "ablations.png")
    return markdown(["ablation", "data", "metric", "result"], rows)


def _draw(panels: list[tuple[str, str, dict[str, list[float]]]], path: Path) -> None:
    lines = max(-(-len(panels) // 3), 1)
    figure = Figure(figsize=(11, 3 * lines), layout="constrained")
    for position, (title, metric, figures) in enumerate(panels, start=1):
        axes = figure.add_subplot(lines, 3, position, title=title, ylabel=f"{metric} (%)", ylim=(0, 108))
        bars = axes.bar(list(figures), [statistics.mean(values) for values in figures.values()], color="#4878a8")
        axes.bar_label(bars, fmt="%.1f")
    with atomic(path) as partial:
        figure.savefig(partial, dpi=90)
