"""Measures time and peak memory on Linux as samples and classes grow, on random features."""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tfzsl.reporting.markup import markdown

AWA2_SAMPLES, WIDTH = 37_322, 2048
SIZES = [(AWA2_SAMPLES, 200), (10 * AWA2_SAMPLES, 200), (AWA2_SAMPLES, 2_000), (AWA2_SAMPLES, 20_000)]
# Each part's columns, and its cases of model, recipe, samples and classes.
PARTS = {
    "stages": (
        ["preparing, s", "epoch, s", "ranking 10,000, s", "peak memory, GB"],
        [
            *((model, "tuned", *size) for model in ("iciness", "ssae") for size in SIZES),
            ("iciness", "paper", *SIZES[-1]),
        ],
    ),
    "growth": (
        ["epoch of a tenth, s", "epoch of all, s", "ratio"],
        [(model, "tuned", *SIZES[1]) for model in ("iciness", "ssae")],
    ),
    "whole_run": (
        ["run, s", "ranking 10,000 in the export, s", "peak memory, GB"],
        [("iciness", "tuned", *SIZES[1]), ("iciness", "tuned", *SIZES[-1])],
    ),
}


def write_features(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (count, WIDTH)})
        for start in range(0, count, 4096):
            file.write(random.random((min(4096, count - start), WIDTH), np.float32).tobytes())


def measure(part: str, path: Path, model: str, recipe: str, classes: int) -> list[str]:
    # Only the measured process loads TensorFlow, because a child's peak memory starts from its parent's.
    from benchmarks.parts import scale

    return list(getattr(scale, part)(path, model, recipe, classes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="a folder with 4 GB free (default: the temporary one)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        for part in options.only:
            columns, cases = PARTS[part]
            print("\n" + markdown(["model", "recipe", "samples", "classes", *columns], []), end="")
            for model, recipe, samples, classes in cases:
                path = Path(scratch, f"{samples}.npy")
                if not path.exists():
                    write_features(path, samples)
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures = pool.submit(measure, part, path, model, recipe, classes).result()
                print("|", " | ".join([model, recipe, f"{samples:,}", f"{classes:,}", *figures]), "|", flush=True)
