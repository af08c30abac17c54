"""The layer that turns pixels into features, and its file."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tfzsl.backbones.families.stages import staged_layers
from tfzsl.backbones.plain_layers import flatten_products, has_convolutions
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError, suggestion
from tfzsl.files import portable
from tfzsl.keras_files import read_keras_file, without_random_weights
from tfzsl.pipelines.images import Resize

Tensor = Any
_is_for_tensorflow = ContextVar("is_for_tensorflow", default=True)


@keras.saving.register_keras_serializable(package="tfzsl")
class Backbone(keras.Model):
    """An image network with its own pixel scaling and pooling.

    It maps RGB pixels from 0 to 255, `[batch, image_size, image_size, 3]`, to float32 `[batch, width]`.

    Args:
        network: Returns feature maps, tokens or pooled features.
        record: `name`, `weights`, `image_size` and `preprocessing`. The last holds each channel's `scale`
            and `offset`, which apply after the channels are reversed if `bgr` is true, and may name an
            `interpolation`. Optionally also `has_text_tower`, `fine_tuned`, and `pooling`, where `class_token`
            leaves out the mean of the patches.
    """

    def __init__(self, network: keras.Model, record: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network
        flatten_products(network)
        self._has_convolutions = has_convolutions(network)
        self.record = record
        self.frozen_statistics = False
        for weight in network.weights:
            # KerasHub's DINOv2 recomputes this weight on loading, so a trained value would be lost.
            if weight.name == "interpolated_position_embeddings":
                weight.trainable = False
        self.built = True

    @property
    def image_size(self) -> int:
        return int(self.record["image_size"])

    @property
    def resize(self) -> Resize:
        return resize_of(self.record)

    @property
    def width(self) -> int:
        shape = self.network.outputs[0].shape
        return int(shape[-1] * (2 if len(shape) == 3 and not self._is_class_token_alone else 1))

    @property
    def _is_class_token_alone(self) -> bool:
        return self.record.get("pooling") == "class_token"

    def call(self, pixels: Tensor, training: bool = False) -> Tensor:
        if training or not (self._has_convolutions and _is_for_tensorflow.get()):
            return self._features(pixels, training)
        # oneDNN convolves a batch of one image hundreds of times as slowly as a batch of two.
        count = tf.shape(pixels)[0]
        return self._features(tf.tile(pixels, [1 + tf.cast(tf.equal(count, 1), tf.int32), 1, 1, 1]), False)[:count]

    def _features(self, pixels: Tensor, training: bool) -> Tensor:
        preprocessing = self.record["preprocessing"]
        pixels = ops.cast(pixels, "float32")
        if preprocessing["bgr"]:
            pixels = ops.flip(pixels, axis=-1)
        inputs = pixels * ops.array(list(preprocessing["scale"])) + ops.array(list(preprocessing["offset"]))
        if isinstance(self.network.input, dict):
            inputs = dict.fromkeys(self.network.input, inputs)
        outputs = ops.cast(self.network(inputs, training=training and not self.frozen_statistics), "float32")
        if training:  # DINOv2 uses this weight only in pre-training, and Keras warns of one that has no gradient.
            outputs += sum(0 * ops.sum(weight) for weight in self.trainable_weights if weight.name == "mask_token")
        if len(outputs.shape) == 3 and self._is_class_token_alone:
            return outputs[:, 0]
        if len(outputs.shape) == 3:
            first_patch = 1 + getattr(self.network, "num_register_tokens", 0)
            return ops.concatenate([outputs[:, 0], ops.mean(outputs[:, first_patch:], axis=1)], axis=-1)
        return ops.mean(outputs, axis=(1, 2)) if len(outputs.shape) == 4 else outputs

    def stages(self) -> list[str]:
        """Returns the names that `freeze_until` takes, from input to output."""
        return list(dict.fromkeys(stage for stage, _ in staged_layers(self.network)))

    def freeze_until(self, stage: str) -> None:
        """Stops training of every layer up to the end of `stage`."""
        stages = self.stages()
        if stage not in stages:
            raise InputError(
                f"freeze_until: {self.record['name']} has no stage {stage!r}.{suggestion(stage, stages)} "
                f"Choose from: {', '.join(stages)}."
            )
        for name, layer in staged_layers(self.network):
            if stages.index(name) <= stages.index(stage):
                layer.trainable = False

    def get_config(self) -> dict[str, Any]:
        network = keras.saving.serialize_keras_object(self.network)
        return {**super().get_config(), "network": network, "record": portable(self.record)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Backbone":
        return cls(**{**config, "network": keras.saving.deserialize_keras_object(config["network"])})


@contextmanager
def for_another_runtime() -> Iterator[None]:
    """Backbones that are traced meanwhile leave out what only TensorFlow needs."""
    token = _is_for_tensorflow.set(False)
    try:
        yield
    finally:
        _is_for_tensorflow.reset(token)


def read_backbone(path: Path) -> Backbone:
    with without_random_weights():
        return read_keras_file(path, Backbone)


def resize_of(record: dict[str, Any]) -> Resize:
    return Resize(int(record["image_size"]), record["preprocessing"].get("interpolation", "bilinear"))


class BackboneFile:
    """A saved backbone that has not been read yet, with its file's SHA-256, its record and its width."""

    def __init__(self, path: Path, digest: str, record: dict[str, Any], width: int) -> None:
        self.path, self.digest, self.record, self.width = path.absolute(), digest, record, width
        # An open file outlives its run's folder. Windows would then refuse to move or remove that folder.
        self._opened = None if os.name == "nt" else path.open("rb")
        if self._opened:
            weakref.finalize(self, self._opened.close)

    def read(self) -> Backbone:
        if self._is_at(self.path):
            return read_backbone(self.path)
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, self.path.name)
            if self._opened:
                with copy.open("wb") as file:
                    self._opened.seek(0)
                    shutil.copyfileobj(self._opened, file)
            if not self._is_at(copy):
                raise InputError(f"{self.path}: has changed since its classifier was loaded. Load that again.")
            return read_backbone(copy)

    def _is_at(self, path: Path) -> bool:
        return path.is_file() and content_digest(path).hex() == self.digest
