"""Builds the optimizer that a run's settings describe."""

from typing import Any

import keras
import tensorflow as tf

from tfzsl import devices
from tfzsl.recipes.settings import StepSettings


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


class SharedLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every replica if any overflowed. Keras asks the first alone, before it adds the gradients up."""

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        if tf.distribute.has_strategy():
            overflowed = tf.cast(~self.check_finite(grads), tf.float32)
            anywhere = tf.distribute.get_replica_context().all_reduce("SUM", overflowed) > 0
            grads, first = list(grads), next(index for index, each in enumerate(grads) if each is not None)
            grads[first] = tf.where(anywhere, float("nan"), tf.convert_to_tensor(grads[first]))
        super().apply(grads, trainable_variables)


def uses_xla(settings: StepSettings) -> bool:
    """Whether the step is compiled. Under a strategy Keras's step spans the replicas, which XLA cannot."""
    return (devices.has_gpu() if settings.xla is None else settings.xla) and not tf.distribute.has_strategy()


def learning_rate(settings: StepSettings, steps: int, factor: float = 1.0) -> Any:
    """Returns the rate, or its schedule over `steps` steps."""
    rate, schedules = settings.learning_rate * factor, keras.optimizers.schedules
    if settings.schedule == "cosine":
        return schedules.CosineDecay(rate, steps)
    if settings.schedule == "one_cycle":
        rising = steps // 5
        return schedules.CosineDecay(0.0, steps - rising, warmup_target=rate, warmup_steps=rising)
    if share := {"step": 0.75, "halfway": 0.5}.get(settings.schedule):
        return schedules.PiecewiseConstantDecay([int(steps * share) - 1], [rate, rate / 10])
    return rate


def learning_rates(optimizer: keras.optimizers.Optimizer) -> dict[str, float]:
    """Returns the present rate by its name in TensorBoard. A backbone may have an optimizer of its own."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    parts = getattr(inner, "optimizers", [inner])
    names = ["learning_rate"] if len(parts) == 1 else [f"learning_rate/{part.name}" for part in parts]
    return {name: float(part.learning_rate) for name, part in zip(names, parts, strict=True)}


def make_optimizer(settings: StepSettings, steps: int, rate_factor: float = 1.0) -> keras.optimizers.Optimizer:
    rate = learning_rate(settings, steps, rate_factor)
    # The kernels write to one device's variable, and XLA does its own fusing.
    fused = not tf.distribute.has_strategy() and not uses_xla(settings)
    options = {"learning_rate": rate}
    if settings.optimizer == "adam":
        kind = FusedAdam if fused else keras.optimizers.Adam
    else:
        kind = FusedSGD if fused and settings.momentum else keras.optimizers.SGD
        options["momentum"] = settings.momentum
    if settings.coupled_decay:
        return _with_coupled_decay(kind, settings.weight_decay)(**options)
    return kind(weight_decay=settings.weight_decay or None, **options)


def _with_coupled_decay(kind: Any, decay: float) -> Any:
    """Keras decays the weights directly. SGD with weight decay meant an L2 term when the papers were written."""

    class Coupled(kind):
        def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
            super().update_step(gradient + decay * variable, variable, learning_rate)

    return Coupled
