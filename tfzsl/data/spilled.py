"""Rows that are too many for memory, kept in a temporary file."""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable

import numpy as np

from tfzsl.files import cache_folder


class SpilledRows:
    """Float32 rows that are read by index. The file goes when this object or the process does.

    It is not memory-mapped: a batch's scattered rows would each map megabytes, which is slower than reading them.
    """

    def __init__(self, blocks: Iterable[np.ndarray], width: int) -> None:
        # The cache is on a disk, whereas the system's temporary folder may be in memory.
        folder = cache_folder("scratch")
        self._file, self._lock = tempfile.TemporaryFile(dir=folder), threading.Lock()  # noqa: SIM115
        # Closing the buffer would try again to write what a full disk refused.
        weakref.finalize(self, self._file.raw.close)
        try:
            for block in blocks:
                self._file.write(np.ascontiguousarray(block, np.float32).data)
            self._file.flush()
        except OSError as error:
            error.filename = error.filename or str(folder)
            raise
        self._row_bytes = 4 * width
        self.shape = (self._file.tell() // self._row_bytes, width)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        flat = indices.ravel()
        rows = np.empty((len(flat), self.shape[1]), np.float32)
        # Consecutive rows are read at once.
        starts = np.flatnonzero(np.diff(flat, prepend=-2) != 1)
        # Indexing arrays for each row, or going through the file's buffer, would add half as much time again.
        offsets = (flat[starts].astype(np.int64) * self._row_bytes).tolist()
        edges = [*(starts * self._row_bytes).tolist(), rows.nbytes]
        file, target = self._file.raw, rows.reshape(-1).view(np.uint8).data
        with self._lock:
            for offset, (start, end) in zip(offsets, itertools.pairwise(edges), strict=True):
                file.seek(offset)
                # One read may return less than was asked for.
                while start < end:
                    count = file.readinto(target[start:end])
                    if not count:
                        raise IndexError(f"A row past the last of {len(self)} was asked for.")
                    start += count
        return rows.reshape(*indices.shape, self.shape[1])
