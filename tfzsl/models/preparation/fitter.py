"""Fits `Preparation` layers to training rows."""

from functools import cached_property
from typing import Any

import numpy as np

from tfzsl.data.rows import Rows
from tfzsl.models.preparation.layer import Preparation
from tfzsl.models.statistics import Moments, column_statistics, eigen, median_and_distance, moments

# Columns count as uneven when the widest deviation is this many times that of the narrowest tenth.
_UNEVEN_RATIO = 100
_MEASURED_ROWS = 2048
# In fewer directions, scaling to one length would lose too much.
_MIN_RANK = 8


class PreparationFitter:
    """Measures rows once, and makes layers from them. Layers that differ in whitening share one decomposition.

    Args:
        rows: The training rows.
        labels: Their classes, for within-class whitening.
        standardise: Whether to standardise columns. None does so if there are under `narrow` or they are uneven.
        power: None takes the square root of rows that are non-negative and not standardised.
        narrow: The width under which rows are lifted.
        deviation: Whether values count by their distance from the column's median.
    """

    def __init__(
        self,
        rows: Rows,
        labels: np.ndarray,
        standardise: bool | None,
        power: float | None,
        narrow: int,
        deviation: bool = False,
    ) -> None:
        self._rows, self._labels = rows, labels
        self._normal = median_and_distance(rows) if deviation else None
        if normal := self._normal:
            rows, standardise = rows.mapped(lambda block: np.log1p(np.abs(block - normal[0]) / normal[1])), True
        self._column_mean, self._deviation, smallest = column_statistics(rows)
        varying = self._deviation[self._deviation > 0]
        uneven = len(varying) > 0 and varying.max() > _UNEVEN_RATIO * np.quantile(varying, 0.1, method="lower")
        self._standardise = bool(rows.width < narrow or uneven) if standardise is None else standardise
        self._lift = self._standardise and rows.width < narrow
        self.power = (0.5 if smallest >= 0 and not self._standardise else 1.0) if power is None else power

    def layer(self, centre: bool, whitening: float | None, length: float | None, project: bool = False) -> Preparation:
        """Returns a layer.

        Args:
            whitening: The ridge added to the covariance, in mean eigenvalues, or None.
            project: Whether to keep, after whitening, only the directions in which the classes' means differ.
        """
        centre = centre or whitening is not None
        whitener = None if whitening is None else self._whitener(whitening, project)
        rank = None if whitener is None or whitener.shape[1] == self._rows.width else whitener.shape[1]
        layer = self._unfitted(centre=centre, whiten=whitener is not None, lift=self._lift, rank=rank)
        if whitener is not None:
            layer.whitener.assign(whitener)
            layer.mean.assign(self._second_moments.mean_of_classes)
        elif centre:
            layer.mean.assign(self._moments(with_outer=False).mean_of_classes)
        if self._lift:
            some = layer.apply(self._rows.some(_MEASURED_ROWS))
            layer.height.assign(np.sqrt(np.square(some[:, :-1]).sum(axis=1).mean()) or 1.0)
        layer.length = length
        return layer

    def _whitener(self, whitening: float, project: bool) -> np.ndarray:
        values, vectors = self._eigen
        ridge = whitening * values.mean() if values.mean() > 1e-9 else 1.0
        whitener, measured = (vectors / np.sqrt(values + ridge)) @ vectors.T, self._second_moments
        classes = np.flatnonzero(measured.counts)
        if not project or not _MIN_RANK <= len(classes) < self._rows.width:
            return whitener
        means = (measured.means_of(classes) - measured.mean_of_classes) @ whitener
        return whitener @ np.linalg.svd(means, full_matrices=False)[2][:-1].T  # Centred means span one direction fewer.

    def _unfitted(self, **steps: Any) -> Preparation:
        layer = Preparation(self._rows.width, self._standardise, self.power, deviation=bool(self._normal), **steps)
        if self._normal:
            layer.median.assign(self._normal[0])
            layer.median_distance.assign(self._normal[1])
        if self._standardise:
            layer.column_mean.assign(self._column_mean)
            # A column that never varied in training taught nothing, so it is ignored.
            layer.column_scale.assign(
                np.divide(1, self._deviation, np.zeros(self._rows.width), where=self._deviation > 0)
            )
        return layer

    def _moments(self, with_outer: bool) -> Moments:
        uncentred = self._unfitted(centre=True)
        return moments(self._rows, self._labels, int(self._labels.max()) + 1, with_outer, uncentred.apply)

    @cached_property
    def _second_moments(self) -> Moments:
        return self._moments(with_outer=True)

    @cached_property
    def _eigen(self) -> tuple[np.ndarray, np.ndarray]:
        return eigen(self._second_moments.within_class_covariance)
