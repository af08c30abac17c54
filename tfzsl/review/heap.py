"""The photos that are reviewed or sorted."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tfzsl.classifier.state import ClassifierState
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.formats.sorted_record import guesses_among


@dataclass(frozen=True, eq=False)
class Heap:
    """Photos with their features and uint64 digests. A photo is known by its digest, and passed on by its place."""

    paths: list[Path]
    rows: Rows
    digests: np.ndarray

    @classmethod
    def read(cls, state: ClassifierState, paths: list[Path]) -> Self:
        """Leaves out the photos that cannot be read, and names them."""
        kept, rows, digests = state.input_format.all_readable(paths)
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

    @cached_property
    def identity(self) -> str:
        return hashlib.sha256(np.sort(self.digests).tobytes()).hexdigest()[:16]

    def labels_from_folders(self, root: Path, names: tuple[str, ...]) -> dict[int, str]:
        """A photo is of the class that the outermost of its folders below `root` names, if any does."""
        index, by_folder = ClassIndex(names, "the classifier"), {}
        for folder in {path.parent for path in self.paths}:
            rows = (index.find(part) for part in folder.relative_to(root).parts if not part.startswith("_"))
            by_folder[folder] = next((names[row] for row in rows if row is not None), None)
        labels = {place: name for place, path in enumerate(self.paths) if (name := by_folder[path.parent])}
        guesses = guesses_among(self.paths[place] for place in labels)
        return {place: name for place, name in labels.items() if self.paths[place] not in guesses}

    def labels_from_examples(self, state: ClassifierState) -> dict[int, str]:
        if state.photos is None:
            return {}
        label_of = dict(zip(state.photos.examples.digests.tolist(), state.photos.examples.labels, strict=True))
        digests = enumerate(self.digests.tolist())
        return {place: state.classes.names[label_of[digest]] for place, digest in digests if digest in label_of}
