"""Finds benchmarks on disk, and runs or recalls one result at a time."""

import json
import sys
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import tfzsl
from tfzsl.files import write_json

_SENTENCE_WIDTH = 1024


@dataclass(frozen=True)
class Benchmark:
    """A dataset with one kind of features and one kind of class vectors. Without a folder it is the demo."""

    name: str
    features: str
    vectors: str
    folder: Path | None = None
    splits: str | None = None

    @property
    def key(self) -> str:
        return "-".join((self.name, self.features, self.vectors)).replace("/", "_")


DEMO = Benchmark("demo", "pixels", "decomposition")


@lru_cache(maxsize=1)
def _load(folder: Path | None, splits: str | None) -> tfzsl.Dataset:
    return tfzsl.load_dataset(folder, splits=splits)


def find_benchmarks(root: Path) -> list[Benchmark]:
    """Returns what can be trained on at or below `root`: xlsa17 folders and the output of `tfzsl extract`."""
    sources: list[tuple[Path, str | None]] = [(path.parent, None) for path in sorted(root.rglob("dataset.json"))]
    for name in ("att_splits.mat", "sent_splits.mat"):
        sources += [(p.parent, name) for p in sorted(root.rglob(name)) if not (p.parent / "dataset.json").exists()]
    found = []
    for folder, splits in sources:
        try:
            dataset = _load(folder, splits)
        except tfzsl.InputError as error:
            print(f"Leaving out {error}", file=sys.stderr)
            continue
        if dataset.features is None:
            print(f"Leaving out {folder}: it has no features.", file=sys.stderr)
            continue
        features = Path(dataset.backbone["name"]).name if dataset.backbone else Path(dataset.source["features"]).stem
        vectors = "sentences" if dataset.classes.vectors.shape[1] == _SENTENCE_WIDTH else "attributes"
        found.append(Benchmark(dataset.name.upper(), features, vectors, folder, splits))
    return found


def result(out: Path, label: str, model: str, benchmark: Benchmark, seed: int, keep_run: bool, **settings: Any) -> dict:
    """Returns a run's metrics and `seconds`, training only if no earlier call has stored them."""
    name = f"{label}-{benchmark.key}-seed{seed}"
    stored = out / "results" / f"{name}.json"
    if not stored.exists():
        dataset, began = _load(benchmark.folder, benchmark.splits), time.monotonic()
        folder = out / "runs" / name if keep_run else None
        classifier = tfzsl.train(model, dataset, folder, resume=keep_run, seed=seed, **settings)
        write_json(stored, {**(classifier.metrics or {}), "seconds": time.monotonic() - began})
        print(f"Finished {name}", file=sys.stderr)
    return dict(json.loads(stored.read_text(encoding="utf-8")))
