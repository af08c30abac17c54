"""Makes endless new classes from the seen ones, since a network would learn a few hundred vectors by heart."""

import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.models.statistics import moments

_NOISE_ROWS = 4096


class ClassMixer:
    """Moves a class vector by a random mix of two others, and its sample by the same mix of their mean features."""

    def __init__(
        self, rows: Rows, labels: np.ndarray, vectors: np.ndarray, mixing: float, noise: float, seed: int
    ) -> None:
        seen = np.unique(labels)
        self._means = moments(rows, labels, len(vectors)).means_of(seen).astype(np.float32)
        self._vectors, self._deviation, self._seed = vectors[seen], mixing, seed
        self.vector_width = vectors.shape[1]
        # Drawing fresh noise for every sample would take as long as the training step.
        drawn = np.random.default_rng([seed, 4]).standard_normal((_NOISE_ROWS, self.vector_width), np.float32)
        self._noise = drawn * np.float32(noise * np.sqrt(np.mean(self._vectors**2)))

    def shifts(self, chunk_number: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Returns what to add to each sample of a chunk, and to the vectors of its candidates."""
        random = np.random.default_rng([self._seed, 5, chunk_number])
        partners = random.integers(len(self._means), size=(2, *shape))
        weights = np.float32(self._deviation) * random.standard_normal((2, *shape, 1), np.float32)
        noise = self._noise[random.integers(_NOISE_ROWS, size=shape)]
        return (weights * self._means[partners]).sum(axis=0), (weights * self._vectors[partners]).sum(axis=0) + noise
