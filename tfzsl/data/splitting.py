"""Makes a split for data that comes without one."""

from collections.abc import Sequence

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.data.dataset import Split
from tfzsl.data.names import NAME_HEADINGS, ClassIndex, without_list_mark


def unseen_rows(index: ClassIndex, unseen: Sequence[str] | None) -> np.ndarray:
    """Finds the classes of `--unseen`. Its file may have a heading, and numbers, bullets or quotes on its lines."""
    names = [name if index.find(name) is not None else without_list_mark(name) for name in unseen or ()]
    has_heading = len(names) > 1 and name_key(names[0]) in (*NAME_HEADINGS, "unseen") and index.find(names[0]) is None
    return index.rows(names[has_heading:], "--unseen")


def split_by_classes(labels: np.ndarray, unseen: np.ndarray, originals: np.ndarray | None = None) -> Split:
    """Tests on the unseen classes and a fifth of each other class. Without unseen samples, everything trains.

    Args:
        labels: The class of each sample.
        unseen: The classes to hold out.
        originals: For each sample, the first of which it is a copy, or itself. Copies in a class stay together.
    """
    is_unseen = np.isin(labels, unseen)
    is_test_seen = np.zeros(len(labels), bool)
    if is_unseen.any() and originals is None:
        is_test_seen = _fifth_of_each_class(labels) & ~is_unseen
    elif is_unseen.any() and originals is not None:
        _, firsts, photo = np.unique(originals * (labels.max() + 1) + labels, return_index=True, return_inverse=True)
        is_test_seen = _fifth_of_each_class(labels[firsts])[photo] & ~is_unseen
    return Split(np.flatnonzero(~is_unseen & ~is_test_seen), np.flatnonzero(is_test_seen), np.flatnonzero(is_unseen))


def _fifth_of_each_class(labels: np.ndarray) -> np.ndarray:
    is_chosen = np.zeros(len(labels), bool)
    # RandomState's stream is frozen, so the split is the same under every NumPy.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    for members in np.split(by_class, np.cumsum(np.bincount(labels))[:-1]):
        is_chosen[members[: round(len(members) / 5)]] = True
    return is_chosen
