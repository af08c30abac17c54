"""Builds the optimizer that a run's settings describe."""

from typing import Any

import keras
import tensorflow as tf

from tfzsl.recipes.settings import GradientSettings


class FusedAdam(keras.optimizers.Adam):
    """Adam in one kernel. Keras's own takes a dozen passes over each weight, which dominates a CPU step."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=tf.pow(self.beta_1, step),
            beta2_power=tf.pow(self.beta_2, step),
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class FusedSGD(keras.optimizers.SGD):
    """SGD with momentum in one kernel."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.momentums[self._get_variable_index(variable)].value.handle,
            lr=tf.cast(learning_rate, variable.dtype),
            grad=gradient,
            momentum=self.momentum,
        )


def uses_xla(settings: GradientSettings) -> bool:
    """Whether the step is compiled. Under a strategy Keras's step spans the replicas, which XLA cannot."""
    return settings.xla and not tf.distribute.has_strategy()


def make_optimizer(settings: GradientSettings, steps: int, rate_factor: float = 1.0) -> keras.optimizers.Optimizer:
    """Returns the optimizer for a schedule of `steps` steps."""
    rate: Any = settings.learning_rate * rate_factor
    if settings.schedule == "cosine":
        rate = keras.optimizers.schedules.CosineDecay(rate, steps)
    elif settings.schedule == "step":
        rate = keras.optimizers.schedules.PiecewiseConstantDecay([steps * 3 // 4 - 1], [rate, rate / 10])
    # The kernels write to one device's variable, and XLA does its own fusing.
    fused = not tf.distribute.has_strategy() and not settings.xla
    options = {"learning_rate": rate, "weight_decay": settings.weight_decay or None}
    if settings.optimizer == "adam":
        return (FusedAdam if fused else keras.optimizers.Adam)(**options)
    return (FusedSGD if fused and settings.momentum else keras.optimizers.SGD)(momentum=settings.momentum, **options)
