"""The base of models that are solved, not trained."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import keras
import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.models.base import ZeroShotModel

Solve = Callable[..., None]
# These only say how to step through the data, so a solution has met them already.
_ABOUT_STEPS = {"batch_size", "epochs", "initial_epoch", "shuffle", "steps_per_epoch", "verbose"}


class ClosedFormModel(ZeroShotModel):
    """A model whose `fit` solves for the weights. It needs no `compile`.

    Args:
        class_vectors: `[classes, vector_width]`. Labels index its rows.
        feature_width: Taken from the data by `fit`.
        seen_count: How many classes the weights are sized for, likewise.
    """

    #: The values to try for each setting. A subclass has an attribute of the same name.
    grid: ClassVar[dict[str, tuple[float, ...]]]

    def __init__(
        self, class_vectors: np.ndarray, feature_width: int | None = None, *, seen_count: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        self.seen_count = seen_count

    def decompose(self, rows: Rows, labels: np.ndarray, weights: np.ndarray | None) -> Solve:
        """Does the costly part once, and returns a function that sets the weights for any settings in `grid`."""
        raise NotImplementedError

    def solver(self, rows: Rows, labels: np.ndarray, weights: np.ndarray | None = None) -> Solve:
        """Builds the model for these samples and returns the function from `decompose`."""
        count = len(np.unique(labels if weights is None else labels[weights > 0]))
        if self.built and self.seen_count not in (0, count):
            raise ValueError(f"The model was fitted on {self.seen_count} classes. Make a new one to fit on {count}.")
        self.seen_count = count
        self.build((None, rows.width))
        solve = self.decompose(rows, labels, weights)

        def solve_and_record(**settings: float) -> None:
            for name, value in settings.items():
                setattr(self, name, value)
            solve(**settings)

        return solve_and_record

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        *,
        sample_weight: np.ndarray | None = None,
        class_weight: dict[int, float] | None = None,
        **others: Any,
    ) -> keras.callbacks.History:
        """Solves from features `[samples, width]` and integer labels. A weight of 2 counts a sample twice."""
        unused = [name for name, value in others.items() if name not in _ABOUT_STEPS and value]
        if unused := unused + ["the compiled loss"] * (self.loss is not None):
            warnings.warn(f"{type(self).__name__} is solved in closed form, without {', '.join(unused)}.", stacklevel=2)
        labels = np.ravel(y)
        solve = self.solver(Rows(np.asanyarray(x)), labels, _weights(labels, sample_weight, class_weight))
        solve(**{name: getattr(self, name) for name in self.grid})
        return keras.callbacks.History()

    def build(self, input_shape: Any) -> None:
        if not self.seen_count:
            raise ValueError(f"{type(self).__name__} has no weights yet. Call `fit` first.")
        super().build(input_shape)

    def build_if_sized(self) -> None:
        if self.seen_count:
            super().build_if_sized()


def _weights(labels: np.ndarray, by_sample: np.ndarray | None, by_class: dict[int, float] | None) -> np.ndarray | None:
    if by_sample is None and by_class is None:
        return None
    weights = np.ones(len(labels)) if by_sample is None else np.ravel(by_sample).astype(float)
    if by_class and len(weights) == len(labels):
        weights *= [by_class.get(label, 1.0) for label in labels.tolist()]
    if len(weights) != len(labels) or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            f"Weights must be {len(labels)} finite numbers, none negative and not all 0. Received: {weights}"
        )
    return weights
