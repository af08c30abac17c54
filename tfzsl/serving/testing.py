"""Scores a classifier on a dataset's test samples."""

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.serving.extension import covering
from tfzsl.serving.network import Network
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.storage import Parts


def score_test_samples(parts: Parts, dataset: Dataset) -> ScoredSamples:
    """Classes are matched by name, and those that the classifier lacks are added as unseen."""
    parts, class_index = covering(parts, dataset.classes)
    tested = dataset.split.test_unseen if parts.trained_on_seen_test else dataset.split.tested
    labels = class_index[dataset.labels[tested]]
    if parts.seen[labels].all():
        raise InputError(
            f"{dataset.name}: has no test samples of a class that the classifier has not seen. "
            "Give data with such samples, and name their classes with --unseen."
        )
    scorer = Scorer(parts.network, parts.calibration)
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


def inputs_for(parts: Parts, dataset: Dataset, indices: np.ndarray) -> Rows | list[str]:
    """Returns some of a dataset's samples in the form that the classifier needs."""
    if dataset.features is not None and not needs_images(parts, dataset):
        check_width(dataset.features, parts.network, dataset.name)
        if None not in (dataset.feature_names, parts.feature_names) and dataset.feature_names != parts.feature_names:
            raise InputError(f"{dataset.name}: its feature columns differ from those in training. Use the same order.")
        return Rows(dataset.features, indices)
    if dataset.images is None:
        raise InputError(f"{dataset.name}: this classifier needs the images. Say where they are with --images.")
    return [dataset.images[index] for index in indices]


def check_width(features: np.ndarray, network: Network, place: str) -> None:
    width = network.sample_preparation.width
    if features.ndim != 2 or features.shape[1] != width:
        raise InputError(
            f"{place}: has shape {features.shape}, and this classifier takes rows of {width} features. "
            "Give features made as in training, or images as paths or encoded bytes."
        )
