"""Where training runs: one device, several on one machine, or several machines."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from tfzsl import devices
from tfzsl.errors import InputError, TrainingError
from tfzsl.keras_files import layers_of
from tfzsl.pipelines.batches import Shard


class Cluster:
    """A `tf.distribute` strategy, by name: `single`, `mirrored` or `multi-worker`."""

    def __init__(self, name: str) -> None:
        devices.set_up()
        self.is_distributed = name != "single"
        self._is_multi_worker = name == "multi-worker"
        self._strategy = _strategy(name)
        self.replicas: int = self._strategy.num_replicas_in_sync
        self.is_chief: bool = self._strategy.extended.should_checkpoint if self._is_multi_worker else True

    def describe(self) -> str:
        gpus = tf.config.get_visible_devices("GPU")
        device = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else "CPU"
        return f"{device}, {self.replicas} replicas in step" if self.is_distributed else device

    def scope(self) -> Any:
        return self._strategy.scope()

    def check_batch_size(self, batch_size: int) -> None:
        if batch_size % self.replicas:
            raise InputError(
                f"batch_size: {batch_size} cannot be shared equally among {self.replicas} replicas. "
                f"Choose a multiple of {self.replicas}."
            )

    def distribute(self, batches: Callable[[Shard], tf.data.Dataset]) -> Any:
        """Returns a dataset in which each worker reads only its own part of every batch."""
        if not self.is_distributed:
            return batches(Shard())

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            workers = context.num_input_pipelines
            return batches(Shard(context.input_pipeline_id, workers, self.replicas // workers))

        return self._strategy.distribute_datasets_from_function(for_worker)

    def agreed(self, value: float) -> float:
        """Returns the mean of `value` over the workers, so that all of them take the same decision."""
        if not self._is_multi_worker:
            return value
        return float(self._mean(tf.constant(value, tf.float64)))

    @tf.function  # It runs after every step, and an eager call starts threads each time.
    def _mean(self, value: tf.Tensor) -> tf.Tensor:
        return self._strategy.reduce("MEAN", self._strategy.run(tf.identity, (value,)), axis=None)

    def on_any_worker(self, condition: bool) -> bool:
        return self.agreed(condition) > 0

    def wait_for_workers(self) -> None:
        """Returns once all have come this far. One that left early would look to the others like a crash."""
        self.agreed(0)

    @contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            # The error's class depends on how the loss was noticed.
            if not self._is_multi_worker or "Collective ops is aborted" not in error.message:
                raise
            raise TrainingError(
                "Another worker has stopped or cannot be reached: look at its output. Nothing already saved is "
                "damaged. To go on, repeat the command with --resume on every worker."
            ) from error

    def adapt(self, model: keras.Model) -> None:
        """Makes a built model train under the strategy as it would on one device."""
        if not self.is_distributed:
            return
        for layer in layers_of(model):
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = True
        # Stock `fit` fails on several workers in two places: its symbolic build, which a built model does not
        # need, and its reduction of logs along an axis that scalars lack. The first is private, so Keras is pinned.
        model._maybe_symbolic_build = lambda **_: None
        if self._is_multi_worker:
            compute = model.compute_metrics
            model.compute_metrics = lambda *args, **kwargs: {
                name: tf.reshape(value, [1]) for name, value in compute(*args, **kwargs).items()
            }


@functools.cache
def _strategy(name: str) -> tf.distribute.Strategy:
    """One for each process: a second would number its collective operations as the first did, and clash."""
    if name == "single":
        return tf.distribute.get_strategy()
    if name == "mirrored":
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in found])
    if "TF_CONFIG" not in os.environ:
        raise InputError("--strategy multi-worker: TF_CONFIG is not set. Describe the cluster in it on every worker.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"TF_CONFIG: does not describe a cluster ({error}). See docs/scaling.md for its form."
        ) from error
