"""Training samples and their validation folds. What makes choices sees these types, never a `Dataset`."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.data.classes import Sources, sources_at
from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows, subsample
from tfzsl.errors import InputError

MIN_CLASSES_TO_VALIDATE = 3
SAMPLE_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled samples and the classes that they are scored against.

    Attributes:
        features: Their features, or None for images that have not been through a backbone.
        images: Their images, or None.
        labels: `[samples]`, rows of `sources`.
        sources: What describes the classes.
        seen: bool `[classes]`, the classes that the model fits on.
        from_backbone: Whether a known backbone made the features.
        preset: The backbone whose text tower made some of `sources`, if any did.
        groups: `[samples]`, equal for samples that stay on one side of a fold, or None.
        source_weights: How much each source counts for the model. None: all that are there alike.
        is_official: `[samples]`, whether a sample's class is one of a benchmark's validation classes, or None.
    """

    features: Rows | None
    images: tuple[str, ...] | None
    labels: np.ndarray
    sources: Sources
    seen: np.ndarray
    from_backbone: bool = False
    preset: str | None = None
    groups: np.ndarray | None = None
    source_weights: dict[str, float] | None = None
    is_official: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> Rows:
        assert self.features is not None, "features are extracted before anything reads them"
        return self.features

    def take(self, positions: np.ndarray) -> "Samples":
        return replace(
            self,
            features=None if self.features is None else self.features.take(positions),
            images=None if self.images is None else tuple(self.images[i] for i in positions),
            labels=self.labels[positions],
            groups=None if self.groups is None else self.groups[positions],
            is_official=None if self.is_official is None else self.is_official[positions],
        )

    def at_most(self, count: int, together: int = 1) -> "Samples":
        return self.take(subsample(self.labels, count, together))

    def without_unseen_classes(self) -> "Samples":
        """Renumbers samples of seen classes to a table of those alone."""
        labels = (np.cumsum(self.seen) - 1)[self.labels]
        return replace(self, labels=labels, sources=sources_at(self.sources, self.seen), seen=self.seen[self.seen])


@dataclass(frozen=True, eq=False)
class Fold:
    """Samples to fit on, and others to score. Both share a table of the training classes alone.

    Attributes:
        number: Counted from 1.
        class_ids: The dataset's index of each class in that table.
    """

    number: int
    fitting: Samples
    held_out: Samples
    class_ids: np.ndarray


def training_samples(dataset: Dataset) -> Samples:
    train, official = dataset.split.train, dataset.validation_classes
    return Samples(
        features=None if dataset.features is None else Rows(dataset.features, train),
        images=None if dataset.images is None else tuple(dataset.images[i] for i in train),
        labels=dataset.labels[train],
        sources=dataset.classes.sources,
        seen=dataset.seen,
        from_backbone=dataset.backbone is not None,
        preset=(dataset.classes.tower or {}).get("source"),
        groups=None if dataset.groups is None else dataset.groups[train],
        is_official=None if official is None else np.isin(dataset.labels[train], official),
    )


def split_by_class(samples: Samples, count: int, share: float, seed: int) -> list[Fold]:
    """Returns folds that each hold out `share` of the classes, and a fifth of every other class's samples."""
    total = int(samples.seen.sum())
    if total < MIN_CLASSES_TO_VALIDATE:
        raise InputError(
            f"Only {total} classes have training samples, and validation holds some out, so it needs "
            f"{MIN_CLASSES_TO_VALIDATE}. Add samples of another class, or pass --no-validate."
        )
    size, random = min(max(round(share * total), 2), total - 2), np.random.default_rng([seed, 0])
    order, labels = random.permutation(total), samples.without_unseen_classes().labels
    folds: list[Fold] = []
    for start in range(0, count * size, size):
        is_aside = _a_fifth(labels, samples.groups, random)
        is_validation_class = np.isin(labels, order.take(range(start, start + size), mode="wrap"))
        fold = _fold(len(folds) + 1, samples, is_validation_class | is_aside)
        if fold.fitting.seen.sum() > 1 and not fold.fitting.seen[fold.held_out.labels].all():
            folds.append(fold)
    if not folds:
        raise InputError(
            "No class can be held out for validation, because its samples are copies of other classes' samples or "
            "share a group with them. Add samples from other groups, or pass --no-validate."
        )
    return folds


def split_officially(samples: Samples, seed: int) -> list[Fold]:
    """Returns the fold that holds out a benchmark's validation classes, and a fifth of the other classes' samples."""
    assert samples.is_official is not None
    is_aside = _a_fifth(samples.labels, samples.groups, np.random.default_rng([seed, 0]))
    return [_fold(1, samples, samples.is_official | is_aside)]


def split_by_sample(samples: Samples, seed: int) -> list[Fold]:
    """Returns folds that between them hold out each sample once. A class's only sample is always fitted on."""
    rank, among = _ranks_in_class(samples.labels, samples.groups, np.random.default_rng([seed, 6]))
    parts = [(rank % SAMPLE_FOLDS == turn) & (among > 1) for turn in range(SAMPLE_FOLDS)]
    return [_fold(number, samples, part) for number, part in enumerate(parts, start=1) if part.any()]


def _fold(number: int, samples: Samples, is_held_out: np.ndarray) -> Fold:
    class_ids, samples = np.flatnonzero(samples.seen), samples.without_unseen_classes()
    fitting = np.flatnonzero(~is_held_out)
    if samples.groups is not None:
        is_held_out = is_held_out & ~np.isin(samples.groups, samples.groups[fitting])
    samples = replace(samples, seen=np.bincount(samples.labels[fitting], minlength=len(class_ids)) > 0)
    return Fold(number, samples.take(fitting), samples.take(np.flatnonzero(is_held_out)), class_ids)


def _a_fifth(labels: np.ndarray, groups: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    rank, among = _ranks_in_class(labels, groups, random)
    return rank < np.minimum(np.maximum(among // 5, 1), among - 1)


def _ranks_in_class(
    labels: np.ndarray, groups: np.ndarray | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each sample's place in a shuffle of its class, and the class's size. A group counts as one sample."""
    if groups is not None:
        _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
        rank, among = _ranks_in_class(labels[firsts], None, random)
        return rank[members], among[members]
    counts, rank = np.bincount(labels), np.empty(len(labels), int)
    order = np.lexsort((random.random(len(labels)), labels))
    rank[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return rank, counts[labels]
