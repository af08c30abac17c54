"""Runs one benchmark: `python -m benchmarks NAME ...`, from the root of a clone."""

import argparse
import importlib
import pkgutil
import sys

import benchmarks

if __name__ == "__main__":
    names = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if not each.ispkg and each.name[0] != "_"]
    parser = argparse.ArgumentParser("python -m benchmarks", description="Each benchmark has its own --help.")
    parser.add_argument("name", choices=names)
    name = parser.parse_args(sys.argv[1:2] or ["--help"]).name
    sys.argv[:2] = [f"{parser.prog} {name}"]
    importlib.import_module(f"benchmarks.{name}").main()
