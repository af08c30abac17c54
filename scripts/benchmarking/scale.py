"""Measures time and peak memory as samples and classes grow, on synthetic features. Each case is a new process."""

import argparse
import logging
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from benchmarking.table import markdown

import tfzsl

AWA2_SAMPLES, WIDTH, ATTRIBUTES, RANKED = 37_322, 2048, 85, 10_000
# Model, samples, classes and overrides. SSAE's step encodes every class, so a few steps are timed and scaled up.
CASES: list[tuple[str, int, int, dict[str, Any]]] = [
    ("iciness", AWA2_SAMPLES, 200, {}),
    ("iciness", 10 * AWA2_SAMPLES, 200, {}),
    ("iciness", AWA2_SAMPLES, 2_000, {}),
    ("iciness", AWA2_SAMPLES, 20_000, {}),
    ("iciness", AWA2_SAMPLES, 20_000, {"recipe": "paper", "steps_per_epoch": 1170}),
    ("ssae", AWA2_SAMPLES, 200, {"steps_per_epoch": 20}),
    ("ssae", AWA2_SAMPLES, 2_000, {"steps_per_epoch": 5}),
    ("ssae", AWA2_SAMPLES, 20_000, {"steps_per_epoch": 2}),
]


def write_features(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (count, WIDTH)})
        for start in range(0, count, 4096):
            file.write(random.random((min(4096, count - start), WIDTH), np.float32).tobytes())


def measure(path: Path, model: str, classes: int, given: dict[str, Any]) -> list[str]:
    from tfzsl.data.folds import training_samples
    from tfzsl.data.pipelines import Shard
    from tfzsl.serving.classifier import Classifier
    from tfzsl.serving.ranking import Calibration
    from tfzsl.serving.storage import Parts
    from tfzsl.training.descent import Trainer
    from tfzsl.training.overrides import resolve
    from tfzsl.training.workspace import Workspace

    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    features = np.load(path, mmap_mode="r")
    vectors = np.random.default_rng(0).random((classes, ATTRIBUTES))
    data = tfzsl.from_arrays(features, np.arange(len(features)) % (classes * 3 // 4), vectors)
    recipe = given.pop("recipe", "tuned")
    settings: Any = resolve(model, recipe, given, is_demo=False)

    began = time.perf_counter()
    trainer = Trainer(training_samples(data), settings, None, Workspace())
    prepared = time.perf_counter() - began
    batches = trainer.batches(0, Shard())
    trainer.model.fit(batches, steps_per_epoch=trainer.model.steps_per_execution, verbose=0, shuffle=False)
    began = time.perf_counter()
    trainer.model.fit(batches, steps_per_epoch=trainer.steps_per_epoch, verbose=0, shuffle=False)
    epoch = (time.perf_counter() - began) / trainer.steps_per_epoch * len(features) / settings.batch_size

    classifier = Classifier(Parts(trainer.network, data.classes, data.seen, Calibration()))
    began = time.perf_counter()
    classifier.predict(features[:RANKED])
    ranked = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    sizes = [f"{model} ({recipe})", f"{len(features):,}", f"{classes:,}"]
    return [*sizes, *(f"{seconds:.1f}" for seconds in (prepared, epoch, ranked)), f"{peak:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="a folder with 7 GB free (default: the temporary one)")
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    headings = ["model", "samples", "classes", "preparing, s", "epoch, s", f"ranking {RANKED:,}, s", "peak memory, GB"]
    print(markdown(headings, []), end="")
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        for model, samples, classes, given in CASES:
            path = Path(scratch, f"{samples}.npy")
            if not path.exists():
                write_features(path, samples)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print("|", " | ".join(pool.submit(measure, path, model, classes, given).result()), "|", flush=True)


if __name__ == "__main__":
    main()
