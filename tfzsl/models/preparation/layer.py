"""The layer that prepares features or class vectors for a model."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.models.base import Tensor, unit_length

# Keeps the slope of a root finite at zero, for training through this layer.
_ROOT_OFFSET = 1e-6


@keras.saving.register_keras_serializable(package="tfzsl")
class Preparation(keras.layers.Layer):
    """Applies, in order, those of these steps that are switched on. `PreparationFitter` sets its weights.

    Args:
        width: The width of the inputs.
        standardise: Give each column mean 0 and deviation 1. Otherwise rows are scaled to unit length,
            if there is a power or centring to follow.
        power: Raise each magnitude to this power, keeping its sign.
        centre: Subtract the mean.
        whiten: Multiply by a whitening matrix.
        lift: Append a constant column. Scaling to one length then keeps a row's distance from the mean,
            which matters when there are few columns.
        length: Scale each row to this length, or None.
        deviation: First replace each value by `log1p` of its distance from the median, in median distances.
        rank: How many columns the whitening matrix leaves, or None for all.
    """

    def __init__(
        self,
        width: int,
        standardise: bool = False,
        power: float = 1.0,
        centre: bool = False,
        whiten: bool = False,
        lift: bool = False,
        length: float | None = None,
        rank: int | None = None,
        deviation: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.standardise, self.power = width, standardise, power
        self.centre, self.whiten, self.lift, self.length, self.rank = centre, whiten, lift, length, rank
        self.column_mean = self.add_weight((width,), "zeros", trainable=False, name="column_mean")
        self.column_scale = self.add_weight((width,), "ones", trainable=False, name="column_scale")
        self.mean = self.add_weight((width,), "zeros", trainable=False, name="mean")
        self.height = self.add_weight((), "ones", trainable=False, name="height")
        if whiten:
            self.whitener = self.add_weight((width, rank or width), "zeros", trainable=False, name="whitener")
        self.deviation = deviation
        if deviation:
            self.median = self.add_weight((width,), "zeros", trainable=False, name="median")
            self.median_distance = self.add_weight((width,), "ones", trainable=False, name="median_distance")
        self.built = True

    @property
    def output_width(self) -> int:
        return (self.rank or self.width) + self.lift

    def call(self, rows: Tensor) -> Tensor:
        return self.centred(self.scaled(rows))

    def scaled(self, rows: Tensor) -> Tensor:
        """The steps before centring."""
        if self.deviation:
            rows = ops.log1p(ops.abs(rows - self.median) / self.median_distance)
        if self.standardise:
            rows = (rows - self.column_mean) * self.column_scale
        elif self.centre or self.power != 1:
            rows = unit_length(rows)
        if self.power != 1:
            rows = ops.sign(rows) * (ops.power(ops.abs(rows) + _ROOT_OFFSET, self.power) - _ROOT_OFFSET**self.power)
            rows = rows if self.standardise else unit_length(rows)
        return rows

    def centred(self, rows: Tensor) -> Tensor:
        """Centring, and the steps after it."""
        if self.centre:
            rows = rows - self.mean
        if self.whiten:
            rows = ops.matmul(rows, self.whitener)
        if self.lift:
            rows = ops.concatenate([rows, ops.ones_like(rows[:, :1]) * self.height], axis=1)
        return rows if self.length is None else unit_length(rows) * self.length

    def with_steps(self, **steps: Any) -> "Preparation":
        """Returns a copy with other steps switched on or off. A whitening matrix is not copied."""
        layer = Preparation.from_config(self.get_config() | {"name": None, "rank": None} | steps)
        for weight in (weight for weight in layer.weights if weight.name != "whitener"):
            weight.assign(getattr(self, weight.name))
        return layer

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(self(rows))

    def get_config(self) -> dict[str, Any]:
        names = ("width", "standardise", "power", "centre", "whiten", "lift", "length", "rank", "deviation")
        return super().get_config() | {name: getattr(self, name) for name in names}
