"""The measures of the speed benchmark. Each returns table rows of measure, tfzsl, yardstick, ratio and remark."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.parts.plain_keras import PlainSSAE, plain_iciness
from benchmarks.parts.timing import median_seconds
from benchmarks.parts.unvalidated import unvalidated
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import BATCH_SIZE, traced
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import training_samples
from tfzsl.data.rows import Rows
from tfzsl.formats.images import find_images
from tfzsl.pipelines.batches import Shard
from tfzsl.pipelines.images import image_batches
from tfzsl.recipes import overrides
from tfzsl.training.trainer import Trainer
from tfzsl.training.workspace import Workspace

Row = list[str]
_ICINESS_STEPS = 1000  # One epoch of the paper's recipe.


def _trainer(model: str, dataset: Dataset, steps: int) -> Any:
    settings: Any = overrides.resolve(model, "paper", {"steps_per_epoch": steps, "coupled_decay": False})
    return Trainer(training_samples(dataset), settings, Workspace()).on_features()


def _rates(measure: str, count: int, ours: float, plain: float, remark: str) -> Row:
    return [measure, f"{count / ours:,.1f}", f"{count / plain:,.1f}", f"{plain / ours:.2f}", remark]


def iciness_scoring(dataset: Dataset, repeats: int) -> list[Row]:
    term = _trainer("iciness", dataset, 1).term
    plain, classifier = plain_iciness(term.model), unvalidated(term, dataset)
    rows, vectors = Rows(np.asarray(dataset.features), dataset.split.tested), dataset.classes.vectors
    samples, classes = (
        term.sample_preparation.apply(rows.read(slice(None))),
        term.class_preparation.apply(vectors),
    )
    found = {}

    def ours() -> None:
        found["ours"] = classifier.predict(rows.read(slice(None))).scores

    def concatenated(count: int = len(samples)) -> None:
        pairs = tf.data.Dataset.from_tensor_slices(samples[:count]).batch(8)
        pairs = pairs.map(lambda x: ((tf.repeat(x, len(classes), 0), tf.tile(classes, (tf.shape(x)[0], 1))),))
        found["plain"] = -np.sort(-plain.predict(pairs, verbose=0).reshape(count, -1))[:, :5]

    ours()
    concatenated(11)
    times = median_seconds(ours, concatenated, repeats=repeats, warm_up=False)
    remark = f"scores differ by {np.abs(found['ours'] - found['plain']).max():.0e}"
    return [_rates("ICINESS scoring, samples/s", len(samples), times[0], times[1], remark)]


def _fit_side_by_side(trainer: Any, plain: keras.Model, as_plain: Any, repeats: int) -> list[float]:
    """Fits both on the same batches. The plain model's are made beforehand, so it pays for no input pipeline."""
    steps, batches = trainer.steps_per_epoch, trainer.batches(0, Shard())
    # `ready` inherits the pipeline's options, so neither side waits for tf.data's tuner.
    ready = batches.take(steps).map(as_plain).cache()
    return median_seconds(
        lambda: trainer.model.fit(batches, steps_per_epoch=steps, verbose=0, shuffle=False),
        lambda: plain.fit(ready.repeat(), steps_per_epoch=steps, verbose=0, shuffle=False),
        repeats=repeats,
    )


def iciness_training(dataset: Dataset, repeats: int) -> list[Row]:
    def side_by_side(steps: int, repeats: int) -> tuple[list[float], float]:
        trainer = _trainer("iciness", dataset, steps)
        plain, vectors = plain_iciness(trainer.model), trainer.model.class_vectors.numpy()
        optimizer = keras.optimizers.SGD(0.01, momentum=0.99, weight_decay=5e-5)
        plain.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True))

        def as_pairs(x: dict[str, tf.Tensor], _: tf.Tensor) -> tuple:
            classes = tf.gather(vectors, tf.reshape(x["candidates"], [-1]))
            return (tf.repeat(x["samples"], 4, axis=0), classes), tf.tile([[1.0], [0], [0], [0]], (32, 1))

        times = _fit_side_by_side(trainer, plain, as_pairs, repeats)
        return times, np.abs(plain_iciness(trainer.model).get_weights()[0] - plain.get_weights()[0]).max()

    # Weights are compared early, because at this learning rate any two runs drift apart from rounding alone.
    apart, (ours, theirs) = side_by_side(5, 1)[1], side_by_side(_ICINESS_STEPS, repeats)[0]
    remark = f"weights differ by {apart:.0e} after 10 steps"
    return [_rates("ICINESS training, steps/s", _ICINESS_STEPS, ours, theirs, remark)]


def ssae_training(dataset: Dataset, repeats: int) -> list[Row]:
    trainer = _trainer("ssae", dataset, 20)
    model, plain = trainer.model, PlainSSAE(trainer.model)
    plain.compile(keras.optimizers.Adam(1e-4), lambda _, loss: loss)
    ours, theirs = _fit_side_by_side(trainer, plain, lambda x, y: ((x, y), y), repeats)
    square = tf.random.normal((2048, 2048))
    machine_rate = 2 * 2048**3 / median_seconds(lambda: square @ square, repeats=9)[0]
    classes, width = model.class_vectors.shape
    near, far = width * model.hidden_units, model.hidden_units * model.feature_width
    # A product is done forward, and again for each factor that needs a gradient.
    encoding = 2 * classes * near + 3 * 64 * far
    scoring = 2 * 64 * far + 3 * 64 * classes * model.hidden_units + 64 * classes * width
    products = encoding + scoring + 3 * 64 * (far + near)
    losses = [each.history.history["loss"][-1] for each in (model, plain)]
    remark = (
        f"losses {losses[0]:.4f} and {losses[1]:.4f}; "
        f"{2 * products * 20 / ours / machine_rate:.0%} of the machine's {machine_rate / 1e9:.0f} GFLOP/s"
    )
    return [_rates("SSAE training, steps/s", 20, ours, theirs, remark)]


def extraction_rate(folder: Path, name: str, repeats: int) -> list[Row]:
    paths, backbone = [str(path) for path in find_images(folder)[:64]], build_backbone(name, "none", 224)
    ready, bare = list(image_batches(paths, backbone.resize, BATCH_SIZE)), tf.function(backbone.network)
    features = traced(backbone)
    with tempfile.TemporaryFile() as file:
        ours, theirs = median_seconds(
            lambda: [
                file.write(features(batch).numpy()) for batch in image_batches(paths, backbone.resize, BATCH_SIZE)
            ],
            lambda: [bare(batch).numpy() for batch in ready],
            repeats=repeats,
        )
    return [_rates("extraction from JPEG, images/s", len(paths), ours, theirs, f"against bare {name} on ready tensors")]


def command_times(data: Path, repeats: int) -> list[Row]:
    calls = {
        "--help": ["--help"],
        "inspect": ["inspect", "--data", str(data)],
        "a mistyped path": ["train", "ssae", "--data", "nowhere"],
    }
    rows = []
    for name, arguments in calls.items():
        command = [sys.executable, "-m", "tfzsl", *arguments]
        seconds = median_seconds(partial(subprocess.run, command, capture_output=True), repeats=repeats)[0]
        rows.append([f"{name}, s", f"{seconds:.2f}", "", "", ""])
    return rows
