"""Times `load_dataset` on a large samples.csv beside `numpy.loadtxt` on the same file's numbers."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tfzsl
from tfzsl.reporting.markup import markdown

CLASSES = 50


def write_data(folder: Path, rows: int, width: int, number_format: str) -> None:
    random = np.random.default_rng(0)
    (folder / "classes.csv").write_text("name,size\n" + "".join(f"class {i},{i + 0.5}\n" for i in range(CLASSES)))
    line = ",".join(["class %d", *[number_format] * width]) + "\n"
    with (folder / "samples.csv").open("w") as file:
        file.write(",".join(["label", *(f"f{column}" for column in range(width))]) + "\n")
        file.writelines(line % (row % CLASSES, *random.normal(size=width).tolist()) for row in range(rows))


def processor_seconds(read: Callable[[], np.ndarray | None]) -> tuple[float, np.ndarray | None]:
    start = time.process_time()
    features = read()
    return time.process_time() - start, features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--number-format", default="%.6f")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    times = []
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), options.rows, options.width, options.number_format)
        file, columns = Path(folder, "samples.csv"), range(1, options.width + 1)
        for _ in range(options.repeats):
            ours, features = processor_seconds(lambda: tfzsl.load_dataset(folder).features)
            plain, expected = processor_seconds(
                lambda: np.loadtxt(file, np.float32, delimiter=",", skiprows=1, usecols=columns)
            )
            np.testing.assert_array_equal(features, expected)
            times.append((ours, plain))
    ours, plain = map(statistics.median, zip(*times, strict=True))
    row = [f"{options.rows:,} by {options.width}", f"{ours:.2f} s", f"{plain:.2f} s", f"{ours / plain:.2f}"]
    print(markdown([f"processor time, median of {options.repeats}", "tfzsl", "numpy.loadtxt", "ratio"], [row]), end="")
