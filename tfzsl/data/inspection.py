"""Counts what a dataset holds, and lists what may be wrong with it."""

from collections import defaultdict

import numpy as np

from tfzsl.data.checks import find_leaks, some
from tfzsl.data.dataset import Dataset

_FEW_SAMPLES = 5
_NAMES_SHOWN = 12


def describe(dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Returns counts by their captions, and a sentence for each problem."""
    classes, seen, parts = dataset.classes, dataset.seen, dataset.split.parts
    sizes = np.bincount(dataset.labels[dataset.split.train], minlength=len(classes))
    kind = f"from {classes.encoder['source']}" if classes.encoder else "named" if classes.attributes else "unnamed"
    vectors = f"{classes.vectors.shape[1]:,} numbers, {kind}"
    counts = {
        "dataset": dataset.name,
        "classes": f"{len(classes):,} ({seen.sum():,} seen, {(~seen).sum():,} unseen)",
        "class vectors": vectors if classes.vectors.size else "none yet: a backbone with a text tower makes them",
        "samples": f"{len(dataset.labels):,}",
        **{part: f"{len(indices):,}" for part, indices in parts.items()},
        "training samples a class": f"{sizes[seen].min():,} to {sizes.max():,}" if seen.any() else "0",
        "features": "none" if dataset.features is None else f"{dataset.features.shape[1]:,}",
        "images": "none" if dataset.images is None else f"{len(dataset.images):,}",
    }
    for caption, names in (("attributes", classes.attributes), ("feature columns", dataset.feature_names)):
        if names:
            counts[caption] = some(list(names), shown=_NAMES_SHOWN)
    if dataset.groups is not None:
        counts["groups kept together"] = f"{(np.bincount(dataset.groups) > 1).sum():,}"
    problems = [*find_leaks(dataset), *_sample_problems(dataset), *_class_problems(dataset, sizes), *dataset.notes]
    return counts, [dataset.untestable, *problems] if dataset.untestable else problems


def _sample_problems(dataset: Dataset) -> list[str]:
    problems, parts = [], dataset.split.parts
    for part, indices in parts.items():
        if repeats := len(indices) - _count_distinct(indices):
            problems.append(f"Samples listed again in the {part} part: {repeats:,}.")
    if unused := len(dataset.labels) - _count_distinct(np.concatenate(list(parts.values()))):
        problems.append(f"Samples in no part of the split: {unused:,}.")
    if dataset.images is not None:
        trained = {dataset.images[i] for i in dataset.split.train}
        tested = np.setdiff1d(dataset.split.tested, dataset.split.train)
        if shared := sorted(trained.intersection(dataset.images[i] for i in tested)):
            problems.append(f"Images of both a training and a test sample: {some(shared, shown=3)}.")
    return problems


def _count_distinct(indices: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(indices.astype(np.int64))))


def _class_problems(dataset: Dataset, sizes: np.ndarray) -> list[str]:
    problems, names = [], dataset.classes.names
    with_vector = defaultdict(list)
    for name, vector in zip(names, dataset.classes.vectors, strict=True):
        with_vector[(vector + 0.0).tobytes()].append(name)  # Adding zero turns -0.0 into 0.0.
    twins = [" = ".join(group) for group in with_vector.values() if len(group) > 1]
    if twins and not dataset.classes.awaits_tower:
        problems.append(f"Classes with identical vectors, which no model can tell apart: {some(twins)}.")
    if tiny := [f"{names[i]} ({sizes[i]})" for i in np.flatnonzero((sizes > 0) & (sizes < _FEW_SAMPLES))]:
        problems.append(f"Classes with fewer than {_FEW_SAMPLES} training samples: {some(tiny)}.")
    if sizes.all():
        problems.append("Every class has training samples, so none is unseen. Add classes, or name some with --unseen.")
    return problems
