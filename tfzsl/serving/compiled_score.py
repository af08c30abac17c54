"""Compiles a model's `score` with XLA for the jobs that repay it. Exports go without, as TF Serving refuses XLA."""

from functools import partial

import tensorflow as tf

from tfzsl import devices
from tfzsl.serving.example_steps import ExampleSteps
from tfzsl.serving.network import Network

# Each new shape of block takes about 0.1 s to compile, which a request for a few photos should not wait for.
_MIN_VALUES = 2**25


class CompiledScore:
    """Stands in for a network in `ranking`."""

    def __init__(self, network: Network | ExampleSteps) -> None:
        matrix = tf.TensorSpec((None, None))
        self.pair_width = network.pair_width
        self.score = tf.function(
            partial(network.score, for_xla=True), input_signature=[matrix, matrix], autograph=False, jit_compile=True
        )

    def repays(self, pairs: int) -> bool:
        """A plain matrix product has nothing to fuse, and the gain is measured on CPUs only."""
        is_large = self.pair_width > 1 and pairs * self.pair_width >= _MIN_VALUES
        return is_large and not devices.has_gpu()
