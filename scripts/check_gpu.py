"""Run this once on a machine with a GPU. It trains, resumes and exports briefly, and compares with the CPU."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import tfzsl
from tfzsl.backbones import DEFAULT_BACKBONE

STEPS, BATCH_SIZE, CLASSES = 10, 32, 12


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", help=f"default: {DEFAULT_BACKBONE}, as for --deep")
    parser.add_argument("--weights", default="pretrained", help="pretrained, none or a file")
    parser.add_argument("--image-size", type=int, help="default: 224, or 64 without a GPU")
    options = parser.parse_args()
    from tfzsl import devices

    devices.set_up()
    has_gpu = devices.has_gpu()
    print("TensorFlow sees a GPU." if has_gpu else "TensorFlow sees no GPU, so this checks the CPU against itself.")
    backbone, size = options.backbone or DEFAULT_BACKBONE, options.image_size or (224 if has_gpu else 64)
    settings = {"deep": True, "backbone": backbone, "weights": options.weights, "image_size": size, "validate": False}
    # Random weights would otherwise bring the recipe for training from scratch, and not the default fine-tuning.
    settings |= {"start": "linear", "epochs": 4, "steps_per_epoch": STEPS, "batch_size": BATCH_SIZE}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = tfzsl.load_dataset(_write_data(folder / "data"), unseen=["class 0", "class 1"])
        images = list(data.images or ())[::16]
        whole, epoch_ends = _train(data, folder / "whole", settings)
        rate = STEPS * BATCH_SIZE / np.median(np.diff(epoch_ends))
        print(f"Training {backbone} at {size} pixels: {rate:.0f} images a second.")
        try:
            _train(data, folder / "resumed", settings, interrupt=True)
        except KeyboardInterrupt:
            resumed, later_epochs = _train(data, folder / "resumed", settings | {"resume": True})
        with devices.exact_products():
            scores, after_resuming = (each.predict(images).scores for each in (whole, resumed))
        whole.export(folder / "export")
        print("The export passed its own check.")
        on_cpu = _scores_on_cpu(folder / "whole", images)
    resuming, against_cpu = (np.abs(other - scores).max() / np.abs(scores).max() for other in (after_resuming, on_cpu))
    print(f"Resuming ran {len(later_epochs)} of 4 epochs, and its scores differ by {resuming:.1e} of the largest.")
    print(f"The CPU's scores differ by {against_cpu:.1e} of the largest.")
    # A GPU adds in no fixed order, so two trainings drift apart whether or not one was resumed.
    passed = len(later_epochs) < 4 and against_cpu < 1e-3 and (np.isfinite(resuming) if has_gpu else resuming < 1e-5)
    print("Passed." if passed else "FAILED.")
    return 0 if passed else 1


def _write_data(folder: Path) -> Path:
    random, rows = np.random.default_rng(0), ["name,red,green,blue"]
    for index, colour in enumerate(random.uniform(40, 215, (CLASSES, 3))):
        rows.append(",".join([f"class {index}", *map(str, colour)]))
        (home := folder / "images" / f"class {index}").mkdir(parents=True)
        for number in range(16):
            pixels = (colour + random.normal(0, 30, (24, 32, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).resize((500, 375)).save(home / f"{number}.jpg")
    (folder / "classes.csv").write_text("\n".join(rows))
    return folder


def _train(data: Any, out: Path, settings: dict[str, Any], interrupt: bool = False) -> tuple[Any, list[float]]:
    import keras

    epoch_ends: list[float] = []

    def on_epoch_begin(epoch: int, _: Any) -> None:
        if interrupt and epoch == 2:
            raise KeyboardInterrupt

    timer = keras.callbacks.LambdaCallback(on_epoch_begin, lambda *_: epoch_ends.append(time.perf_counter()))
    every = 0.0 if interrupt else 1e9
    return tfzsl.train("iciness", data, out, checkpoint_seconds=every, callbacks=[timer], **settings), epoch_ends


def _scores_on_cpu(run: Path, images: list[str]) -> np.ndarray:
    command = [sys.executable, "-m", "tfzsl", "predict", str(run), *images, "--json", "--quiet"]
    lines = subprocess.check_output(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}, text=True).splitlines()
    return np.array([json.loads(line)["scores"] for line in lines])


if __name__ == "__main__":
    sys.exit(main())
