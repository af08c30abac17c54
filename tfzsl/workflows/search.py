"""`tfzsl search`: finds the photos of a heap that are most like a phrase or a photo."""

from pathlib import Path
from typing import NamedTuple

from tfzsl.classifier.classifier import Classifier
from tfzsl.review.heap import Heap
from tfzsl.review.searching import best_matches


class Match(NamedTuple):
    """A photo, and the cosine of its features with those of what was sought."""

    path: Path
    score: float


def search(classifier: Classifier, paths: list[Path], sought: str | Path, count: int) -> list[Match]:
    """Takes a phrase or the path of a photo. It is embedded first, so that a refusal does not wait for the heap."""
    (query,) = classifier.text_features([sought]) if isinstance(sought, str) else classifier.features([sought])
    heap = Heap.read(classifier, paths)
    places, cosines = best_matches(heap.rows, query, count)
    return [Match(heap.paths[place], cosine) for place, cosine in zip(places, cosines.tolist(), strict=True)]
