"""Finds samples that repeat one another. Each function returns, for every sample, the first of its copies or itself."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tfzsl.data.fingerprint import content_digest, row_digests
from tfzsl.data.rows import BLOCK_ROWS, Rows

_NEIGHBOURS = 5
_ROUNDS = 3
# A step is the difference between two neighbouring pixels of a thumbnail, in levels of 255.
_FAINT_STEP, _STRONG_STEP = 2, 8
_MIN_CORRELATION = 0.8  # A shift by 3% of a photo's width leaves about this much.
_MIN_SHARED_STEPS = 0.45  # Plain shapes have steps in two fifths of the frame at most.
_MAX_MEAN_DIFFERENCE = 40


def identical_files(paths: Sequence[str]) -> np.ndarray:
    """Only files of equal size are opened."""

    def key(of: Callable[[str], Hashable], index: int) -> Hashable:
        try:
            return of(paths[index]) or -1 - index
        except (OSError, ValueError):
            return -1 - index  # The check of the images names missing and empty files.

    sizes = [key(os.path.getsize, index) for index in range(len(paths))]
    counts, firsts = Counter(sizes), dict[Hashable, int]()
    keys = (key(content_digest, index) if counts[size] > 1 else size for index, size in enumerate(sizes))
    return np.array([firsts.setdefault(each, index) for index, each in enumerate(keys)], np.int64)


def repeated_rows(features: np.ndarray) -> np.ndarray:
    """Rows with so few possible values that chance explains their repeats, such as three ticks, are not copies."""
    originals = _firsts(np.frombuffer(row_digests(Rows(features)), np.uint64))
    if not (pairs := np.sum((sizes := np.bincount(originals)) * (sizes - 1.0))):
        return originals
    some_rows = Rows(features).read(slice(None, None, -(-len(features) // BLOCK_ROWS)))
    chance = np.prod([np.sum((np.unique_counts(column).counts / len(column)) ** 2) for column in some_rows.T])
    return originals if pairs > 2 * chance * len(features) * (len(features) - 1) else np.arange(len(features))


def near_copies(thumbnails: np.ndarray) -> np.ndarray:
    """Takes uint8 `[photos, side, side, 3]`. Each is compared with the few that have the nearest coarse pattern."""
    from scipy.spatial import KDTree

    originals, patterns = np.arange(len(thumbnails)), _patterns(thumbnails)
    # Photos from a fixed camera are all alike, so copies must be closer than the usual pair is.
    drawn = np.random.RandomState(0).permutation(len(thumbnails))[:500]
    usual = np.quantile(_likeness(thumbnails[drawn], thumbnails[np.roll(drawn, 1)])[0], 0.25).clip(0, 1)
    needed = _MIN_CORRELATION + (1 - _MIN_CORRELATION) * usual
    # A long burst fills its members' lists of neighbours, so the search is repeated with one photo of each group.
    for _ in range(_ROUNDS):
        left = np.flatnonzero((originals == np.arange(len(originals))) & patterns.any(axis=1))
        nearest = KDTree(patterns[left]).query(patterns[left], _NEIGHBOURS + 1, eps=0.5, distance_upper_bound=0.5)[1]
        photo, rank = np.nonzero((nearest < len(left)) & (nearest != np.arange(len(left))[:, None]))
        pairs = left[np.unique(np.sort([photo, nearest[photo, rank]], axis=0), axis=1)]
        is_copy = np.zeros(pairs.shape[1], bool)
        for start in range(0, len(is_copy), 256):
            correlation, is_telling = _likeness(*thumbnails[pairs[:, start : start + 256]])
            is_copy[start : start + 256] = is_telling & (correlation >= needed)
        if not is_copy.any():
            break
        originals = _linked(originals, *pairs[:, is_copy])
    return originals


def joined(originals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Also joins the samples whose `groups` are equal, and so the copies of each with those of the others."""
    return _linked(originals, np.arange(len(groups)), _firsts(groups))


def _patterns(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the eight slowest waves of brightness, scaled to length 1 so that exposure does not count."""
    side = thumbnails.shape[1]
    waves = np.cos(np.outer(np.arange(3), np.arange(side) + 0.5) * np.pi / side).astype(np.float32)
    patterns = (waves @ thumbnails.sum(axis=3, dtype=np.float32) @ waves.T).reshape(-1, 9)[:, 1:].round()
    return np.asarray(patterns / np.maximum(np.linalg.norm(patterns, axis=1, keepdims=True), 1))


def _likeness(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the correlation of each pair's steps, and whether it shares enough detail and colour to tell by."""
    pair = np.array([first, second], np.float32)
    steps = np.concatenate([np.diff(pair, axis=axis).reshape(2, len(first), -1) for axis in (2, 3)], axis=2)
    # Clipped, so that one strong outline does not outweigh all else in the frame.
    steps = steps.clip(-_STRONG_STEP, _STRONG_STEP)
    correlation = np.vecdot(*steps) / np.maximum(np.linalg.norm(steps, axis=2).prod(axis=0), 1)
    shared = np.vecdot(*(np.sign(steps) * (np.abs(steps) >= _FAINT_STEP))) / steps.shape[2]
    difference = np.abs(pair[0] - pair[1]).mean(axis=(1, 2, 3))
    return correlation, (shared >= _MIN_SHARED_STEPS) & (difference <= _MAX_MEAN_DIFFERENCE)


def _linked(originals: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (originals[first], originals[second])), shape=(len(originals),) * 2)
    return _firsts(csgraph.connected_components(links, directed=False)[1][originals])


def _firsts(keys: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]
