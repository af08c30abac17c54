"""Fits the preparation of features and class vectors, on the fitting samples and seen classes alone."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.models import ZeroShotModel
from tfzsl.models.preparation import Preparation
from tfzsl.models.preparation_fitter import PreparationFitter
from tfzsl.models.statistics import column_statistics
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network

# Below these widths, columns are likely to be separate measurements and a row's length to mean something.
_NARROW_FEATURES, _NARROW_VECTORS = 64, 16


@dataclass(frozen=True, eq=False)
class Prepared:
    """The fitted layers, and the samples and class vectors after them."""

    samples: Samples
    sample_preparation: Preparation
    class_preparation: Preparation

    @property
    def vectors(self) -> np.ndarray:
        return self.samples.vectors

    @property
    def feature_width(self) -> int:
        return self.sample_preparation.output_width

    def network(self, model: ZeroShotModel) -> Network:
        return Network(model, self.sample_preparation, self.class_preparation)


def prepare(samples: Samples, settings: Settings, backbone: Backbone | None = None) -> Prepared:
    """`backbone` gives the feature width of samples that are images alone."""
    if samples.features is None:
        assert backbone is not None
        sample_layer = Preparation(backbone.width, length=settings.feature_length)
    elif settings.refits_head:
        sample_layer = _like_batch_norm(samples.features)
    else:
        # A backbone's columns share one unit, however seldom some of them fire.
        standardise = False if samples.from_backbone and settings.standardise is None else settings.standardise
        fitter = PreparationFitter(
            samples.features, samples.labels, standardise, settings.power, _NARROW_FEATURES, bool(settings.deviation)
        )
        sample_layer = fitter.layer(settings.centre, settings.whitening, settings.feature_length, settings.project)
    features = samples.features and samples.features.mapped(sample_layer.apply)
    seen_vectors = Rows(samples.vectors[samples.seen])
    one_class = np.zeros(len(seen_vectors), int)
    fitter = PreparationFitter(
        seen_vectors, one_class, settings.standardise_classes, settings.class_power, _NARROW_VECTORS
    )
    class_layer = fitter.layer(settings.centre_classes, None, settings.class_length)
    prepared = replace(samples, features=features, vectors=class_layer.apply(samples.vectors))
    if not settings.reads_unseen_vectors:
        prepared = prepared.without_unseen_classes()
    return Prepared(prepared, sample_layer, class_layer)


def _like_batch_norm(rows: Rows) -> Preparation:
    """What fine-tuning does to a batch's features, with the statistics of all of them."""
    mean, deviation, _ = column_statistics(rows)
    layer = Preparation(rows.width, standardise=True, length=1.0)
    layer.column_mean.assign(mean)
    layer.column_scale.assign(1 / np.sqrt(deviation**2 + batch_norm_epsilon(deviation)))
    return layer


def batch_norm_epsilon(deviation: np.ndarray) -> float:
    """Keeps a column that seldom fires from being magnified, whatever the backbone's scale."""
    return 1e-3 * float(np.mean(deviation**2)) or 1e-3
