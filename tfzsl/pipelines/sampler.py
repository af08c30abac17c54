"""Decides what each training step sees. A step's batch depends on the seed and the step's number alone."""

from dataclasses import dataclass

import numpy as np

_SAMPLES_IN_CHUNK = 1024
_NEIGHBOURS = 30
CHANCES = 5


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive batches.

    Attributes:
        indices: `[steps, batch]`, positions among the samples.
        candidates: `[steps, batch, 1 + negatives]`, each sample's own class and then the others.
        chance: `[steps, batch, CHANCES]`, uniform numbers from 0 to 1 for augmentation.
    """

    indices: np.ndarray
    candidates: np.ndarray
    chance: np.ndarray


class Sampler:
    """An endless stream of full batches, which passes over the samples in a new order each time.

    Args:
        labels: `[samples]`. Negatives are drawn uniformly from the other classes that occur here.
        batch_size: Samples in a batch.
        negatives: Other classes for each sample. They are distinct if there are enough classes.
        seed: Fixes the whole stream.
        near: How many of the negatives come from the 30 classes whose `vectors` are nearest.
    """

    def __init__(
        self,
        labels: np.ndarray,
        batch_size: int,
        negatives: int,
        seed: int,
        near: int = 0,
        vectors: np.ndarray | None = None,
    ) -> None:
        self.batch_size, self.negatives, self._seed = batch_size, negatives, seed
        self.steps_in_chunk = max(_SAMPLES_IN_CHUNK // batch_size, 1)
        self._classes, self._positions = np.unique(labels, return_inverse=True)
        self._order: tuple[int, np.ndarray] = (-1, np.empty(0, int))
        self._near = min(near, negatives, _NEIGHBOURS, len(self._classes) - 1)
        if self._near:
            from sklearn.neighbors import NearestNeighbors

            assert vectors is not None
            search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(self._classes) - 1)).fit(vectors[self._classes])
            self._neighbours = search.kneighbors(return_distance=False)

    def chunk(self, number: int) -> Chunk:
        """Returns the batches from step `number * steps_in_chunk` on."""
        shape = (self.steps_in_chunk, self.batch_size)
        size = shape[0] * shape[1]
        passes, offsets = np.divmod(np.arange(number * size, (number + 1) * size), len(self._positions))
        indices = np.concatenate([self._order_of(int(one))[offsets[passes == one]] for one in np.unique(passes)])
        random = np.random.default_rng([self._seed, 2, number])
        candidates = self._classes[self._with_others(self._positions[indices], random)]
        chance = random.random((*shape, CHANCES), np.float32)
        return Chunk(indices.reshape(shape), candidates.reshape(*shape, -1), chance)

    def _order_of(self, pass_number: int) -> np.ndarray:
        order = self._order
        if order[0] != pass_number:
            order = (pass_number, np.random.default_rng([self._seed, 1, pass_number]).permutation(len(self._positions)))
            self._order = order
        return order[1]

    def _with_others(self, own: np.ndarray, random: np.random.Generator) -> np.ndarray:
        drawn = [own]
        if self._near:
            drawn += list(random.permuted(self._neighbours[own], axis=1).T[: self._near])
        distinct = self.negatives < len(self._classes)
        for _ in range(self.negatives - self._near):
            taken = np.sort(drawn, axis=0) if distinct else [own]
            # Draw among the classes left, then step over each taken one to get its place among all.
            other = random.integers(len(self._classes) - len(taken), size=len(own))
            for position in taken:
                other += other >= position
            drawn.append(other)
        return np.stack(drawn, axis=1)
