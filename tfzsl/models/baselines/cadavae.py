"""CADA-VAE: Schönfeld et al., "Generalized Zero- and Few-Shot Learning via Aligned Variational Autoencoders", 2019."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfzsl.model_parameters import CADAVAEParameters
from tfzsl.models.base import Tensor, ZeroShotModel, build_stack

# From which to which of the paper's 100 epochs each weight rises, and by how much an epoch.
_DIVERGENCE, _CROSSED, _ALIGNED = (0, 90, 0.0026), (21, 75, 0.044), (6, 22, 0.54)
_SAMPLES, _CLASSES = 0, 1


@keras.saving.register_keras_serializable(package="tfzsl")
class CADAVAE(ZeroShotModel):
    """Two variational autoencoders, of samples and of class vectors, that learn one latent space.

    The paper generates latent samples of each class from its Gaussian, and fits a linear classifier to them. The score
    here is the linear classifier that endless such samples would give if classes shared their mean variance. So a new
    class needs no further fit.

    Args:
        class_vectors: `[classes, vector_width]`, the seen classes.
        feature_width: The width of a sample's features. Left out, it is taken from the first batch.
        planned_steps: The length of training, over which the weights of the loss terms rise.
    """

    _parameters = CADAVAEParameters

    def __init__(
        self, class_vectors: np.ndarray, feature_width: int | None = None, *, planned_steps: int = 14_000, **kwargs: Any
    ) -> None:
        super().__init__(class_vectors, feature_width, **kwargs)
        if len(self.hidden_units) != 4:
            raise ValueError(f"`hidden_units` must hold four widths. Received: {self.hidden_units}")
        self.planned_steps, self.noise_seed = planned_steps, keras.random.SeedGenerator()
        self.build_if_sized()

    def create_weights(self, feature_width: int, vector_width: int) -> None:
        def network(inputs: int, hidden: int, outputs: int) -> list[keras.layers.Dense]:
            start = keras.initializers.VarianceScaling(0.25, "fan_avg", "uniform")
            layers = [keras.layers.Dense(*each, kernel_initializer=start) for each in ((hidden, "relu"), (outputs,))]
            build_stack(layers, inputs)
            return layers

        widths, units, latent = (feature_width, vector_width), self.hidden_units, self.latent_width
        self.encoders = [network(width, hidden, 2 * latent) for width, hidden in zip(widths, units[::2], strict=True)]
        self.decoders = [network(latent, hidden, width) for width, hidden in zip(widths, units[1::2], strict=True)]

    def embed_samples(self, samples: Tensor) -> Tensor:
        return self._encoded(_SAMPLES, samples)[0] / self._shared_deviation()

    def embed_classes(self, vectors: Tensor) -> Tensor:
        return self._encoded(_CLASSES, vectors)[0] / self._shared_deviation()

    def score(self, samples: Tensor, classes: Tensor) -> Tensor:
        return super().score(samples, classes) - ops.sum(ops.square(classes), axis=1) / 2

    def _sample_losses(self, x: Tensor, y: Tensor, scores: Tensor, sample_weight: Tensor, training: bool) -> Tensor:
        given = (ops.cast(x, "float32"), ops.take(self.class_vectors, ops.cast(ops.reshape(y, (-1,)), "int32"), axis=0))
        means, deviations = zip(*(self._encoded(side, each) for side, each in enumerate(given)), strict=True)
        total = self._weight(*_ALIGNED) * ops.sqrt(
            ops.sum(ops.square(means[0] - means[1]) + ops.square(deviations[0] - deviations[1]), axis=1) + 1e-12
        )
        for side, (mean, deviation) in enumerate(zip(means, deviations, strict=True)):
            divergence = ops.sum(ops.square(mean) + ops.square(deviation) - 1 - 2 * ops.log(deviation), axis=1) / 2
            total += self._weight(*_DIVERGENCE) * divergence
            latent = mean + deviation * keras.random.normal(ops.shape(mean), seed=self.noise_seed)
            for target, (first, second) in enumerate(self.decoders):
                error = ops.sum(ops.abs(second(first(latent)) - given[target]), axis=1)
                total += error if target == side else self._weight(*_CROSSED) * error
        return total

    def _weight(self, start: int, end: int, slope: float) -> Tensor:
        epoch = 100 * ops.cast(self.optimizer.iterations, "float32") / self.planned_steps
        return slope * (ops.clip(epoch, start, end) - start)

    def _encoded(self, side: int, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the latent Gaussian's mean and deviation."""
        first, second = self.encoders[side]
        mean, log_variance = ops.split(second(first(inputs)), 2, axis=1)
        return mean, ops.exp(ops.clip(log_variance, -20, 20) / 2)

    def _shared_deviation(self) -> Tensor:
        deviations = self._encoded(_CLASSES, ops.convert_to_tensor(self.class_vectors))[1]
        return ops.sqrt(ops.mean(ops.square(deviations), axis=0))
