"""Chooses the seen-class penalty on validation samples."""

from collections.abc import Sequence

import numpy as np

from tfzsl.evaluation.metrics import ScoredSamples, seen_unseen_curve

_GRID_POINTS = 2000
_PLATEAU = 0.95


def choose_penalty(scored_folds: Sequence[ScoredSamples]) -> float:
    """Returns the centre of the penalties whose H, averaged over the folds, is near the best.

    The single best penalty follows the noise of a few samples, and the centre of the plateau does not.
    """
    curves = [seen_unseen_curve(scored) for scored in scored_folds if scored.is_seen.any()]
    if not curves:
        return 0.0
    penalties = np.linspace(min(c.penalties[0] for c in curves), max(c.penalties[-1] for c in curves), _GRID_POINTS)
    h = np.mean([curve.h_at(penalties) for curve in curves], axis=0)
    if not h.any():
        return 0.0
    return float(np.average(penalties, weights=np.maximum(h - _PLATEAU * h.max(), 0)))
