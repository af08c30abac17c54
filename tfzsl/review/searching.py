"""Finds the photos of a heap that are most like a phrase or a photo."""

import numpy as np

from tfzsl.data.rows import Rows


def best_matches(rows: Rows, query: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of up to `count` rows, best first, and their cosines with a phrase's or a photo's features."""
    cosines = np.concatenate([block @ query / _lengths(block) for block in rows.blocks()]) / _lengths(query)
    places = np.argsort(-cosines, kind="stable")[:count]
    return places, cosines[places]


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-12))
