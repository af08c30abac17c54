"""The base of models that are solved, not trained."""

from collections.abc import Callable
from typing import Any, ClassVar

import keras
import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.models.base import ZeroShotModel

Solve = Callable[..., None]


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

    def decompose(self, rows: Rows, labels: np.ndarray) -> Solve:
        """Does the costly part once, and returns a function that sets the weights for any settings in `grid`."""
        raise NotImplementedError

    def solver(self, rows: Rows, labels: np.ndarray) -> Solve:
        """Builds the model for these samples and returns the function from `decompose`."""
        count = len(np.unique(labels))
        if self.built and self.seen_count not in (0, count):
            raise ValueError(f"The model was fitted on {self.seen_count} classes. Make a new one to fit on {count}.")
        self.seen_count = count
        self.build((None, rows.width))
        solve = self.decompose(rows, labels)

        def solve_and_record(**settings: float) -> None:
            for name, value in settings.items():
                setattr(self, name, value)
            solve(**settings)

        return solve_and_record

    def fit(self, x: np.ndarray, y: np.ndarray, **_: Any) -> keras.callbacks.History:
        """Solves for the weights from features `[samples, width]` and integer labels."""
        self.solver(Rows(np.asanyarray(x)), np.ravel(y))(**{name: getattr(self, name) for name in self.grid})
        return keras.callbacks.History()

    def build(self, input_shape: Any) -> None:
        if not self.seen_count:
            raise ValueError(f"{type(self).__name__} has no weights yet. Call `fit` first.")
        super().build(input_shape)

    def build_if_sized(self) -> None:
        if self.seen_count:
            super().build_if_sized()

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in ("seen_count", *self.grid)}
