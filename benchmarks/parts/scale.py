"""The measures of the scale benchmark. Each needs a process of its own, since it reports that process's peak memory."""

import logging
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

import tfzsl
from benchmarks.parts.timing import median_seconds
from benchmarks.parts.unvalidated import unvalidated
from tfzsl.data.folds import training_samples
from tfzsl.pipelines.batches import Shard
from tfzsl.recipes.overrides import resolve
from tfzsl.training.trainer import Trainer
from tfzsl.training.workspace import Workspace

ATTRIBUTES, RANKED = 85, 10_000
Result = TypeVar("Result")


def stages(path: Path, model: str, recipe: str, classes: int) -> list[str]:
    """Times the preparation, one pass over all samples, and the ranking."""
    features = np.load(path, mmap_mode="r")
    data = _dataset(features, classes, with_test=False)
    trainer, preparing = _timed(lambda: _trainer(data, model, recipe))
    _, epoch = _timed(_traced_epoch(trainer))
    classifier = unvalidated(trainer.term, data)
    _, ranking = _timed(lambda: classifier.predict(features[:RANKED]))
    return [preparing, epoch, ranking, _peak_memory()]


def growth(path: Path, model: str, recipe: str, classes: int) -> list[str]:
    """Times epochs over a tenth of the samples and over all of them, in turns, since the machine's speed wanders."""
    features = np.load(path, mmap_mode="r")
    sizes = (features[: len(features) // 10], features)
    epochs = [_traced_epoch(_trainer(_dataset(rows, classes, with_test=False), model, recipe)) for rows in sizes]
    tenth, whole = median_seconds(*epochs, repeats=5, warm_up=False)
    return [f"{tenth:.1f}", f"{whole:.1f}", f"{whole / tenth:.1f}"]


def whole_run(path: Path, model: str, recipe: str, classes: int) -> list[str]:
    """Times a run with validation, test and report, and then one request to its export."""
    features = np.load(path, mmap_mode="r")
    data = _dataset(features, classes, with_test=True)
    out = path.with_name(f"{model}-{len(features)}-{classes}")
    classifier, training = _timed(lambda: tfzsl.train(model, data, out, recipe=recipe, epochs=1, folds=1))
    served = tf.saved_model.load(str(classifier.export(out / "export")))
    _, ranking = _timed(lambda: served.signatures["serving_default"](features=tf.constant(features[:RANKED])))
    return [training, ranking, _peak_memory()]


def _trainer(data: tfzsl.Dataset, model: str, recipe: str) -> Trainer:
    settings: Any = resolve(model, recipe, {"steps_per_epoch": None})
    return Trainer(training_samples(data), settings, Workspace()).on_features()


def _traced_epoch(trainer: Trainer) -> Callable[[], object]:
    """Returns a function that trains for one pass. Tracing is done here, since it is no part of an epoch."""
    fit = partial(trainer.model.fit, trainer.batches(0, Shard()), verbose=0, shuffle=False)
    fit(steps_per_epoch=trainer.model.steps_per_execution)
    return partial(fit, steps_per_epoch=trainer.steps_per_epoch)


def _dataset(features: np.ndarray, classes: int, with_test: bool) -> tfzsl.Dataset:
    """A quarter of the classes are unseen, and have samples only if there is to be a test."""
    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    seen = classes * 3 // 4
    vectors = np.random.default_rng(0).random((classes, ATTRIBUTES))
    labels = np.arange(len(features)) % (classes if with_test else seen)
    return tfzsl.from_arrays(features, labels, vectors, unseen=range(seen, classes) if with_test else None)


def _timed(function: Callable[[], Result]) -> tuple[Result, str]:
    began = time.perf_counter()
    return function(), f"{time.perf_counter() - began:.1f}"


def _peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}"
