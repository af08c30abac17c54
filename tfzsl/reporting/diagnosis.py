"""Finds unseen classes whose descriptions are likely to hold a model back."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from tfzsl.data.classes import ClassTable

_REFERENCE_CLASSES = 1_000
_EXACT_SEARCH_PRODUCTS = 10**11
_SEARCH_WIDTH = 128
# Below this, float32 rounding decides which of two descriptions is nearer.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Finding:
    """An unseen class, the class it is compared with, and the distance between their descriptions."""

    index: int
    neighbour: int
    distance: float


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with the unseen classes' descriptions, worst first.

    Distances are between vectors scaled to length 1.

    Attributes:
        blank: Classes whose vector is all zeros.
        twins: Classes much nearer to another than is usual. A pair of unseen classes is listed once.
        strangers: Classes much farther from every seen class than is usual.
        usual_gap: The median distance from a class to its nearest other.
        usual_seen_gap: The same among seen classes only.
    """

    blank: list[int]
    twins: list[Finding]
    strangers: list[Finding]
    usual_gap: float = 0.0
    usual_seen_gap: float = 0.0


def as_described(classes: ClassTable) -> ClassTable:
    """Returns a text tower's table with each source at length 1, so that the attributes' units do not decide."""
    if not classes.tower:
        return classes
    return replace(classes, vectors=np.concatenate([_unit_rows(each.vectors) for each in classes.sources.values()], 1))


def diagnose(classes: ClassTable, seen: np.ndarray) -> Diagnosis:
    """Judges each unseen class's description by the distances that are usual in its own table."""
    is_blank = ~classes.vectors.any(axis=1)
    blank = np.flatnonzero(is_blank & ~seen).tolist()
    everyone, known, unseen = (np.flatnonzero(part & ~is_blank) for part in (np.ones_like(seen), seen, ~seen))
    if len(unseen) == 0 or len(everyone) < 2:
        return Diagnosis(blank, [], [])
    search = _Search(classes.vectors, len(unseen))
    twins, usual_gap = _twins(search, unseen, everyone)
    strangers, usual_seen_gap = _strangers(search, unseen, known) if len(known) > 1 else ([], 0.0)
    return Diagnosis(blank, twins, strangers, usual_gap, usual_seen_gap)


def largest_differences(classes: ClassTable, finding: Finding, count: int = 3) -> list[str]:
    """Names the attributes in which the two descriptions of a finding differ most, if attributes have names."""
    if classes.attributes is None:
        return []
    first, second = _unit_rows(classes.vectors[[finding.index, finding.neighbour]])
    gaps = np.abs(first - second)[: len(classes.attributes)]
    return [classes.attributes[i] for i in np.argsort(-gaps, kind="stable")[:count] if gaps[i] > _ROUNDING]


class _Search:
    """Finds nearest descriptions."""

    def __init__(self, vectors: np.ndarray, queries: int) -> None:
        self.points = self._keys = _unit_rows(vectors)
        if vectors.shape[1] > _SEARCH_WIDTH and queries * vectors.size > _EXACT_SEARCH_PRODUCTS:
            # A random projection keeps close pairs close, and the distances reported are still exact.
            projection = np.random.default_rng(0).standard_normal((vectors.shape[1], _SEARCH_WIDTH), np.float32)
            self._keys = _unit_rows(self.points @ projection)

    def nearest(self, queries: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each query's nearest candidate other than itself, and the distance."""
        search = NearestNeighbors(n_neighbors=min(2, len(candidates)), algorithm="brute").fit(self._keys[candidates])
        found = candidates[search.kneighbors(self._keys[queries], return_distance=False)]
        neighbours = np.where(found[:, 0] == queries, found[:, -1], found[:, 0])
        return neighbours, np.linalg.norm(self.points[queries] - self.points[neighbours], axis=1)


def _twins(search: _Search, unseen: np.ndarray, everyone: np.ndarray) -> tuple[list[Finding], float]:
    reference = _some_of(everyone)
    usual = float(np.median(search.nearest(reference, everyone)[1]))
    # When most classes have a twin the usual gap is tiny too, so the table's spread sets a floor.
    spread = float(np.sqrt(2 * search.points[reference].var(axis=0).sum()))
    neighbours, distances = search.nearest(unseen, everyone)
    close = np.flatnonzero(distances <= max(usual / 2, spread / 10, _ROUNDING))
    pairs: dict[frozenset[int], Finding] = {}
    for row in close[np.argsort(distances[close], kind="stable")]:
        finding = Finding(int(unseen[row]), int(neighbours[row]), float(distances[row]))
        pairs.setdefault(frozenset((finding.index, finding.neighbour)), finding)
    return list(pairs.values()), usual


def _strangers(search: _Search, unseen: np.ndarray, known: np.ndarray) -> tuple[list[Finding], float]:
    low, usual, high = np.percentile(search.nearest(_some_of(known), known)[1], [25, 50, 75])
    neighbours, distances = search.nearest(unseen, known)
    # Tukey's fence, with a floor for tables whose gaps are all alike.
    far = np.flatnonzero(distances > max(high + 1.5 * (high - low), 1.2 * usual, _ROUNDING))
    far = far[np.argsort(-distances[far], kind="stable")]
    return [Finding(int(unseen[row]), int(neighbours[row]), float(distances[row])) for row in far], float(usual)


def _some_of(indices: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(indices)[:_REFERENCE_CLASSES]


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    # Summing in float64 keeps very large and very small attribute values from overflowing or vanishing.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return np.divide(vectors, np.where(lengths > 0, lengths, 1)[:, None], out=np.empty(vectors.shape, np.float32))
