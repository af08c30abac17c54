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
_SAME_CORRELATION = 0.98
_MIN_SHARED_STEPS = 0.45  # Plain shapes have steps in two fifths of the frame at most.
_MAX_MEAN_DIFFERENCE = 40
_TURNS = 8  # Four quarter turns, each also mirrored.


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
    """Takes uint8 `[photos, side, side, 3]`. Each is compared with the few whose coarse pattern is nearest, however
    they are turned."""
    from scipy.spatial import KDTree

    originals = np.arange(len(thumbnails))
    patterns = np.stack([_patterns(_turned(thumbnails, turn)) for turn in range(_TURNS)], axis=1)
    # Photos from a fixed camera are all alike, so copies must be closer than the usual pair is.
    drawn = np.random.RandomState(0).permutation(len(thumbnails))[:500]
    usual = np.quantile(_likeness(thumbnails[drawn], thumbnails[np.roll(drawn, 1)])[0], 0.25).clip(0, 1)
    needed = _MIN_CORRELATION + (1 - _MIN_CORRELATION) * usual
    # A long burst fills its members' lists of neighbours, so the search is repeated with one photo of each group.
    for _ in range(_ROUNDS):
        left = np.flatnonzero((originals == np.arange(len(originals))) & patterns.any(axis=(1, 2)))
        tree = KDTree(patterns[left].reshape(-1, patterns.shape[2]))
        # A symmetric photo is nearest to its own turns.
        nearest = tree.query(patterns[left, 0], _NEIGHBOURS + _TURNS, eps=0.5, distance_upper_bound=0.5)[1]
        photo, rank = np.nonzero((nearest < tree.n) & (nearest // _TURNS != np.arange(len(left))[:, None]))
        other, turns = np.divmod(nearest[photo, rank], _TURNS)
        pairs, is_copy = left[np.array([photo, other])], np.zeros(len(photo), bool)
        for turn in range(_TURNS):
            for block in np.array_split(np.flatnonzero(turns == turn), (turns == turn).sum() // 256 + 1):
                first, second = thumbnails[pairs[:, block]]
                correlation, is_telling = _likeness(first, _turned(second, turn))
                is_copy[block] = is_telling & (correlation >= needed)
        if not is_copy.any():
            break
        originals = _linked(originals, *pairs[:, is_copy])
    return originals


def joined(originals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Also joins the samples whose `groups` are equal, and so the copies of each with those of the others."""
    return _linked(originals, np.arange(len(groups)), _firsts(groups))


def _turned(thumbnails: np.ndarray, turn: int) -> np.ndarray:
    return np.rot90(thumbnails[:, ::-1] if turn >= 4 else thumbnails, turn, axes=(1, 2))


def _patterns(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the eight slowest waves of brightness, scaled to length 1 so that exposure does not count."""
    side = thumbnails.shape[1]
    waves = np.cos(np.outer(np.arange(3), np.arange(side) + 0.5) * np.pi / side).astype(np.float32)
    patterns = (waves @ thumbnails.sum(axis=3, dtype=np.float32) @ waves.T).reshape(-1, 9)[:, 1:].round()
    return np.asarray(patterns / np.maximum(np.linalg.norm(patterns, axis=1, keepdims=True), 1))


def _likeness(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the correlation of each pair's steps, and whether it is alike enough in detail or colour to tell by."""
    pair = np.array([first, second], np.float32)
    count = first.shape[1] * (first.shape[1] - 1) * 3
    steps = np.concatenate([np.diff(pair, axis=axis).reshape(2, -1, count) for axis in (2, 3)], axis=2)
    # Clipped, so that one strong outline does not outweigh all else in the frame.
    steps = steps.clip(-_STRONG_STEP, _STRONG_STEP)
    correlation = np.vecdot(*steps) / np.maximum(np.linalg.norm(steps, axis=2).prod(axis=0), 1)
    shared = np.vecdot(*(np.sign(steps) * (np.abs(steps) >= _FAINT_STEP))) / steps.shape[2]
    difference = np.abs(pair[0] - pair[1])
    is_detailed = (shared >= _MIN_SHARED_STEPS) & (difference.mean(axis=(1, 2, 3)) <= _MAX_MEAN_DIFFERENCE)
    # A thing on a plain background has less detail, and must be the same but for the noise of saving it again.
    is_same = (difference.max(axis=(1, 2, 3)) <= _STRONG_STEP) & (correlation >= _SAME_CORRELATION)
    # Shapes in a single colour are the same by chance.
    colours = pair[0, is_same].reshape(-1, first.shape[1] ** 2, 3)
    is_same[is_same] = (
        np.linalg.svdvals(colours - colours.mean(axis=1, keepdims=True))[:, 1] > _FAINT_STEP * first.shape[1]
    )
    return correlation, is_detailed | is_same


def _linked(originals: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (originals[first], originals[second])), shape=(len(originals),) * 2)
    return _firsts(csgraph.connected_components(links, directed=False)[1][originals])


def _firsts(keys: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]
