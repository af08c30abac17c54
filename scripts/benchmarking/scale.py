"""The measures of the scale benchmark. Each needs a process of its own, since it reports that process's peak memory."""

import logging
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

import tfzsl
from tfzsl.data.folds import training_samples
from tfzsl.data.pipelines import Shard
from tfzsl.serving.classifier import Classifier
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.storage import Parts
from tfzsl.training.descent import Trainer
from tfzsl.training.overrides import resolve
from tfzsl.training.workspace import Workspace

ATTRIBUTES, RANKED = 85, 10_000
Result = TypeVar("Result")


def stages(path: Path, model: str, recipe: str, classes: int) -> list[str]:
    """Times the preparation, one pass over all samples, and the ranking."""
    features, data = _dataset(path, classes, with_test=False)
    settings: Any = resolve(model, recipe, {"steps_per_epoch": None}, is_demo=False)
    trainer, preparing = _timed(lambda: Trainer(training_samples(data), settings, None, Workspace()))
    batches = trainer.batches(0, Shard())

    def fit(steps: int) -> None:
        trainer.model.fit(batches, steps_per_epoch=steps, verbose=0, shuffle=False)

    fit(trainer.model.steps_per_execution)  # Tracing is not part of an epoch.
    _, epoch = _timed(lambda: fit(trainer.steps_per_epoch))
    classifier = Classifier(Parts(trainer.network, data.classes, data.seen, Calibration()))
    _, ranking = _timed(lambda: classifier.predict(features[:RANKED]))
    return [preparing, epoch, ranking, _peak_memory()]


def whole_run(path: Path, model: str, recipe: str, classes: int) -> list[str]:
    """Times a run with validation, test and report, and then one request to its export."""
    features, data = _dataset(path, classes, with_test=True)
    out = path.with_name(f"{model}-{len(features)}-{classes}")
    classifier, training = _timed(lambda: tfzsl.train(model, data, out, recipe=recipe, epochs=1, folds=1))
    served = tf.saved_model.load(str(classifier.export(out / "export")))
    _, ranking = _timed(lambda: served.signatures["serving_default"](features=tf.constant(features[:RANKED])))
    return [training, ranking, _peak_memory()]


def _dataset(path: Path, classes: int, with_test: bool) -> tuple[np.ndarray, tfzsl.Dataset]:
    """A quarter of the classes are unseen, and have samples only if there is to be a test."""
    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    features, seen = np.load(path, mmap_mode="r"), classes * 3 // 4
    vectors = np.random.default_rng(0).random((classes, ATTRIBUTES))
    labels = np.arange(len(features)) % (classes if with_test else seen)
    return features, tfzsl.from_arrays(features, labels, vectors, unseen=range(seen, classes) if with_test else None)


def _timed(function: Callable[[], Result]) -> tuple[Result, str]:
    began = time.perf_counter()
    return function(), f"{time.perf_counter() - began:.1f}"


def _peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}"
