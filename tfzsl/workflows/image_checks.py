"""Finds unusable images before any long work starts, and takes the digest of the others in the same read."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import as_table
from tfzsl.errors import InputError
from tfzsl.formats.images import read_image
from tfzsl.progress import log, progress_bar

_NAMED_AT_MOST = 20


def bad_images(paths: tuple[str, ...]) -> dict[int, str]:
    """Decodes every image and returns a message for each that fails, by index."""
    return _problems(_examined(paths))


def with_readable_images(dataset: Dataset, skip_bad: bool) -> Dataset:
    """Refuses a dataset with unusable images or, if asked, returns it without them."""
    examined = _examined(dataset.images or ())
    problems = _problems(examined)
    if problems and (not skip_bad or len(problems) == len(dataset.labels)):
        named = list(problems.values())[:_NAMED_AT_MOST]
        if len(problems) > _NAMED_AT_MOST:
            named.append(f"and {len(problems) - _NAMED_AT_MOST} more, which `tfzsl inspect` lists")
        raise InputError(
            f"{dataset.name}: {len(problems)} of its images cannot be used. Fix them, or pass --skip-bad-images.\n  "
            + "\n  ".join(named)
        )
    for problem in problems.values():
        log.warning("skipping %s", problem)
    kept = dataset.without(np.array(list(problems))) if problems else dataset
    return replace(kept, image_digests=as_table(each for each in examined if isinstance(each, bytes)))


def _examined(paths: tuple[str, ...]) -> list[bytes | str]:
    results = []
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress_bar("checking images", len(paths), "image") as bar:
        for result in pool.map(_digest_or_problem, paths):
            results.append(result)
            bar.update()
    return results


def _problems(examined: list[bytes | str]) -> dict[int, str]:
    return {index: result for index, result in enumerate(examined) if isinstance(result, str)}


def _digest_or_problem(path: str) -> bytes | str:
    try:
        content = Path(path).read_bytes()
        read_image(content)
    except OSError as error:
        return f"{path}: cannot be read as an image ({error.strerror}). Replace or remove it."
    except InputError as error:
        return f"{path}:{str(error).partition(':')[2]}"
    return hashlib.sha256(content).digest()
