"""Refuses bad values from inside a traced step, where Python cannot see them."""

import keras
import numpy as np
from keras import ops

from tfzsl.models.base import Tensor


def required(value: Tensor, condition: Tensor, message: str) -> Tensor:
    """Returns `value`, or fails the step. Compiled code cannot fail, so there the value becomes NaN."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # XLA prints a warning for each assertion that it drops.
        if not tf.__internal__.get_enclosing_xla_context():
            tf.debugging.Assert(condition, [message])
    return ops.where(condition, value, np.nan)
