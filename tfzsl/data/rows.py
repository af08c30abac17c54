"""A selection of feature rows that is read in blocks and never copied whole."""

import mmap
import tempfile
from collections.abc import Callable, Iterator

import numpy as np

BLOCK_ROWS = 2048
_IN_MEMORY_BYTES = 512 * 1024**2


class Rows:
    """Some rows of an array that may be memory-mapped."""

    def __init__(self, array: np.ndarray, indices: np.ndarray | None = None) -> None:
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
        block = np.asarray(self._array[self._indices[positions]], np.float32)
        release_pages(self._array)
        return block

    def blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), BLOCK_ROWS):
            yield self.read(slice(start, start + BLOCK_ROWS))

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Rows":
        """Applies `function` to every block. A large result goes to a temporary file."""
        width = function(self.read(slice(1))).shape[1]
        if len(self) * width * 4 <= _IN_MEMORY_BYTES:
            return Rows(np.concatenate([function(block) for block in self.blocks()]))
        from tfzsl.files import cache_folder  # Late, because input errors should not wait for its imports.

        # The cache is on a disk, whereas the system's temporary folder may be in memory.
        with tempfile.TemporaryFile(dir=cache_folder("scratch")) as file:
            for block in self.blocks():
                file.write(np.ascontiguousarray(function(block), np.float32).data)
            file.flush()
            return Rows(np.memmap(file, np.float32, "r", shape=(len(self), width)))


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
