"""Finds the photos that are copies of one another, by their bytes, their looks and their names."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from tfzsl.data import copies
from tfzsl.errors import InputError
from tfzsl.formats.images import read_image
from tfzsl.progress import log

# In the name of an augmented copy, this follows the name of its original.
COPY_MARK = ".rf."
_MANY_IMAGES = 2000
_SIDE = 16


def original_photos(paths: Sequence[str]) -> np.ndarray:
    """Returns, for each photo, the first of which it is a copy, or itself."""
    distinct, inverse = np.unique(copies.identical_files(paths), return_inverse=True)
    if len(distinct) < 2:
        return distinct[inverse]
    if len(distinct) > _MANY_IMAGES:
        log.info("Looking for near copies among %s images. `--copies exact` skips this.", f"{len(distinct):,}")
    originals = distinct[copies.near_copies(_thumbnails([paths[index] for index in distinct]))][inverse]
    names = (Path(path).name.partition(COPY_MARK) for path in paths)
    sources = [start if mark else f"/{index}" for index, (start, mark, _) in enumerate(names)]
    return copies.joined(originals, np.array(sources))


def _thumbnails(paths: Sequence[str]) -> np.ndarray:
    """One that cannot be read stays black, for a later check to name."""
    small = np.zeros((len(paths), _SIDE, _SIDE, 3), np.uint8)

    def fill(start: int) -> None:
        for index, path in enumerate(paths[start : start + 64], start):
            with suppress(InputError):
                image = Image.fromarray(read_image(path, at_least=4 * _SIDE))
                small[index] = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, len(paths), 64)))
    return small
