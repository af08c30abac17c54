"""The ablations of the two papers."""

import hashlib
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarking.runs import DEMO, Benchmark, result
from benchmarking.table import markdown, mean_and_deviation
from tfzsl.files import atomic

# The ablations are of the papers' networks, so they go without the default recipes' additions to them. ICINESS's
# report T1 alone, as in its paper, and share one length of training.
_PLAIN: dict[str, Any] = {"project": False, "min_steps_per_epoch": 10, "photos": False}
_PLAIN_SSAE = _PLAIN | {"prototype_length": None, "unseen_in_softmax": True, "classification_weight": 30}
_PLAIN_SSAE |= {"class_power": 1, "learning_rate": 4.5e-4, "schedule": "constant", "epochs": 12, "patience": 2}
_RANDOM_START = _PLAIN | {"start": "random", "fusion_units": 512, "first_layer_deviation": 0.3}
_RANDOM_START |= {"class_mixing": 0, "class_noise": 0, "near_negatives": 0, "batch_size": 32, "weight_decay": 0}
_RANDOM_START |= {"learning_rate": 1e-3, "schedule": "cosine", "epochs": 15, "validate": False, "penalty": 0}
_ON_DEMO = _RANDOM_START | {"epochs": 6, "learning_rate": 3e-3}
_END_TO_END = _ON_DEMO | {"deep": True, "joint": True, "hard_negatives": False, "softmax_weight": 0}
_END_TO_END |= {"fusion_units": "256,256"}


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
            "Deep-Image": _END_TO_END,
            "Deep-ALL": _END_TO_END | {"class_units": "512,128"},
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
                settings = (_PLAIN_SSAE if ablation.model == "ssae" else {}) | settings
                name = f"{ablation.model}-{hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:12]}"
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
