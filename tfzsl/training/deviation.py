"""Lets validation choose whether a narrow table's columns count by their size or by their distance from normal."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from tfzsl.data.folds import Fold, Samples
from tfzsl.evaluation.metrics import per_class_accuracy
from tfzsl.models.statistics import median_and_spread
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings

_NARROW_COLUMNS = 256
_SAMPLES = 4096
# The transform forgets signs, so it has to win by more than a fold's noise.
_POINTS_TO_WIN = 10
Kind = TypeVar("Kind", bound=Settings)


def settled(settings: Kind, folds: list[Fold]) -> Kind:
    """Returns the settings with `deviation` decided. One quick linear model decides for all methods."""
    if settings.deviation is not None:
        return settings
    samples = folds[0].fitting if folds else None
    if samples is None or samples.features is None or samples.from_backbone or samples.rows.width >= _NARROW_COLUMNS:
        return replace(settings, deviation=False)
    plain, deviating = (np.mean([_accuracy(fold, deviation) for fold in folds]) for deviation in (False, True))
    if is_better := bool(deviating > plain + _POINTS_TO_WIN):
        log.info(
            "Columns count by their distance from the median, which validates at %.0f against %.0f.", deviating, plain
        )
    return replace(settings, deviation=is_better)


def _accuracy(fold: Fold, deviation: bool) -> float:
    """Predicts every class's mean by ridge regression, and gives each held-out sample the nearest."""
    fitting, held_out = _thinned(fold.fitting), _thinned(fold.held_out)
    rows = [samples.rows.read(slice(None)).astype(np.float64) for samples in (fitting, held_out)]
    if deviation:
        median, spread = median_and_spread(fitting.rows)
        rows = [np.log1p(np.abs(each - median) / spread) for each in rows]
    known, tested = (_standardised(each, rows[0]) for each in rows)
    vectors = _standardised(fitting.vectors, fitting.vectors[fitting.labels])
    left, singular, right = np.linalg.svd(vectors[fitting.labels], full_matrices=False)
    shrunk = singular / (singular**2 + 0.01 * np.mean(singular**2) + 1e-12)
    classes = np.unique(held_out.labels)
    means = vectors[classes] @ right.T * shrunk @ (left.T @ known)
    return per_class_accuracy(held_out.labels, classes[(2 * tested @ means.T - (means**2).sum(axis=1)).argmax(axis=1)])


def _standardised(rows: np.ndarray, like: np.ndarray) -> np.ndarray:
    deviation = like.std(axis=0)
    return (rows - like.mean(axis=0)) / np.where(deviation > 0, deviation, np.inf)


def _thinned(samples: Samples) -> Samples:
    return samples.take(np.sort(np.random.default_rng(0).permutation(len(samples))[:_SAMPLES]))
