"""Times a review of large heaps, whose features are those of real photos with a little noise added."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarking.reviews import Row, Trial
from benchmarking.timing import median_seconds
from tfzsl.data.rows import Rows
from tfzsl.review.answers import Answers
from tfzsl.review.background import keeping_up
from tfzsl.review.heap import Heap
from tfzsl.review.session import Review
from tfzsl.review.views import Views

_ANSWERS, _SECONDS_TO_ANSWER = 100, 0.2


def rows(trial: Trial) -> Iterator[Row]:
    for size in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            yield _timed(Review(trial.base, _grown(trial.heap, size), Answers(Path(scratch)), {}))


def _grown(heap: Heap, size: int) -> Heap:
    random, originals = np.random.default_rng(0), np.arange(size) % len(heap)
    features = heap.rows.read(slice(None))[originals]
    features = features + random.normal(0, 0.3 * features.std(axis=0), features.shape).astype(np.float32)
    paths = [heap.paths[photo].with_stem(str(place)) for place, photo in enumerate(originals)]
    return Heap(paths, Rows(features), random.integers(0, 2**63, size).astype(np.uint64))


def _timed(review: Review) -> Row:
    """The page's requests are timed while the classifier relearns beside them."""
    waits, heap = [], review.heap
    with keeping_up(review.relearn, lambda: None) as changed:
        views = Views(review, heap.paths[0].parents[1], changed)
        question = views.state({})["question"]
        for _ in range(_ANSWERS):
            label, began = heap.paths[heap.places[question["key"]]].parent.name, time.perf_counter()
            asked = {"photos": [question["key"]], "how": question["how"], "verdict": "class", "label": label}
            question = views.answer(asked)["question"]
            waits.append(time.perf_counter() - began)
            time.sleep(_SECONDS_TO_ANSWER)
        (grid,) = median_seconds(partial(views.grid, {"name": label}), repeats=3)

    def learn_one() -> None:
        photo = review.learnt.queue[0]
        review.answer([photo], "picked", "class", heap.paths[photo].parent.name)
        review.relearn()

    review.relearn()
    seconds = {"an answer is learnt": median_seconds(learn_one, repeats=5)[0]}
    seconds |= {"next question": statistics.median(waits), "at worst": max(waits), "a class's grid": grid}
    return {"photos": f"{len(heap):,}"} | {f"{name}, s": f"{value:.2f}" for name, value in seconds.items()}
