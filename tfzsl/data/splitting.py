"""Splits samples into training and test, so that copies and the samples of one group stay on one side."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.data.copies import joined
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.names import NAME_HEADINGS, ClassIndex

NO_SPLIT = Split(*np.empty((3, 0), np.int64))
_LIST_MARK = re.compile(r"^(\d+[.):]?|[-*•])\s+(?=\S)")
_UNTESTABLE = (
    "No test sample of the {} classes is left, because copies and the samples of one group cannot both train and "
    "test. Add samples that were taken separately."
)


def unseen_rows(index: ClassIndex, unseen: Sequence[str] | None) -> np.ndarray:
    """Finds the classes of `--unseen`. Its file may have a heading, and numbers, bullets or quotes on its lines."""
    names = [name if name in index else _LIST_MARK.sub("", name).rstrip(",; \t").strip('"') for name in unseen or ()]
    has_heading = len(names) > 1 and name_key(names[0]) in (*NAME_HEADINGS, "unseen") and names[0] not in index
    return index.rows(names[has_heading:], "--unseen")


def with_split(dataset: Dataset, unseen: np.ndarray, originals: np.ndarray, given: np.ndarray | None = None) -> Dataset:
    """Returns the dataset with its split and groups, less the test samples that share a group with training samples.

    Args:
        dataset: The samples, with the groups that the user stated.
        unseen: The classes to hold out. They and a fifth of each other class are tested, or without them nothing is.
        originals: For each sample, the first of which it is a copy, or itself.
        given: Which samples the user set apart for the test, if any. No others are tested then.
    """
    labels, notes = dataset.labels, [*dataset.notes, *_copy_notes(dataset, originals)]
    groups = originals if dataset.groups is None else joined(originals, dataset.groups)
    is_unseen, has_groups = np.isin(labels, unseen), (groups != np.arange(len(groups))).any()
    is_tested = would_be_tested = is_unseen if given is None else given
    if given is None and is_unseen.any():
        would_be_tested = is_unseen | _fifth_of_each_class(labels)
        is_tested = _drawn_by_group(labels, is_unseen, groups) if has_groups else would_be_tested
    is_trained = ~is_tested & ~is_unseen
    is_seen, is_leaked = np.isin(labels, labels[is_trained]), is_tested & np.isin(groups, groups[is_trained])
    is_honest = is_tested & ~is_leaked
    for reason, is_left_out in (
        ("Training samples left out, because --unseen names their classes", is_unseen & ~is_tested),
        ("Test samples left out, as copies of training samples or in a group with them", is_leaked),
    ):
        notes += [f"{reason}: {is_left_out.sum():,}."] if is_left_out.any() else []
    if given is not None and is_seen[given].all():
        notes.append("No test sample is of an unseen class. To test one, hold classes out with --unseen.")
    lost = [
        kind
        for kind, is_of_kind in (("seen", is_seen), ("unseen", ~is_seen))
        if would_be_tested[is_of_kind].any() and not is_honest[is_of_kind].any()
    ]
    dataset = replace(
        dataset,
        split=Split(*map(np.flatnonzero, (is_trained, is_honest & is_seen, is_honest & ~is_seen))),
        groups=groups,
        notes=tuple(notes),
        untestable=_UNTESTABLE.format(" or ".join(lost)) if lost else None,
        has_drawn_split=given is None,
    )
    is_kept = is_trained | is_honest
    dataset = dataset if is_kept.all() else dataset.without(np.flatnonzero(~is_kept))
    distinct, numbers = np.unique(groups[is_kept], return_inverse=True)
    return replace(dataset, groups=numbers if len(distinct) < len(numbers) else None)


def _drawn_by_group(labels: np.ndarray, is_unseen: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Draws a fifth of each class's groups, and a fifth of the groups that span several classes."""
    _, firsts, inverse = np.unique(groups * (labels.max() + 1) + labels, return_index=True, return_inverse=True)
    is_tested = _fifth_of_each_class(labels[firsts])[inverse]
    spanning = np.flatnonzero(np.bincount(groups[firsts]) > 1)
    # Groups with an unseen sample are tested whole. Where that would take most of the training samples, the draw
    # decides, and the unseen samples of the training groups are lost.
    with_unseen = np.isin(groups, groups[is_unseen])
    with_unseen &= with_unseen[~is_unseen].sum() <= (~is_unseen).sum() / 2
    undecided = np.setdiff1d(spanning, groups[with_unseen])
    chosen = undecided[_fifth_of_each_class(np.zeros_like(undecided))]
    is_tested = np.where(np.isin(groups, undecided), np.isin(groups, chosen), is_tested | with_unseen)
    for label in np.setdiff1d(labels[~is_unseen], labels[~is_tested]):  # A seen class must stay one.
        is_tested &= groups != groups[np.argmax(labels == label)]
    return is_tested | is_unseen


def _fifth_of_each_class(labels: np.ndarray) -> np.ndarray:
    is_chosen = np.zeros(len(labels), bool)
    # RandomState's stream is frozen, so the split is the same under every NumPy.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    for members in np.split(by_class, np.cumsum(np.bincount(labels))[:-1]):
        is_chosen[members[: round(len(members) / 5)]] = True
    return is_chosen


def _copy_notes(dataset: Dataset, originals: np.ndarray) -> list[str]:
    def name(sample: int) -> str:
        return "/".join(Path(dataset.images[sample]).parts[-3:]) if dataset.images else f"sample {sample + 1}"

    found = {
        "Samples that are copies or near copies of another": originals != np.arange(len(originals)),
        "Copies in different classes, whose labels need checking": dataset.labels != dataset.labels[originals],
    }
    return [
        f"{what}: {is_so.sum():,}, such as {name(is_so.argmax())} = {name(originals[is_so.argmax()])}."
        for what, is_so in found.items()
        if is_so.any()
    ]
