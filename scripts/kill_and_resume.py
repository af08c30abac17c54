"""Kills training with SIGKILL at random moments, resumes it, and compares the result with an undisturbed run's."""

import argparse
import hashlib
import json
import logging
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from tqdm import tqdm

import tfzsl

SETTINGS = {
    "hidden_units": 128,
    "epochs": 5,
    "steps_per_epoch": 10,
    "patience": 2,
    "batch_size": 32,
    "schedule": "cosine",
    "folds": 1,
}


def train(folder: Path) -> None:
    """Trains or resumes SSAE on synthetic data, saving after every step, and stores a digest of its scores."""
    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    tqdm.set_lock(threading.RLock())  # Its own lock is a system semaphore, which a killed process would leak.
    generator = np.random.default_rng(0)
    vectors, labels = generator.normal(size=(30, 8)), np.repeat(np.arange(30), 20)
    features = (vectors @ generator.normal(size=(8, 96)))[labels] + 5 * generator.normal(size=(600, 96))
    names = [f"class {index}" for index in range(30)]
    data = tfzsl.from_arrays(features, labels, vectors, names, unseen=names[:8])
    classifier = tfzsl.train("ssae", data, folder, resume=True, checkpoint_seconds=0, **SETTINGS)  # type: ignore[arg-type]
    (folder / "scores.sha256").write_text(hashlib.sha256(classifier.predict(features).scores.tobytes()).hexdigest())


def result(folder: Path) -> tuple[dict, str]:
    return json.loads((folder / "metrics.json").read_text()), (folder / "scores.sha256").read_text()


def is_saving(folder: Path) -> bool:
    return any((folder / "checkpoints").glob(".partial-*"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Each child is forked from a server that has imported TensorFlow, so kills land in training, not in imports.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tfzsl.workflows.run"])
    moments, matches, during_saves = random.Random(options.seed), 0, 0

    def start(folder: Path) -> multiprocessing.process.BaseProcess:
        process = context.Process(target=train, args=(folder,))
        process.start()
        return process

    def kill_once(folder: Path, aims_at_save: bool, duration: float) -> float:
        """Returns the moment of the kill. A run that ends first proves nothing, so it is drawn again."""
        while True:
            process, began = start(folder), time.monotonic()
            time.sleep(moments.uniform(0, (0.5 if aims_at_save else 0.9) * duration))
            while aims_at_save and process.is_alive() and not is_saving(folder):
                time.sleep(0.0002)
            process.kill()
            process.join()
            if process.exitcode not in (0, -signal.SIGKILL):
                raise SystemExit(f"Training failed by itself, with status {process.exitcode}.")
            if not (folder / "metrics.json").exists():
                return time.monotonic() - began
            shutil.rmtree(folder)

    with tempfile.TemporaryDirectory() as scratch:
        process, began = start(Path(scratch, "undisturbed")), time.monotonic()
        process.join()
        duration, expected = time.monotonic() - began, result(Path(scratch, "undisturbed"))
        for number in range(options.kills):
            folder = Path(scratch, str(number))
            moment = kill_once(folder, number % 2 == 0, duration)
            was_saving = is_saving(folder)
            fits = sorted(path.stem for path in folder.glob("checkpoints/[!.]*"))
            state = "saving" if was_saving else "running"
            start(folder).join()
            same = (folder / "scores.sha256").exists() and result(folder) == expected
            matches, during_saves = matches + same, during_saves + was_saving
            print(
                f"killed at {moment:.2f} s, {state}, checkpoints {fits}: {'same' if same else 'DIFFERENT'}",
                flush=True,
            )
    print(f"{matches} of {options.kills} resumed runs match; {during_saves} kills came during a save.")
    return int(matches != options.kills)


if __name__ == "__main__":
    sys.exit(main())
