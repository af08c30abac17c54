"""Scores a classifier on a dataset's test samples."""

from dataclasses import replace

import numpy as np

from tfzsl.backbones.features import cached_features
from tfzsl.data.dataset import Dataset, Split
from tfzsl.data.fingerprint import sample_digests
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.progress import log
from tfzsl.serving.editing.extension import covering
from tfzsl.serving.example_steps import steps_of
from tfzsl.serving.network import Network
from tfzsl.serving.scorer import Scorer, require_backbone
from tfzsl.serving.storage import Parts


def untrained(parts: Parts, dataset: Dataset) -> tuple[Dataset, int]:
    """Returns the dataset without the test samples that the classifier was trained on, and how many those were."""
    known = [each for each in (parts.training_digests, getattr(parts.examples, "digests", None)) if each is not None]
    if not known:
        return dataset, 0
    split = dataset.split
    seen, unseen = (
        part[~np.isin(sample_digests(dataset, part), np.concatenate(known)).any(axis=0)]
        for part in (split.test_seen, split.test_unseen)
    )
    if left_out := len(split.tested) - len(seen) - len(unseen):
        log.warning("Samples left out because the classifier was trained on them: %s.", f"{left_out:,}")
    return replace(dataset, split=Split(split.train, seen, unseen)), left_out


def score_test_samples(parts: Parts, dataset: Dataset) -> ScoredSamples:
    """Classes are matched by name, and those that the classifier lacks are added as unseen."""
    parts, class_index = covering(parts, dataset.classes)
    tested = dataset.split.test_unseen if parts.trained_on_seen_test else dataset.split.tested
    labels = class_index[dataset.labels[tested]]
    if not len(tested):
        raise InputError(
            f"{dataset.name}: has no test samples that the classifier was not trained on. "
            "Give other samples, or hold classes out with --unseen."
        )
    scorer = Scorer(*steps_of(parts))
    embedded = scorer.embedded(inputs_for(parts, dataset, tested))
    return scorer.score_samples(embedded, labels, parts.classes.vectors, parts.seen)


def needs_images(parts: Parts, dataset: Dataset) -> bool:
    """Whether the dataset's features are missing, or known not to be those of the classifier's backbone."""
    backbone = parts.network.backbone
    if dataset.features is None or backbone is None:
        return dataset.features is None
    if dataset.backbone is None:
        return bool(backbone.record.get("fine_tuned"))
    return dataset.backbone != backbone.record


def inputs_for(parts: Parts, dataset: Dataset, indices: np.ndarray) -> Rows:
    """Returns the features that the classifier needs of some of a dataset's samples."""
    if dataset.features is not None and not needs_images(parts, dataset):
        check_width(dataset.features, parts.network, dataset.name)
        if None not in (dataset.feature_names, parts.feature_names) and dataset.feature_names != parts.feature_names:
            raise InputError(f"{dataset.name}: its feature columns differ from those in training. Use the same order.")
        return within_range(Rows(dataset.features, indices), parts.network, dataset.name, indices)
    if dataset.images is None:
        raise InputError(f"{dataset.name}: this classifier needs the images. Say where they are with --images.")
    return Rows(cached_features([dataset.images[i] for i in indices], require_backbone(parts.network.backbone)))


def within_range(rows: Rows, network: Network, place: str, numbers: np.ndarray | None = None) -> Rows:
    """Refuses rows that would overflow, and so score 0 or NaN. `numbers` are their places in the file."""
    taken = np.concatenate([(np.abs(block) < network.largest_features).all(axis=1) for block in rows.blocks()])
    if not taken.all():
        row = int(taken.argmin() if numbers is None else numbers[taken.argmin()]) + 1
        raise InputError(f"{place}: row {row:,} has values far beyond any in training. Check its units, or remove it.")
    return rows


def check_width(features: np.ndarray, network: Network, place: str) -> None:
    width = network.sample_preparation.width
    if features.ndim != 2 or features.shape[1] != width:
        raise InputError(
            f"{place}: has shape {features.shape}, and this classifier takes rows of {width} features. "
            "Give features made as in training, or images as paths or encoded bytes."
        )
