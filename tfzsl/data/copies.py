"""Finds image files with the same bytes, so that a photo is not both trained and tested on."""

import hashlib
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.checks import some
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest

_OPENING_BYTES = 8192


def find_originals(paths: Sequence[str]) -> np.ndarray:
    """Returns, for each file, the index of the first with the same bytes. Only files of equal size are opened."""
    groups = [list(range(len(paths)))]
    keys: tuple[Callable[[str], Hashable], ...] = (os.path.getsize, _opening_digest, lambda path: files_digest([path]))
    for key in keys:
        alike: dict[tuple[int, Hashable], list[int]] = {}
        for group in groups:
            for index in group:
                try:
                    if value := key(paths[index]):
                        alike.setdefault((group[0], value), []).append(index)
                except (OSError, ValueError):
                    continue  # The check of the images names missing and empty files.
        groups = [group for group in alike.values() if len(group) > 1]
    originals = np.arange(len(paths))
    for group in groups:
        originals[group] = group[0]
    return originals


def without_tested_copies(dataset: Dataset, originals: np.ndarray) -> Dataset:
    """Counts the copies in a note, and leaves out the test images that are copies of training images."""
    images, split = dataset.images or (), dataset.split
    if not len(copies := np.flatnonzero(originals != np.arange(len(originals)))):
        return dataset

    def examples(indices: np.ndarray) -> str:
        return some([f"{_short(images[index])} = {_short(images[originals[index]])}" for index in indices[:2]])

    notes = [f"Images that are copies of another: {len(copies):,}, such as {examples(copies)}."]
    if len(mixed := copies[dataset.labels[copies] != dataset.labels[originals[copies]]]):
        notes.append(f"Copies in different classes: {len(mixed):,}, such as {examples(mixed)}. Check their labels.")
    leaked = split.tested[np.isin(originals[split.tested], originals[split.train])]
    if not len(leaked):
        notes[0] += " Copies stay on one side of the split."
    elif len(split.test_seen) and np.isin(split.test_seen, leaked).all():
        notes.append(
            "Every seen test image is a copy of a training image, so s and H will be too high. They are kept, "
            "since none would be left. Test on other photos."
        )
    else:
        notes.append(f"Test images left out as copies of training images: {len(leaked):,}.")
        dataset = dataset.without(leaked)
    return replace(dataset, notes=(*dataset.notes, *notes))


def _opening_digest(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.sha256(file.read(_OPENING_BYTES)).digest()


def _short(path: str) -> str:
    return "/".join(Path(path).parts[-3:])
