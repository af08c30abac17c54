"""Fits the preparation of features and class vectors, on the fitting samples and seen classes alone."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.models import ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.models.preparation.fitter import PreparationFitter
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.preparation.sources import SOURCES, SourceMix, source_columns
from tfzsl.models.statistics import column_statistics
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network

# Below these widths, columns are likely to be separate measurements and a row's length to mean something.
_NARROW_FEATURES, _NARROW_VECTORS = 64, 16
_FOR_TEXT = Settings(standardise_classes=False, class_power=1.0, class_length=None)
_FILLER_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class Prepared:
    """The fitted layers, and the samples and class vectors after them."""

    samples: Samples
    sample_preparation: Preparation
    class_preparation: Preparation | Chain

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
    if not settings.learns:
        return Prepared(samples, Preparation(samples.text_width), Preparation(samples.vectors.shape[1]))
    if samples.features is None:
        assert backbone is not None
        sample_layer = Preparation(backbone.width, length=settings.feature_length)
    elif settings.refits_head:
        sample_layer = _like_batch_norm(samples.features)
    else:
        sample_layer = sample_preparation(samples, settings)
    features = samples.features and samples.features.mapped(sample_layer.apply)
    class_layer = class_preparation(samples, settings)
    prepared = replace(samples, features=features, vectors=np.asarray(class_layer(samples.vectors)))
    if not settings.reads_unseen_vectors:
        prepared = prepared.without_unseen_classes()
    return Prepared(prepared, sample_layer, class_layer)


def sample_preparation(samples: Samples, settings: Settings) -> Preparation:
    # A backbone's columns share one unit, however seldom some of them fire.
    standardise = False if samples.from_backbone and settings.standardise is None else settings.standardise
    fitter = PreparationFitter(
        samples.rows, samples.labels, standardise, settings.power, _NARROW_FEATURES, bool(settings.deviation)
    )
    return fitter.layer(settings.centre, settings.whitening, settings.feature_length, settings.project)


def class_preparation(samples: Samples, settings: Settings) -> Preparation | Chain:
    seen = samples.vectors[samples.seen]
    if not samples.text_width:
        return _for_vectors(seen, settings)
    columns, parts, lengths, fillers = source_columns(seen.shape[1], samples.text_width), [], [], []
    weights = samples.source_weights or dict.fromkeys(SOURCES, 1.0)
    names = seen[:, columns["name"]]
    # A fold may lack the one source that counts.
    for source in list(filter(weights.get, sources_of(samples))) or ["name"]:
        is_given = seen[:, columns[source]].any(axis=1)
        given = seen[is_given, columns[source]]
        part = _for_vectors(given, replace(settings, class_length=None) if source == "attributes" else _FOR_TEXT)
        block = part.apply(given)
        parts.append((source, part))
        lengths.append(np.sqrt(np.mean(np.sum(block**2, axis=1))) or 1.0)
        fillers.append(_ridge(names[is_given] - names.mean(axis=0), block))
    mix, used = SourceMix(samples.text_width, parts), np.array([weights.get(source) or 1.0 for source, _ in parts])
    mix.scales.assign(used / np.linalg.norm(used) / lengths)
    mix.name_mean.assign(names.mean(axis=0))
    for variable, filler in zip(mix.fillers, fillers, strict=True):
        variable.assign(filler)
    return Chain([mix, Preparation(sum(part.output_width for _, part in parts), length=settings.class_length)])


def sources_of(samples: Samples) -> list[str]:
    """Returns the sources that a model can learn from, because at least two seen classes have them."""
    seen = samples.vectors[samples.seen]
    columns = source_columns(seen.shape[1], samples.text_width)
    return [source for source in SOURCES if seen[:, columns[source]].any(axis=1).sum() > 1]


def _for_vectors(vectors: np.ndarray, settings: Settings) -> Preparation:
    one_class = np.zeros(len(vectors), int)
    fitter = PreparationFitter(
        Rows(vectors), one_class, settings.standardise_classes, settings.class_power, _NARROW_VECTORS
    )
    return fitter.layer(settings.centre_classes, None, settings.class_length)


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    left, singular, right = np.linalg.svd(inputs, full_matrices=False)
    return right.T * (singular / (singular**2 + _FILLER_RIDGE * np.mean(singular**2) + 1e-12)) @ (left.T @ targets)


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
