"""Measures whether a classifier's heat maps point at what gives a photo its class, and what they cost."""

import argparse
import tempfile
import time
from collections.abc import Callable
from os import environ
from pathlib import Path

import numpy as np
from PIL import Image

import tfzsl
from tfzsl.formats.images import find_images, read_image
from tfzsl.reporting.markup import markdown

_SIDE, _HIDDEN_SHARE, _GREY = 224, 0.2, 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--photos", type=Path, required=True, help="class folders that the runs did not learn from")
    parser.add_argument("--count", type=int, default=40, help="pairs for the first figure, and photos for the others")
    options, rows = parser.parse_args(), []
    for run in options.runs:
        classifier, random = tfzsl.load(run), np.random.default_rng(0)
        paths = find_images(options.photos)
        paths = [paths[at] for at in random.permutation(len(paths))]
        pairs = [pair for pair in zip(paths[::2], paths[1::2], strict=False) if pair[0].parent != pair[1].parent]
        singles = paths[-options.count :]
        with tempfile.TemporaryDirectory() as environ["TFZSL_CACHE"]:  # A cached answer would cost nothing.
            halves, hiding = _on_own_half(classifier, pairs[: options.count]), _hiding(classifier, singles, random)
            shares = [f"{sum(each)} of {len(each)}" for each in (halves, hiding)]
            rows.append(
                [run.name, *shares, *(f"{_cost(classifier, some):.1f}" for some in (singles[:8], singles[8:9]))]
            )
    print(
        markdown(["run", "stronger on its own half", "hiding beats random", "cost, in answers", "of one photo"], rows)
    )


def _on_own_half(classifier: tfzsl.Classifier, pairs: list[tuple[Path, Path]]) -> list[bool]:
    """Each picture is asked about both of its classes."""
    pictures = [np.hstack([_square(path) for path in pair]) for pair in pairs for _ in pair]
    maps = classifier.heat_maps(pictures, [path.parent.name for pair in pairs for path in pair])
    halves = [[half.sum() for half in np.hsplit(_stretched(each), 2)] for each in maps]
    return [sums[at % 2] > sums[1 - at % 2] for at, sums in enumerate(halves)]


def _hiding(classifier: tfzsl.Classifier, paths: list[Path], random: np.random.Generator) -> list[bool]:
    """The random fifth is made of as many cells of the map's grid."""
    photos, names = [_square(path) for path in paths], [path.parent.name for path in paths]
    maps = classifier.heat_maps(photos, names)

    def scores(strengths: list[np.ndarray]) -> np.ndarray:
        ranks = [(-each).argsort(None, stable=True).argsort().reshape(each.shape) / each.size for each in strengths]
        masks = [_stretched(rank)[..., None] < _HIDDEN_SHARE for rank in ranks]
        found = classifier.predict([np.where(m, _GREY, p) for m, p in zip(masks, photos, strict=True)], 10**6)
        return found.scores[np.array(found.classes) == np.array(names)[:, None]]

    return list(scores(maps) < scores([random.random(each.shape) for each in maps]))


def _cost(classifier: tfzsl.Classifier, paths: list[Path]) -> float:
    def seconds(function: Callable[[list[np.ndarray]], object], dimmed: int) -> float:
        photos, began = [_square(path) // dimmed for path in paths], time.process_time()
        function(photos)
        return time.process_time() - began

    return float(np.median([seconds(classifier.heat_maps, at) / seconds(classifier.predict, at) for at in (1, 2, 3)]))


def _square(path: Path) -> np.ndarray:
    return np.asarray(Image.fromarray(read_image(path)).resize((_SIDE, _SIDE)))


def _stretched(grid: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(np.float32(grid)).resize((_SIDE, _SIDE), Image.Resampling.NEAREST))
