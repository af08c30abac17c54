"""Times `load_dataset`, with its search for near copies, on folders of small synthetic photos."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import tfzsl
from tfzsl.reporting.markup import markdown

CLASSES = 20


def write_photos(folder: Path, count: int) -> None:
    """Every tenth photo is the one before it, shifted by a pixel and saved again."""
    random = np.random.default_rng(0)
    (folder / "classes.csv").write_text("name,size\n" + "".join(f"class {i},{i + 0.5}\n" for i in range(CLASSES)))
    photo = Image.new("RGB", (64, 48))
    for number in range(count):
        if number % 10 == 9:
            photo = photo.crop((1, 0, *photo.size))
        else:
            photo = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize((64, 48))
        (home := folder / f"class {number // 10 % CLASSES}").mkdir(exist_ok=True)
        photo.save(home / f"{number}.jpg")


def measure(folder: Path) -> tuple[float, int]:
    """Returns the processor time, and the number of copies found."""
    start = time.process_time()
    groups = tfzsl.load_dataset(folder).groups
    return time.process_time() - start, 0 if groups is None else len(groups) - len(np.unique(groups))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows, first = [], None
    for count in options.photos:
        with tempfile.TemporaryDirectory() as folder:
            write_photos(Path(folder), count)
            times, found = zip(*(measure(Path(folder)) for _ in range(options.repeats)), strict=True)
        seconds = statistics.median(times)
        first = first or seconds
        rows.append([f"{count:,}", f"{seconds:.2f} s", f"{seconds / first:.1f}", f"{found[0]:,} of {count // 10:,}"])
    print(markdown(["photos", f"processor time, median of {options.repeats}", "ratio", "copies found"], rows), end="")
