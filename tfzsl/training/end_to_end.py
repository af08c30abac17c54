"""What deep training adds: the backbone inside the model, its optimizer, its precision and its cost."""

import time

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.keras_files import copy_of, layers_of
from tfzsl.models import ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.progress import log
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
