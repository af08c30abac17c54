"""Runs `model.fit` for a fold or for the refit, with progress, validation, early stopping and checkpoints."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfzsl.errors import InputError, TrainingError
from tfzsl.pipelines.batches import Shard
from tfzsl.progress import progress_bar
from tfzsl.reporting import boards
from tfzsl.training import checkpoints
from tfzsl.training.checkpoints import FitState
from tfzsl.training.optimizers import learning_rates
from tfzsl.training.workspace import Workspace


@dataclass(frozen=True)
class Validated:
    """One epoch's validation: the figure to maximise, those to log, and what to keep if this epoch is the best."""

    figure: float
    logs: dict[str, float]
    keep: dict[str, np.ndarray]


@dataclass(frozen=True)
class FitPlan:
    """One stretch of training.

    Attributes:
        name: Names its checkpoint, logs and progress bar.
        model: Built and compiled.
        batches: Returns the batches from a given step on.
        epochs: The most epochs to run.
        steps_per_epoch: A multiple of the model's `steps_per_execution`.
        validate: Called after each epoch, or None.
        patience: Epochs without a better figure before stopping. None runs them all and keeps the last.
    """

    name: str
    model: keras.Model
    batches: Callable[[int, Shard], tf.data.Dataset]
    epochs: int
    steps_per_epoch: int
    validate: Callable[[], Validated] | None = None
    patience: int | None = None


def run_fit(plan: FitPlan, workspace: Workspace) -> FitState:
    """Trains from the start or from the fit's checkpoint, and leaves the model with its last weights."""
    model, state = plan.model, FitState()
    if stored := workspace.checkpoint_to_read(plan.name):
        state = checkpoints.restore(stored, _model_variables(model), model.optimizer.variables)
    if workspace.cluster.agreed(state.step) != state.step:
        raise InputError(f"{workspace.folder}: the workers see different checkpoints. Give them one shared --out.")
    if state.finished:
        return state
    with progress_bar(plan.name, plan.epochs * plan.steps_per_epoch, "step", state.step) as bar:
        validation = _Validation(plan)
        supervisor = _Supervisor(plan, workspace, state, bar, validation)
        with supervisor.deferring_interrupts():
            while not state.finished:
                epoch, taken = divmod(state.step, plan.steps_per_epoch)
                # After a checkpoint inside an epoch, one short fit gets back to an epoch's edge.
                model.fit(
                    workspace.cluster.distribute(partial(plan.batches, state.step)),
                    initial_epoch=epoch,
                    epochs=epoch + 1 if taken else plan.epochs,
                    steps_per_epoch=plan.steps_per_epoch - taken,
                    callbacks=[validation, *workspace.own.callbacks, supervisor],
                    shuffle=False,
                    verbose=0,
                )
        bar.total = bar.n
    # A Ctrl-C during the last save had no later step to notice it.
    if workspace.cluster.on_any_worker(supervisor.interrupted):
        raise KeyboardInterrupt
    return state


def _model_variables(model: keras.Model) -> list[keras.Variable]:
    """Returns the weights and the state of any random generators."""
    metric_variables = {id(variable) for variable in model.metrics_variables}
    return [variable for variable in model.variables if id(variable) not in metric_variables]


class _Validation(keras.callbacks.Callback):
    """Comes before the user's callbacks, so that they find `val_t1` and `val_h` in their logs."""

    def __init__(self, plan: FitPlan) -> None:
        super().__init__()
        self._validate = plan.validate
        self.latest: Validated | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._validate is not None:
            self.latest = self._validate()
            logs.update({f"val_{name}": value for name, value in self.latest.logs.items()})


class _Supervisor(keras.callbacks.Callback):
    def __init__(
        self, plan: FitPlan, workspace: Workspace, state: FitState, bar: tqdm, validation: _Validation
    ) -> None:
        super().__init__()
        self._validation = validation
        self._plan, self._workspace, self._state, self._bar = plan, workspace, state, bar
        self._saved_at = time.monotonic()
        self.interrupted = False

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        """Lets Ctrl-C wait for the end of a step, where the state can be saved. A second one stops at once."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def note(*_: Any) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, previous)

        previous = signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._rates = learning_rates(self.model.optimizer)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._state.step += self.model.steps_per_execution
        self._bar.update(self.model.steps_per_execution)
        self._check_finite(float(logs["loss"]))
        # At an epoch's edge the checkpoint waits for validation, which a resumed run would otherwise skip.
        if self._state.step % self._plan.steps_per_epoch:
            self._checkpoint_if_due()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        plan, state, done = self._plan, self._state, epoch + 1
        terms = {name: value for name, value in logs.items() if name in {metric.name for metric in self.model.metrics}}
        values = {f"loss/{'total' if name == 'loss' else name}": float(value) for name, value in terms.items()}
        shown = {"loss": values["loss/total"]}
        state.finished = done >= plan.epochs or self._workspace.cluster.on_any_worker(self.model.stop_training)
        if validated := self._validation.latest:
            figure = self._workspace.cluster.agreed(validated.figure)
            if figure > state.best_figure or plan.patience is None:
                state.best_epoch, state.best_figure, state.best = done, figure, validated.keep
            state.finished |= plan.patience is not None and done - state.best_epoch >= plan.patience
            values |= {f"validation/{name}": value for name, value in validated.logs.items()}
            shown |= validated.logs
        if folder := self._workspace.logs(plan.name):
            boards.log_scalars(folder, done, values | self._rates)
        self._bar.set_postfix(shown, refresh=False)
        self.model.stop_training = state.finished
        self._checkpoint_if_due()

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise TrainingError(
                f"The loss diverged to {loss} by step {self._state.step} of {self._plan.name}. "
                "Train again with a lower --learning-rate."
            )

    def _checkpoint_if_due(self) -> None:
        state, path = self._state, self._workspace.checkpoint_to_write(self._plan.name)
        overdue = time.monotonic() - self._saved_at >= self._workspace.checkpoint_seconds
        # Only the chief can save, so it has to hear of a Ctrl-C on any worker.
        interrupted = self._workspace.cluster.on_any_worker(self.interrupted)
        if path and (overdue or state.finished or interrupted):
            optimizer_variables = [] if state.finished else self.model.optimizer.variables
            checkpoints.save(path, state, [*_model_variables(self.model), *optimizer_variables])
            self._saved_at = time.monotonic()
        if interrupted:
            self._workspace.cluster.wait_for_workers()
            raise KeyboardInterrupt
