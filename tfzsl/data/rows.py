"""A selection of feature rows that is read in blocks and never copied whole."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tfzsl.data.spilled import SpilledRows

BLOCK_ROWS = 2048
_IN_MEMORY_BYTES = 512 * 1024**2
# Touching one row of a mapped file can bring in 2 MB around it, so scattered rows would soon bring in all of it.
_ROWS_BETWEEN_RELEASES = 128


class Rows:
    """Some rows of an array that may be memory-mapped or in a temporary file."""

    def __init__(self, array: "np.ndarray | SpilledRows", indices: np.ndarray | None = None) -> None:
        self._array = array
        self._indices = np.arange(len(array)) if indices is None else indices

    def __len__(self) -> int:
        return len(self._indices)

    @property
    def width(self) -> int:
        return int(self._array.shape[1])

    def take(self, positions: np.ndarray) -> "Rows":
        return Rows(self._array, self._indices[positions])

    def read(self, positions: np.ndarray | slice) -> np.ndarray:
        """Returns a float32 copy of the rows at `positions`."""
        indices, array = self._indices[positions], self._array
        if not isinstance(array, np.ndarray) or array.nbytes <= _IN_MEMORY_BYTES:
            return np.asarray(array[indices], np.float32)
        block = np.empty((len(indices), self.width), np.float32)
        for start in range(0, len(indices), _ROWS_BETWEEN_RELEASES):
            part = slice(start, start + _ROWS_BETWEEN_RELEASES)
            block[part] = array[indices[part]]
            release_pages(array)
        return block

    def some(self, most: int) -> np.ndarray:
        return self.read(subsample(np.zeros(len(self), int), most))

    def blocks(self, size: int = BLOCK_ROWS) -> Iterator[np.ndarray]:
        for start in range(0, len(self), size):
            yield self.read(slice(start, start + size))

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Rows":
        """Applies `function` to every block. A large result goes to a temporary file."""
        return Rows.collected(map(function, self.blocks()), len(self), function(self.read(slice(1))).shape[1])

    @staticmethod
    def collected(blocks: Iterable[np.ndarray], count: int, width: int) -> "Rows":
        if count * width * 4 <= _IN_MEMORY_BYTES:
            result, start = np.empty((count, width), np.float32), 0
            for block in blocks:
                result[start : start + len(block)] = block
                start += len(block)
            return Rows(result)
        from tfzsl.data.spilled import SpilledRows  # Late, because input errors should not wait for its imports.

        return Rows(SpilledRows(blocks, width))


def subsample(labels: np.ndarray, most: int, together: int = 1) -> np.ndarray:
    """Returns up to `most` positions, ascending, and the same every time. Classes take turns, `together` at a time."""
    if len(labels) <= most:
        return np.arange(len(labels))
    random = np.random.default_rng(0)
    order = random.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    labels = labels[order]
    turn = (np.arange(len(labels)) - np.searchsorted(labels, labels)) // together
    return np.sort(order[np.lexsort((random.permutation(labels[-1] + 1)[labels], turn))[:most]])


def release_pages(array: np.ndarray) -> None:
    """Stops the pages read from a large mapped file from counting as this process's. The system still caches them."""
    if array.nbytes <= _IN_MEMORY_BYTES or not hasattr(mmap, "MADV_DONTNEED"):
        return
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    # A writable map may hold changes that exist nowhere else.
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
        owner.madvise(mmap.MADV_DONTNEED)
