"""Trains models by datasets by seeds and writes the results table. Run it again to continue after a kill."""

import argparse
import os
import sys
from pathlib import Path

from benchmarking.ablations import run_ablations
from benchmarking.runs import find_benchmarks
from benchmarking.table import results_table

import tfzsl
from tfzsl.files import write_text
from tfzsl.recipes import METHODS


def main() -> None:
    models = [name for name, method in METHODS.items() if method.has_model]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, nargs="+", required=True, help="xlsa17, its subfolders, or extracted features"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/table"))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--part", choices=("tuned", "paper", "ablations"), default="tuned", help="which table to make")
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    benchmarks = [benchmark for root in options.data for benchmark in find_benchmarks(root)]
    if not benchmarks:
        raise tfzsl.InputError(f"{options.data[0]}: holds no benchmark with features. Give the xlsa17 folder.")
    if options.part == "ablations":
        table = run_ablations(options.out, benchmarks, options.models, options.seeds)
    else:
        table = results_table(options.out, benchmarks, options.models, options.part, options.seeds)
    write_text(options.out / f"{options.part}.md", table)
    print(table, end="")


if __name__ == "__main__":
    try:
        main()
    except (tfzsl.InputError, tfzsl.TrainingError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
