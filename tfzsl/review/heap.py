"""The photos that are reviewed or sorted."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tfzsl.classifier.classifier import Classifier
from tfzsl.data.rows import Rows


@dataclass(frozen=True, eq=False)
class Heap:
    """Photos with their features and uint64 digests. A photo is known by its digest, and passed on by its place."""

    paths: list[Path]
    rows: Rows
    digests: np.ndarray

    @classmethod
    def read(cls, classifier: Classifier, paths: list[Path]) -> Self:
        """Leaves out the photos that cannot be read, and names them."""
        kept, rows, digests = classifier.input_format.all_readable(paths)
        return cls([paths[place] for place in kept], rows, digests)

    def __len__(self) -> int:
        return len(self.paths)

    def distinct(self) -> Self:
        firsts = np.sort(np.unique(self.digests, return_index=True)[1])
        return type(self)([self.paths[place] for place in firsts], self.rows.take(firsts), self.digests[firsts])

    @cached_property
    def keys(self) -> list[str]:
        return [f"{digest:016x}" for digest in self.digests.tolist()]

    @cached_property
    def places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}
