"""Finds unusable images before any long work starts."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError
from tfzsl.formats.images import read_image
from tfzsl.progress import log, progress_bar

_NAMED_AT_MOST = 20


def bad_images(paths: tuple[str, ...]) -> dict[int, str]:
    """Decodes every image and returns a message for each that fails, by index."""
    problems = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress_bar("checking images", len(paths), "image") as bar:
        for index, problem in enumerate(pool.map(_problem, paths)):
            bar.update()
            if problem:
                problems[index] = problem
    return problems


def with_readable_images(dataset: Dataset, skip_bad: bool) -> Dataset:
    """Refuses a dataset with unusable images or, if asked, returns it without them."""
    problems = bad_images(dataset.images or ())
    if not problems:
        return dataset
    if not skip_bad or len(problems) == len(dataset.labels):
        named = list(problems.values())[:_NAMED_AT_MOST]
        if len(problems) > _NAMED_AT_MOST:
            named.append(f"and {len(problems) - _NAMED_AT_MOST} more, which `tfzsl inspect` lists")
        raise InputError(
            f"{dataset.name}: {len(problems)} of its images cannot be used. Fix them, or pass --skip-bad-images.\n  "
            + "\n  ".join(named)
        )
    for problem in problems.values():
        log.warning("skipping %s", problem)
    return dataset.without(np.array(list(problems)))


def _problem(path: str) -> str | None:
    try:
        read_image(path)
    except InputError as error:
        return str(error)
    return None
