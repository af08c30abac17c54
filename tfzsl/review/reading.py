"""Reads a heap bit by bit, in the order of its random checks, so that whatever is read is a fair sample of it."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tfzsl.classifier.inputs import InputFormat
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import cache_folder
from tfzsl.formats.sorted_record import guesses_among
from tfzsl.progress import log
from tfzsl.review.checks import rank
from tfzsl.review.heap import Heap

# The first question waits for these alone.
_FIRST_PHOTOS = 4
_SECONDS_FOR_CACHED_HEAP = 2.0


class Reader:
    """Goes through ever larger heaps in a thread of its own, until the end of a `with` block.

    Attributes:
        read: The photos so far, and whether they are all.
        notify: Is called when that changes.
    """

    def __init__(self, heaps: Iterator[Heap]) -> None:
        self.read = next(heaps), False
        self.notify: Callable[[], None] = lambda: None
        self._heaps, self._is_stopped, self._thread = heaps, False, threading.Thread(target=self._work)

    def __enter__(self) -> "Reader":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = True
        self._thread.join()

    def wait_a_little(self) -> None:
        """A heap that is small or cached is better shown whole."""
        self._thread.join(_SECONDS_FOR_CACHED_HEAP)

    def _work(self) -> None:
        try:
            for heap in self._heaps:
                if self._is_stopped:
                    return
                self.read = heap, False
                self.notify()
        except (InputError, TrainingError, OSError) as error:
            log.warning("The rest of the heap was not read, and is left out of this review: %s", error)
        self.read = self.read[0], True
        self.notify()


def labels_from_folders(root: Path, paths: Sequence[Path], names: Sequence[str]) -> dict[Path, str]:
    """A photo is of the class that the outermost of its folders below `root` names. What `sort` guessed is no label."""
    index, by_folder = ClassIndex(names, "the classifier"), {}
    for folder in {path.parent for path in paths}:
        rows = (index.find(part) for part in folder.relative_to(root).parts if not part.startswith("_"))
        by_folder[folder] = next((names[row] for row in rows if row is not None), None)
    labels = {path: name for path in paths if (name := by_folder[path.parent])}
    guessed = guesses_among(list(labels))
    return {path: name for path, name in labels.items() if path not in guessed}


def growing(form: InputFormat, paths: Sequence[Path], labelled: Mapping[Path, str]) -> Iterator[Heap]:
    """Yields all that is read so far, again and again. Of copies, it keeps one with a label, or the outermost."""
    paths = sorted(paths, key=lambda path: (rank(path), path not in labelled, len(path.parts)))
    with tempfile.TemporaryFile(dir=cache_folder("scratch")) as file:
        features = np.memmap(file, np.float32, "w+", shape=(len(paths), form.width))
    digests, kept, known = np.empty(len(paths), np.uint64), list[Path](), set[int]()
    problems = []
    for some in filter(None, (paths[:_FIRST_PHOTOS], paths[_FIRST_PHOTOS:])):
        try:
            for part in form.readable(some):
                for place, row, digest in zip(part.places, part.features, part.digests.tolist(), strict=True):
                    if digest not in known:
                        features[len(kept)], digests[len(kept)] = row, digest
                        kept.append(some[place])
                        known.add(digest)
                yield Heap(kept.copy(), Rows(features[: len(kept)]), digests[: len(kept)])
        except InputError as error:
            problems.append(error)
    if not kept:
        raise problems[0]
    for problem in problems:
        log.warning("%s", problem)
