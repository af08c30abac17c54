"""Joins a model, its batches and its optimizer for one fit, on features or on images."""

import math
from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import Extractor
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.errors import TrainingError
from tfzsl.keras_files import copy_of
from tfzsl.models.chain import Chain
from tfzsl.models.preparation.layer import Preparation
from tfzsl.pipelines.batches import Shard, training_batches
from tfzsl.pipelines.mixing import ClassMixer
from tfzsl.pipelines.sampler import Sampler
from tfzsl.pipelines.training_images import TrainingImages
from tfzsl.recipes.preparing import applied, prepare
from tfzsl.recipes.settings import GradientSettings
from tfzsl.reporting import boards
from tfzsl.training import end_to_end
from tfzsl.training.cross_validation import held_out_scores, mean_figures, objective
from tfzsl.training.fit_loop import FitPlan, Validated, run_fit
from tfzsl.training.fitter import for_prepared, model_scorer
from tfzsl.training.optimizers import make_optimizer, uses_xla
from tfzsl.training.workspace import Workspace


class Trainer:
    """A plain float32 model, and the copy of it that trains, which may be distributed or in mixed precision.

    Attributes:
        term: Holds the plain model.
        backbone: The plain copy of a backbone that trains with it, or None.
    """

    def __init__(
        self,
        samples: Samples,
        settings: GradientSettings,
        workspace: Workspace,
        sample_layer: Preparation | None = None,
    ) -> None:
        workspace.cluster.check_batch_size(settings.batch_size)
        keras.utils.set_random_seed(settings.seed)
        self._settings, self._workspace = settings, workspace
        prepared, pairing = prepare(samples, settings, sample_layer), settings.pairing
        self._samples, self.term = prepared.samples, settings.build(prepared)
        self.steps_per_epoch = settings.epoch_length(len(samples))
        self._sampler = Sampler(
            self._samples.labels, settings.batch_size, pairing.negatives, settings.seed, pairing.near, prepared.vectors
        )
        self._mixer: ClassMixer | None = None
        self._source: Rows | TrainingImages
        self.backbone: Backbone | None = None

    def on_features(self) -> "Trainer":
        settings, cluster, self._source = self._settings, self._workspace.cluster, self._samples.rows
        if (pairing := settings.pairing).mixing or pairing.noise:
            labels, vectors = self._samples.labels, self.term.model.class_vectors.numpy()
            self._mixer = ClassMixer(self._source, labels, vectors, pairing.mixing, pairing.noise, settings.seed)
        with cluster.scope():
            self.model = copy_of(self.term.model)
            steps = settings.epochs * self.steps_per_epoch
            # Keras cannot run several steps a call under a strategy.
            self._compile(
                self._workspace.own.fresh_optimizer() or make_optimizer(settings, steps), cluster.is_distributed
            )
        self._plain_weights, self._trained_weights = self.term.model.weights, self.model.weights
        return self

    def on_images(self, start: Backbone, after_backbone: Callable[[], list[keras.layers.Layer]]) -> "Trainer":
        """`after_backbone` makes the layers between the backbone and the model."""
        settings, self.backbone = self._settings, copy_of(start)
        self.backbone.record = {**start.record, "fine_tuned": True}
        images = self._samples.images or ()
        self._source = TrainingImages(images, start.resize, settings.flip, settings.rotation, settings.crop)
        with self._workspace.cluster.scope():
            trained = end_to_end.trainable_copy(start, settings)
            self.model, head = end_to_end.joined(self.term, Chain([trained, *after_backbone()]))
            steps, own = settings.epochs * self.steps_per_epoch, self._workspace.own.fresh_optimizer()
            self._compile(end_to_end.deep_optimizer(trained, settings, steps, own), one_step_a_call=True)
        self._plain_weights = self.term.model.weights + self.backbone.weights
        self._trained_weights = head + trained.weights
        return self

    def batches(self, first_step: int, shard: Shard) -> tf.data.Dataset:
        return training_batches(self._source, self._sampler, first_step, shard, self._mixer)

    def run(self, name: str, epochs: int, held_out: Samples | None = None) -> int:
        """Trains, and returns the best epoch on the held-out samples, whose weights the plain model is left with."""
        if self.backbone and name in ("refit", "fine-tuning") and (logs := self._workspace.logs()):
            inputs = next(iter(self.batches(0, Shard())))[0]
            boards.log_images(logs, (inputs["samples"] if isinstance(inputs, dict) else inputs).numpy())
        validate = None if held_out is None else self._validation(held_out)
        fit = FitPlan(name, self.model, self.batches, epochs, self.steps_per_epoch, validate, self._settings.patience)
        state = run_fit(fit, self._workspace)
        self._update_plain_weights()
        if (best := state.best.get("model_weights")) is not None:
            ends = np.cumsum([math.prod(weight.shape) for weight in self._plain_weights])
            for weight, part in zip(self._plain_weights, np.split(best, ends[:-1]), strict=True):
                weight.assign(part.reshape(weight.shape))
        if not all(np.isfinite(weight.numpy()).all() for weight in self._plain_weights):
            raise TrainingError("The model diverged: its weights are not finite. Train with a lower --learning-rate.")
        return state.best_epoch

    def _validation(self, held_out: Samples) -> Callable[[], Validated]:
        settings, term, extractor = (
            self._settings,
            self.term,
            self.backbone and Extractor(self.backbone, may_fold=False),
        )
        if not extractor:
            held_out, term = applied(held_out, term.sample_preparation, term.class_preparation), for_prepared(term)

        def validate() -> Validated:
            self._update_plain_weights()
            samples = held_out
            if extractor:
                blocks = extractor.computed(held_out.images or ())
                samples = replace(held_out, features=Rows.collected(blocks, len(held_out), extractor.backbone.width))
            figures = mean_figures([held_out_scores(model_scorer(term, samples, settings), samples)], settings.penalty)
            logged = {metric: value for metric, value in figures.items() if metric in ("t1", "h")}
            weights = np.concatenate([weight.numpy().ravel() for weight in self._plain_weights])
            return Validated(objective(figures, settings), logged, {"model_weights": weights})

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

    def _update_plain_weights(self) -> None:
        for plain, trained in zip(self._plain_weights, self._trained_weights, strict=True):
            plain.assign(keras.ops.convert_to_numpy(trained))


def trainer_for(
    samples: Samples, settings: GradientSettings, workspace: Workspace, backbone: Backbone | None = None
) -> Trainer:
    """With `deep`, the backbone trains too: with the head of `fine_tuning`, or with ICINESS as in its paper."""
    if not settings.deep:
        return Trainer(samples, settings, workspace).on_features()
    assert backbone is not None
    layer, in_training = end_to_end.after_backbone(samples, settings, backbone.width)
    return Trainer(samples, settings, workspace, layer).on_images(backbone, in_training)
