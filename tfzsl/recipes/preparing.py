"""Fits the preparation of features and class vectors, on the fitting samples and seen classes alone."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.data.classes import Source, Sources, sources_at
from tfzsl.data.folds import Samples
from tfzsl.data.rows import Rows
from tfzsl.models import ZeroShotModel
from tfzsl.models.chain import Chain
from tfzsl.models.closed_form import ClosedFormModel
from tfzsl.models.preparation.fitter import PreparationFitter
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.preparation.sources import SourceMix, class_inputs
from tfzsl.recipes.preparation_settings import PreparationSettings

# Below these widths, columns are likely to be separate measurements and a row's length to mean something.
_NARROW_FEATURES, _NARROW_VECTORS = 64, 16
_FOR_TEXT = PreparationSettings(standardise_classes=False, class_power=1.0, class_length=None)
_FILLER_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class Prepared:
    """The fitted layers, and the samples and class vectors after them."""

    samples: Samples
    sample_preparation: Preparation
    class_preparation: Preparation | Chain

    @property
    def vectors(self) -> np.ndarray:
        return self.samples.sources["attributes"].vectors

    @property
    def feature_width(self) -> int:
        return self.sample_preparation.output_width

    def term(self, model: ZeroShotModel) -> ModelTerm:
        return ModelTerm(model, self.sample_preparation, self.class_preparation)

    def unsolved(self, kind: type[ClosedFormModel]) -> ModelTerm:
        seen_count = len(np.unique(self.samples.labels))
        return self.term(kind(self.vectors, feature_width=self.feature_width, seen_count=seen_count))


def prepare(samples: Samples, settings: PreparationSettings, sample_layer: Preparation | None = None) -> Prepared:
    """`sample_layer` takes the place of the one that would be fitted."""
    layers = sample_layer or sample_preparation(samples, settings), class_preparation(samples, settings)
    prepared = applied(samples, *layers)
    return Prepared(prepared if settings.reads_unseen_vectors else prepared.without_unseen_classes(), *layers)


def applied(samples: Samples, sample_layer: Preparation, class_layer: Preparation | Chain) -> Samples:
    vectors = np.asarray(class_layer(class_inputs(samples.sources)))
    features = samples.features and samples.features.mapped(sample_layer.apply)
    return replace(samples, features=features, sources={"attributes": Source(vectors, np.ones(len(vectors), bool))})


def sample_preparation(samples: Samples, settings: PreparationSettings) -> Preparation:
    # A backbone's columns share one unit, however seldom some of them fire.
    standardise = False if samples.from_backbone and settings.standardise is None else settings.standardise
    fitter = PreparationFitter(
        samples.rows, samples.labels, standardise, settings.power, _NARROW_FEATURES, bool(settings.deviation)
    )
    return fitter.layer(settings.centre, settings.whitening, settings.feature_length, settings.project)


def class_preparation(samples: Samples, settings: PreparationSettings) -> Preparation | Chain:
    seen = sources_at(samples.sources, samples.seen)
    if len(seen) == 1:
        return _for_vectors(seen["attributes"].vectors, settings)
    weights, names = samples.source_weights or dict.fromkeys(seen, 1.0), seen["name"].vectors
    parts, lengths, fillers = [], [], []
    # A fold may lack the one source that counts.
    for source in list(filter(weights.get, learnable(seen))) or ["name"]:
        vectors, present = seen[source]
        own = replace(settings, class_length=None) if source == "attributes" else _FOR_TEXT
        parts.append((source, part := _for_vectors(vectors[present], own)))
        block = part.apply(vectors[present])
        lengths.append(np.sqrt(np.mean(np.sum(block**2, axis=1))) or 1.0)
        fillers.append(_ridge(names[present] - names.mean(axis=0), block))
    mix, used = SourceMix(names.shape[1], parts), np.array([weights.get(source) or 1.0 for source, _ in parts])
    mix.scales.assign(used / np.linalg.norm(used) / lengths)
    mix.name_mean.assign(names.mean(axis=0))
    for variable, filler in zip(mix.fillers, fillers, strict=True):
        variable.assign(filler)
    return Chain([mix, Preparation(sum(part.output_width for _, part in parts), length=settings.class_length)])


def learnable(seen: Sources) -> list[str]:
    """Returns the sources that at least two of the seen classes have."""
    return [name for name, source in seen.items() if source.present.sum() > 1]


def _for_vectors(vectors: np.ndarray, settings: PreparationSettings) -> Preparation:
    one_class = np.zeros(len(vectors), int)
    fitter = PreparationFitter(
        Rows(vectors), one_class, settings.standardise_classes, settings.class_power, _NARROW_VECTORS
    )
    return fitter.layer(settings.centre_classes, None, settings.class_length)


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    left, singular, right = np.linalg.svd(inputs, full_matrices=False)
    return right.T * (singular / (singular**2 + _FILLER_RIDGE * np.mean(singular**2) + 1e-12)) @ (left.T @ targets)
