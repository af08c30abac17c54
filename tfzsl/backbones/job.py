"""Shows how far a request for features has come."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from tfzsl.progress import log, progress_bar

FEW = 16  # Fewer images than this are read in silence.
_BLOCKS_TO_TIME = 3


class Job:
    """Counts the images of one request, and says early how long a large one will take."""

    def __init__(self, total: int, done: int, bar: Any) -> None:
        self.total, self._done, self._bar = total, done, bar
        self.extracted = self.cached = 0
        self._first_blocks: list[tuple[float, int]] = []

    def add_cached(self, count: int) -> None:
        self.cached += count
        self._bar.update(count)

    def add_extracted(self, count: int) -> None:
        self.extracted += count
        self._bar.update(count)
        if len(self._first_blocks) < _BLOCKS_TO_TIME:
            self._first_blocks.append((monotonic(), self.extracted))
            if len(self._first_blocks) == _BLOCKS_TO_TIME:
                self._announce(*self._first_blocks[0])  # From the end of the first, which built the graph.

    def _announce(self, began: float, before: int) -> None:
        left = self.total - self._done - self.extracted - self.cached
        if (minutes := math.ceil((monotonic() - began) / (self.extracted - before) * left / 60)) > 1:
            log.info(
                f"Reading the other {left:,} images takes about {minutes:,} minutes, or less if some are cached. "
                "If you stop, what was read is kept."
            )


@contextmanager
def counting(name: str, total: int, done: int) -> Iterator[Job]:
    with progress_bar(f"features from {name}", total, "image", done, is_hidden=total < FEW) as bar:
        yield (job := Job(total, done, bar))
    if total >= FEW:
        log.info("Images extracted: %s. Taken from the cache: %s.", f"{job.extracted:,}", f"{job.cached:,}")
