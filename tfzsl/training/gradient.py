"""Selects and fits the models that `model.fit` trains."""

import math
import statistics
from collections.abc import Callable
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Fold, Samples
from tfzsl.data.rows import Rows
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.keras_files import copy_of
from tfzsl.pipelines.batches import Shard, training_batches
from tfzsl.pipelines.mixing import ClassMixer
from tfzsl.pipelines.sampler import Sampler
from tfzsl.pipelines.training_images import TrainingImages
from tfzsl.recipes.preparing import prepare
from tfzsl.recipes.settings import DeepSettings, GradientSettings
from tfzsl.reporting import boards
from tfzsl.serving.network import Network
from tfzsl.training import end_to_end
from tfzsl.training.checkpoints import FitState
from tfzsl.training.fit_loop import FitPlan, Validated, run_fit
from tfzsl.training.optimizers import make_optimizer, uses_xla
from tfzsl.training.rehearsal.stage import Rehearsal
from tfzsl.training.validation import REHEARSED_FOLDS, Selection, Validator, mean_figures, objective, spread_probe
from tfzsl.training.workspace import Workspace


def select(
    folds: list[Fold],
    settings: GradientSettings,
    backbone: Backbone | None,
    workspace: Workspace,
    name: str = "validation",
) -> Selection:
    """Trains on each fold, and chooses the median of their best epochs."""
    states, starts, rehearsals = [], [], []
    for number, fold in enumerate(folds, start=1):
        trainer = Trainer(fold.fitting, settings, backbone, workspace)
        if settings.starts_solved and not settings.fine_tunes:
            starts.append(Validator(trainer.network, fold.held_out, settings).score())
        states.append(trainer.run(f"{name}-{number}", settings.epochs, fold.held_out))
        if (weights := states[-1].best.pop("model_weights", None)) is not None:
            _set_flat(trainer.network.model, weights)
        if number <= REHEARSED_FOLDS:
            rehearsals.append(Rehearsal(fold, trainer.network))
    epochs = statistics.median_high(state.best_epoch for state in states)
    spreads = [float(state.best.pop("spread")) for state in states]
    scored = [ScoredSamples(**state.best) for state in states]
    compared = {"start": mean_figures(starts, settings), "trained": mean_figures(scored, settings)} if starts else {}
    return Selection({"epochs": epochs}, scored, spreads, compared, rehearsals)


def refit(
    samples: Samples,
    settings: GradientSettings,
    chosen: dict[str, Any],
    backbone: Backbone | None,
    workspace: Workspace,
) -> Network:
    trainer = Trainer(samples, settings, backbone, workspace)
    trainer.run("refit", chosen.get("epochs", settings.epochs))
    return trainer.network


def _set_flat(model: keras.Model, values: np.ndarray) -> None:
    ends = np.cumsum([math.prod(weight.shape) for weight in model.weights])
    for weight, part in zip(model.weights, np.split(values, ends[:-1]), strict=True):
        weight.assign(part.reshape(weight.shape))


def steps_per_epoch(samples: int, settings: GradientSettings) -> int:
    """One pass, rounded up to a multiple of ten once that is cheap, so that steps can run ten at a time."""
    steps = max(math.ceil(samples / settings.batch_size), settings.min_steps_per_epoch)
    return settings.steps_per_epoch or (steps if steps < 100 else math.ceil(steps / 10) * 10)


class Trainer:
    """A plain float32 network, and the copy of it that trains, which may be distributed or in mixed precision."""

    def __init__(
        self, samples: Samples, settings: GradientSettings, backbone: Backbone | None, workspace: Workspace
    ) -> None:
        workspace.cluster.check_batch_size(settings.batch_size)
        keras.utils.set_random_seed(settings.seed)
        self._samples, self._settings, self._workspace = samples, settings, workspace
        prepared = prepare(samples, settings, backbone)
        self.network = settings.build(prepared)
        self.steps_per_epoch = steps_per_epoch(len(samples), settings)
        labels, vectors, pairing = prepared.samples.labels, prepared.vectors, settings.pairing
        self._sampler = Sampler(labels, settings.batch_size, pairing.negatives, settings.seed, pairing.near, vectors)
        self._mixer = None
        steps, cluster = settings.epochs * self.steps_per_epoch, workspace.cluster
        self._source: Rows | TrainingImages
        if settings.fine_tunes:
            settings = cast(DeepSettings, settings)
            assert backbone is not None and samples.images is not None
            plain = copy_of(backbone)
            plain.record = {**backbone.record, "fine_tuned": True}
            self.network = self.network.with_parts(backbone=plain)
            self._source = TrainingImages(
                samples.images, backbone.resize, settings.flip, settings.rotation, settings.crop
            )
            with cluster.scope():
                trained_backbone = end_to_end.trainable_copy(backbone, settings)
                self.model, head = end_to_end.joined(
                    self.network, trained_backbone, samples.rows if settings.refits_head else None
                )
                own = workspace.own.fresh_optimizer()
                self._compile(end_to_end.deep_optimizer(trained_backbone, settings, steps, own), one_step_a_call=True)
            self._plain_weights = self.network.model.weights + plain.weights
            self._trained_weights = head + trained_backbone.weights
        else:
            self._source = prepared.samples.rows
            if pairing.mixing or pairing.noise:
                self._mixer = ClassMixer(
                    self._source, labels, self.network.model.class_vectors.numpy(), pairing, settings.seed
                )
            with cluster.scope():
                self.model = copy_of(self.network.model)
                # Keras cannot run several steps a call under a strategy.
                self._compile(
                    workspace.own.fresh_optimizer() or make_optimizer(settings, steps),
                    one_step_a_call=cluster.is_distributed,
                )
            self._plain_weights, self._trained_weights = self.network.model.weights, self.model.weights

    def batches(self, first_step: int, shard: Shard) -> tf.data.Dataset:
        return training_batches(self._source, self._sampler, first_step, shard, self._mixer)

    def run(self, name: str, epochs: int, held_out: Samples | None = None) -> FitState:
        """Trains, validating after each epoch if there are held-out samples, and updates `network`."""
        if (
            isinstance(self._source, TrainingImages)
            and name in ("refit", "fine-tuning")
            and (logs := self._workspace.logs())
        ):
            inputs = next(iter(self.batches(0, Shard())))[0]
            boards.log_images(logs, (inputs["samples"] if isinstance(inputs, dict) else inputs).numpy())
        validate = None if held_out is None else self._validation(held_out)
        fit = FitPlan(name, self.model, self.batches, epochs, self.steps_per_epoch, validate, self._settings.patience)
        state = run_fit(fit, self._workspace)
        self._update_network()
        return state

    def _validation(self, held_out: Samples) -> Callable[[], Validated]:
        validator = Validator(self.network, held_out, self._settings, moving_backbone=True)
        probe = spread_probe(self.network, self._samples, self._settings, moving_backbone=True)

        def validate() -> Validated:
            self._update_network()
            scored = validator.score()
            figures = mean_figures([scored], self._settings)
            logged = {metric: value for metric, value in figures.items() if metric in ("t1", "h")}
            keep = vars(scored) | {"spread": np.array(probe.score_spread())}
            if not self._settings.fine_tunes:  # A head would not suit the backbone of a later epoch.
                keep["model_weights"] = np.concatenate([each.ravel() for each in self.network.model.get_weights()])
            return Validated(objective(figures, self._settings), logged, keep)

        return validate

    def _compile(self, optimizer: keras.optimizers.Optimizer, one_step_a_call: bool) -> None:
        most = 1 if one_step_a_call else self._settings.steps_per_execution
        # Keras would overrun an epoch that is not a multiple of this.
        at_a_time = max(
            count for count in range(1, min(most, self.steps_per_epoch) + 1) if self.steps_per_epoch % count == 0
        )
        self.model.compile(optimizer=optimizer, steps_per_execution=at_a_time, jit_compile=uses_xla(self._settings))
        optimizer.build(self.model.trainable_weights)
        self._workspace.cluster.adapt(self.model)

    def _update_network(self) -> None:
        for plain, trained in zip(self._plain_weights, self._trained_weights, strict=True):
            plain.assign(keras.ops.convert_to_numpy(trained))
