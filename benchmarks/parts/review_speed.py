"""Times a review of large heaps: the page's requests, and the wait for the first question."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.parts.reviews import Row, Trial
from benchmarks.parts.timing import median_seconds
from tfzsl.data.rows import Rows
from tfzsl.review.answers.stored import Answers
from tfzsl.review.background import keeping_up
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.session import Review
from tfzsl.review.teaching import KeptFeatures
from tfzsl.review.views import Views

_ANSWERS, _SECONDS_TO_ANSWER, _UNCACHED_PHOTOS = 50, 0.2, 10_000


def speed(trial: Trial) -> Iterator[Row]:
    """The features are those of real photos, with a little noise added."""
    for size in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            yield _timed(
                Learner(trial.base, KeptFeatures(trial.base, Path(scratch))), _grown(trial.heap, size), scratch
            )


def opening(trial: Trial) -> Iterator[Row]:
    """The heap is the real photos and many small made-up ones. Each command starts with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        trial.base.save(run := Path(scratch) / "run")
        (heap := Path(scratch) / "heap").mkdir()
        for number, path in enumerate(trial.heap.paths):
            shutil.copyfile(path, heap / f"{number}{path.suffix}")
        for number in range(len(trial.heap), _UNCACHED_PHOTOS):
            Image.new("RGB", (32, 32), number).save(heap / f"{number}.png")
        program, seconds = [sys.executable, "-m", "tfzsl"], {}
        arguments = {"predict": [str(trial.heap.paths[0])], "review": [str(heap), f"--out={scratch}/out", "--port=0"]}
        for verb, rest in arguments.items():
            environment, began = os.environ | {"TFZSL_CACHE": f"{scratch}/cache-{verb}"}, time.perf_counter()
            with subprocess.Popen([*program, verb, run, *rest], stdout=subprocess.PIPE, env=environment) as process:
                assert process.stdout is not None
                if (first_line := process.stdout.readline().decode()).startswith("Open "):
                    _first_question(first_line.split()[1])
                seconds[f"{verb}, s"] = time.perf_counter() - began
                process.kill()
        yield {"photos": f"{_UNCACHED_PHOTOS:,}"} | seconds


def _first_question(address: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    asked = urllib.request.Request(f"{address}api/state", b"{}", {"Content-Type": "application/json"})
    opener.open(f"{address}photos/large/{json.load(opener.open(asked))['question']['key']}").read()


def _grown(heap: Heap, size: int) -> Heap:
    random, originals = np.random.default_rng(0), np.arange(size) % len(heap)
    features = heap.rows.read(slice(None))[originals]
    features = features + random.normal(0, 0.3 * features.std(axis=0), features.shape).astype(np.float32)
    paths = [heap.paths[photo].with_stem(str(place)) for place, photo in enumerate(originals)]
    return Heap(paths, Rows(features), random.integers(0, 2**63, size).astype(np.uint64))


def _timed(learner: Learner, heap: Heap, folder: str) -> Row:
    """Questions are timed while the classifier relearns beside them."""
    (answers := Answers(Path(folder))).begin()
    waits, review = [], Review(learner, answers, lambda: (heap, True))
    with keeping_up(review, lambda: None) as changed:
        views = Views(review, heap.paths[0].parents[1], len(heap), changed)
        question = views.state({})["question"]
        for _ in range(_ANSWERS):
            label, began = heap.paths[heap.places[question["key"]]].parent.name, time.perf_counter()
            asked = {"photos": [question["key"]], "how": question["how"], "verdict": "class", "label": label}
            question = views.answer(asked)["question"]
            waits.append(time.perf_counter() - began)
            time.sleep(_SECONDS_TO_ANSWER)
    photos = iter(range(len(heap) - 1, 0, -1))

    def learn_one() -> None:
        review.answer([photo := next(photos)], "picked", "class", heap.paths[photo].parent.name)
        review.learn_answers()

    tasks: dict[str, Callable[[], object]] = {
        "a class's grid": partial(views.grid, {"name": label}),
        "search by a phrase": lambda: views.search({"phrase": f"a shelf with {next(photos)} things"}),
        "more like this": partial(views.search, {"like": question["key"]}),
        "an answer is learnt": learn_one,
    }
    seconds = {"next question": statistics.median(waits), "at worst": max(waits)}
    seconds |= {name: median_seconds(task, repeats=3)[0] for name, task in tasks.items()}
    return {"photos": f"{len(heap):,}"} | {f"{name}, s": f"{value:.2f}" for name, value in seconds.items()}
