"""What every model shares: a table of class vectors and the three steps that score against it."""

import inspect
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import NoParameters
from tfzsl.settings_migration import model_config

Tensor = Any


class BatchMean(keras.losses.Loss):
    """Averages per-sample losses. As a Keras loss it also applies sample weights and `tf.distribute`'s scaling."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred


class ZeroShotModel(keras.Model):
    """Scores samples against class vectors in three steps: `embed_samples`, `embed_classes` and `score`.

    Calling the model scores samples against its own table. Other classes go through the three steps.

    A subclass writes `create_weights`, `embed_samples` and `embed_classes`, and may replace `score` and
    `compute_loss`. Its constructor's keywords are saved with it, if it keeps each as an attribute of that name.

    Args:
        class_vectors: `[classes, vector_width]`. Labels index its rows.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
    """

    #: How many values `score` holds for one sample and one class. Callers size their blocks by it.
    pair_width = 1
    _parameters: ClassVar[type] = NoParameters

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_parameters" in vars(cls) and cls.__doc__:
            lines = (f"        {one.name}={one.default!r}: {one.metadata['help']}\n" for one in fields(cls._parameters))
            cls.__doc__ = f"{cls.__doc__.rstrip()}\n\n    Keywords:\n{''.join(lines)}"

    def __init__(self, class_vectors: np.ndarray, feature_width: int | None = None, **kwargs: Any) -> None:
        parameters = {one.name: kwargs.pop(one.name, one.default) for one in fields(self._parameters)}
        super().__init__(**kwargs)
        for name, value in parameters.items():
            setattr(self, name, tuple(value) if np.ndim(value) else value)
        vectors = np.asarray(class_vectors, np.float32)
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError(
                f"`class_vectors` must be a finite [classes, width] matrix. Received shape {vectors.shape}."
            )
        self.class_vectors = self.add_weight(vectors.shape, "zeros", trainable=False, name="class_vectors")
        self.class_vectors.assign(vectors)
        self.feature_width = feature_width

    def embed_samples(self, samples: Tensor) -> Tensor:
        """Maps `[samples, feature_width]` to `[samples, embedding]`."""
        raise NotImplementedError

    def embed_classes(self, vectors: Tensor) -> Tensor:
        """Maps `[classes, vector_width]` to `[classes, embedding]`."""
        raise NotImplementedError

    def score(self, samples: Tensor, classes: Tensor) -> Tensor:
        """Maps the two embeddings to `[samples, classes]`. Higher is a better match."""
        return ops.einsum("nd,cd->nc", samples, classes)

    def score_for_xla(self, samples: Tensor, classes: Tensor) -> Tensor:
        """The same scores, written as XLA runs them fastest."""
        return self.score(samples, classes)

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        """Creates the model's weights, once."""
        raise NotImplementedError

    def call(self, inputs: Tensor) -> Tensor:
        return self.score(self.embed_samples(inputs), self.embed_classes(ops.convert_to_tensor(self.class_vectors)))

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        shape = input_shape["samples"] if isinstance(input_shape, dict) else input_shape
        self.feature_width = self.feature_width or int(shape[-1])
        self.create_weights(self.feature_width, self.class_vectors.shape[1])

    def build_if_sized(self) -> None:
        """Ends a subclass's constructor: with a known feature width, weights need not wait for data."""
        if self.feature_width:
            self.build((None, self.feature_width))

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """Returns the loss given to `compile`, on the scores, or without one the method's own."""
        if self.loss is not None:
            return super().compute_loss(x, self._score_columns(x, y), y_pred, sample_weight, training)
        each = self._sample_losses(x, y, y_pred, sample_weight, training)
        each = sum((ops.sum(ops.cast(added, "float32")) for added in self.losses), each)  # Layers' regularisers.
        return BatchMean()(each, each, sample_weight)

    def compute_metrics(self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> dict[str, Any]:
        return super().compute_metrics(x, self._score_columns(x, y), y_pred, sample_weight)

    def _sample_losses(self, x: Tensor, y: Tensor, scores: Tensor, sample_weight: Tensor, training: bool) -> Tensor:
        return ops.sparse_categorical_crossentropy(ops.reshape(y, (-1,)), scores, from_logits=True)

    def _score_columns(self, x: Tensor, y: Tensor) -> Tensor:
        """Returns where each sample's own class is among its scores."""
        return y

    @classmethod
    def _keywords(cls) -> dict[str, Any]:
        """Returns the default of each keyword that this class and its parents add to the constructor."""
        defaults = {one.name: one.default for one in fields(cls._parameters)}
        for parent in reversed(cls.__mro__[: cls.__mro__.index(ZeroShotModel)]):
            if "__init__" in vars(parent):
                arguments = list(inspect.signature(vars(parent)["__init__"]).parameters.values())[2:]
                defaults |= {a.name: a.default for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)}
        defaults.pop("feature_width", None)
        return defaults

    def get_config(self) -> dict[str, Any]:
        # The vectors themselves are a weight, which keeps a large table out of the JSON.
        table = {"table_shape": list(self.class_vectors.shape), "feature_width": self.feature_width}
        keywords = {name: getattr(self, name) for name in self._keywords() if hasattr(self, name)}
        return {"name": self.name, "trainable": self.trainable, "dtype": self.dtype_policy.name, **table, **keywords}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = model_config(config, cls._parameters)
        return cls(np.zeros(arguments.pop("table_shape"), np.float32), **arguments)


def build_stack(layers: Sequence[keras.layers.Dense], width: int) -> int:
    """Builds dense layers that follow one another, and returns the last one's width."""
    for layer in layers:
        layer.build((None, width))
        width = layer.units
    return width


def unit_length(vectors: Tensor) -> Tensor:
    return vectors * ops.rsqrt(ops.maximum(ops.sum(ops.square(vectors), axis=-1, keepdims=True), 1e-24))
