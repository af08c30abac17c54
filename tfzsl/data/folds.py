"""Training samples and their class-disjoint validation folds. Selection sees these types, never a `Dataset`."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError

MIN_CLASSES_TO_VALIDATE = 3


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled samples and the classes that they are scored against.

    Attributes:
        features: Their features, or None for images that have not been through a backbone.
        images: Their images, or None.
        labels: `[samples]`, rows of `vectors`.
        vectors: `[classes, width]`.
        seen: bool `[classes]`, the classes that the model fits on.
        from_backbone: Whether a known backbone made the features.
        digests: uint8 `[samples, 32]`, equal for copies of one image, or None.
        names: The name of each class, while they are the dataset's.
        text_width: The width of a text tower's part of `vectors`, or 0.
        source_weights: How much each source of such vectors counts for the model. None: all that are there alike.
    """

    features: Rows | None
    images: tuple[str, ...] | None
    labels: np.ndarray
    vectors: np.ndarray
    seen: np.ndarray
    from_backbone: bool = False
    digests: np.ndarray | None = None
    names: tuple[str, ...] = ()
    text_width: int = 0
    source_weights: dict[str, float] | None = None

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
            digests=None if self.digests is None else self.digests[positions],
        )

    def without_unseen_classes(self) -> "Samples":
        """Renumbers samples of seen classes to a table of those alone."""
        labels = (np.cumsum(self.seen) - 1)[self.labels]
        return replace(self, labels=labels, vectors=self.vectors[self.seen], names=(), seen=self.seen[self.seen])


@dataclass(frozen=True, eq=False)
class Fold:
    """One rehearsal of the test. Both parts share a table of the training classes alone.

    Attributes:
        fitting: What the model fits on.
        held_out: Every sample of the validation classes, and a fifth of each fitting class.
        class_ids: The dataset's index of each class in that table.
    """

    fitting: Samples
    held_out: Samples
    class_ids: np.ndarray


def training_samples(dataset: Dataset) -> Samples:
    train = dataset.split.train
    return Samples(
        features=None if dataset.features is None else Rows(dataset.features, train),
        images=None if dataset.images is None else tuple(dataset.images[i] for i in train),
        labels=dataset.labels[train],
        vectors=dataset.classes.vectors,
        seen=dataset.seen,
        from_backbone=dataset.backbone is not None,
        digests=None if dataset.image_digests is None else dataset.image_digests[train],
        names=dataset.classes.names,
        text_width=dataset.classes.text_width,
    )


def make_folds(samples: Samples, count: int, share: float, seed: int) -> list[Fold]:
    """Returns folds that each hold out `share` of the classes, and other classes in each while they last."""
    class_ids, labels = np.unique(samples.labels, return_inverse=True)
    total = len(class_ids)
    if total < MIN_CLASSES_TO_VALIDATE:
        raise InputError(
            f"Only {total} classes have training samples, and validation holds some out, so it needs "
            f"{MIN_CLASSES_TO_VALIDATE}. Add samples of another class, or pass --no-validate."
        )
    size = min(max(round(share * total), 2), total - 2)
    samples = replace(samples, labels=labels, vectors=samples.vectors[class_ids], names=())
    random = np.random.default_rng([seed, 0])
    order = random.permutation(total)
    folds = []
    for fold in range(count):
        seen = np.ones(total, bool)
        seen[order.take(range(fold * size, (fold + 1) * size), mode="wrap")] = False
        aside = _fifth_of_each_class(labels, random)
        if samples.digests is not None:
            # An image that has a copy among the fitting samples joins it there.
            keys = np.ascontiguousarray(samples.digests[:, :8]).view("<u8")[:, 0]
            aside &= ~np.isin(keys, keys[seen[labels] & ~aside])
        held_out = ~seen[labels] | aside
        masked = replace(samples, seen=seen)
        folds.append(Fold(masked.take(np.flatnonzero(~held_out)), masked.take(np.flatnonzero(held_out)), class_ids))
    return folds


def _fifth_of_each_class(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Marks a fifth of each class, at least one sample and never the only one."""
    counts = np.bincount(labels)
    order = np.lexsort((random.random(len(labels)), labels))
    rank = np.empty(len(labels), int)
    rank[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return rank < np.minimum(np.maximum(counts // 5, 1), counts - 1)[labels]
