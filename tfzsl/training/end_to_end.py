"""What deep training adds: the backbone inside the model, its optimizer, its precision and its cost."""

import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.data.folds import Samples
from tfzsl.keras_files import copy_of, layers_of
from tfzsl.models import ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.statistics import column_statistics
from tfzsl.progress import log
from tfzsl.recipes.preparing import sample_preparation
from tfzsl.recipes.settings import ModelSettings
from tfzsl.training.optimizers import SharedLossScale, learning_rate, make_optimizer

_TIMED_PIXELS = 4 * 224 * 224
# A fit also copies the backbone, and builds graphs that only read images. In a short run that is most of the time.
_GRAPHS_IN_FIT = 2
# At the 0.99 of `keras.applications`, 60% of batch norm's statistics would still be the old ones after 50 steps.
_MOST_MOMENTUM = 0.9


def precision_of(settings: ModelSettings) -> str:
    if settings.precision != "auto":
        return settings.precision
    gpus = tf.config.get_visible_devices("GPU")
    capability = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) if gpus else (0,)
    return "mixed_bfloat16" if capability >= (8,) else "mixed_float16" if capability >= (7,) else "float32"


def trainable_copy(backbone: Backbone, settings: ModelSettings) -> Backbone:
    """Returns a copy that is frozen and typed as the settings ask. The original stays float32, for serving."""
    copy = copy_of(backbone)
    copy.frozen_statistics = settings.frozen_batch_norm
    for layer in layers_of(copy.network):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = min(layer.momentum, _MOST_MOMENTUM)
    if settings.freeze_until:
        copy.freeze_until(settings.freeze_until)
    if (precision := precision_of(settings)) != "float32":
        for layer in layers_of(copy.network):
            layer.dtype_policy = precision
    return copy


def after_backbone(
    samples: Samples, settings: ModelSettings, width: int
) -> tuple[Preparation, Callable[[], list[keras.layers.Layer]]]:
    """Returns the preparation of the backbone's features, and what makes the layers that do its work in training.

    Under a head that will be dropped, each batch is normalised by its own statistics. A preparation that was fitted
    beforehand goes stale as soon as the backbone moves, and whitening magnifies that.
    """
    if not settings.tunes_first:
        unfitted = Preparation(width, length=settings.feature_length)
        kept = sample_preparation(samples, settings) if settings.needs_features else unfitted
        return kept, lambda: [copy_of(kept)]
    mean, deviation, _ = column_statistics(samples.rows)
    # This keeps a column that seldom fires from being magnified, whatever the backbone's scale.
    epsilon = 1e-3 * float(np.mean(deviation**2)) or 1e-3
    at_start = Preparation(width, standardise=True, length=1.0)
    at_start.column_mean.assign(mean)
    at_start.column_scale.assign(1 / np.sqrt(deviation**2 + epsilon))

    def by_batch() -> list[keras.layers.Layer]:
        batch_norm = keras.layers.BatchNormalization(center=False, scale=False, epsilon=epsilon)
        batch_norm.build((None, width))
        return [batch_norm, Preparation(width, length=1.0)]

    return at_start, by_batch


def joined(term: ModelTerm, trunk: Chain) -> tuple[ZeroShotModel, list[keras.Variable]]:
    """Returns a copy of the term's model that reads images through `trunk`, and the weights of its head."""
    model = type(term.model).from_config(term.model.get_config() | {"backbone": trunk})
    in_trunk = set(map(id, trunk.weights))
    head = [weight for weight in model.weights if id(weight) not in in_trunk]
    for weight, value in zip(head, term.model.get_weights(), strict=True):
        weight.assign(value)
    return model, head


def deep_optimizer(
    backbone: Backbone, settings: ModelSettings, steps: int, own: keras.optimizers.Optimizer | None
) -> keras.optimizers.Optimizer:
    optimizer = head = own or make_optimizer(settings, steps)
    if own is None and (settings.backbone_rate != 1 or settings.relative_steps):
        # Pre-trained weights differ twentyfold in size between networks, so no one absolute rate suits them all.
        relative = keras.optimizers.Lamb(learning_rate(settings, steps, settings.backbone_rate))
        body = relative if settings.relative_steps else make_optimizer(settings, steps, settings.backbone_rate)
        head.name, body.name = "model", "backbone"
        in_backbone = set(map(id, backbone.weights))
        optimizer = keras.optimizers.MultiOptimizer(lambda weight: body if id(weight) in in_backbone else head)
    return SharedLossScale(optimizer) if precision_of(settings) == "mixed_float16" else optimizer


def announce_duration(backbone: Backbone, settings: ModelSettings, fits: int, steps: int, read: int) -> None:
    """Times a few images, and logs how long the fits' steps and only reading `read` images would take."""
    began = time.monotonic()
    copy = trainable_copy(backbone, settings)
    optimizer = deep_optimizer(copy, settings, steps, None)
    optimizer.build(copy.trainable_weights)

    @tf.function(autograph=False)
    def gradients(pixels: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            output = tf.reduce_mean(tf.square(copy(pixels, training=True)))
        return tape.gradient(output, copy.trainable_weights, unconnected_gradients="zero")

    update = tf.function(lambda values: optimizer.apply(values, copy.trainable_weights), autograph=False)
    count = int(np.clip(_TIMED_PIXELS // backbone.image_size**2, 2, settings.batch_size))
    pixels = tf.random.stateless_uniform((count, backbone.image_size, backbone.image_size, 3), (0, 0), 0, 255)
    update(gradients(pixels))
    traced = time.monotonic()
    values, differentiated = gradients(pixels), time.monotonic()
    update(values)
    # A forward pass costs about a third of a training step.
    for_images = (differentiated - traced) / count * (steps * settings.batch_size + read / 3)
    seconds = for_images + (time.monotonic() - differentiated) * steps + (traced - began) * fits * _GRAPHS_IN_FIT
    log.info(
        "Expected time on this CPU: about %s. A GPU, a smaller --image-size, --freeze-until "
        "or fewer --epochs shortens it.",
        in_words(seconds),
    )


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
