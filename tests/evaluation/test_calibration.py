import numpy as np
import pytest

from tfzsl.evaluation.metrics import ScoredSamples
from tfzsl.evaluation.penalty import choose_penalty


def scored(seen_margins, unseen_margins):
    """Every sample is right within its own group, so only the penalty decides."""
    labels = np.repeat([0, 1], [len(seen_margins), len(unseen_margins)])
    margins = np.concatenate([seen_margins, unseen_margins])
    return ScoredSamples(labels, labels == 0, np.zeros_like(labels), np.ones_like(labels), margins)


def test_the_penalty_falls_between_symmetric_groups():
    random = np.random.default_rng(0)
    folds = [scored(random.normal(5, 1, 2000), random.normal(3, 1, 2000)) for _ in range(2)]
    assert choose_penalty(folds) == pytest.approx(4, abs=0.05)


def test_without_seen_samples_there_is_no_penalty():
    assert choose_penalty([scored([], [1.0, 2.0])]) == 0
