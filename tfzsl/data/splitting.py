"""Makes a split for data that comes without one."""

from collections.abc import Sequence

import numpy as np

from tfzsl.data.dataset import Split
from tfzsl.data.names import ClassIndex


def split_by_names(
    labels: np.ndarray, class_names: Sequence[str], unseen: Sequence[str] | None, origin: object
) -> Split:
    """Splits by the names of the unseen classes. `origin` is what messages call the list of classes."""
    return split_by_classes(labels, ClassIndex(class_names, origin).rows(unseen or (), "--unseen"))


def split_by_classes(labels: np.ndarray, unseen: np.ndarray) -> Split:
    """Tests on the unseen classes and a fifth of each other class. Without unseen samples, everything trains."""
    is_unseen = np.isin(labels, unseen)
    is_test_seen = np.zeros(len(labels), bool)
    if is_unseen.any():
        # RandomState's stream is frozen, so the split is the same under every NumPy.
        shuffled = np.random.RandomState(0).permutation(len(labels))
        by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
        for members in np.split(by_class, np.cumsum(np.bincount(labels))[:-1]):
            is_test_seen[members[: round(len(members) / 5)]] = True
        is_test_seen &= ~is_unseen
    return Split(np.flatnonzero(~is_unseen & ~is_test_seen), np.flatnonzero(is_test_seen), np.flatnonzero(is_unseen))
