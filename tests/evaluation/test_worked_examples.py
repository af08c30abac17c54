"""Small cases, worked out on paper, for the figures that people read and act on."""

import numpy as np
import pytest
from outcomes import small_outcome
from scipy.stats import binomtest

from tfzsl.evaluation import summary
from tfzsl.evaluation.metrics import ScoredSamples, class_accuracies
from tfzsl.evaluation.penalty import choose_penalty
from tfzsl.evaluation.precision import prove
from tfzsl.evaluation.reliability import RATES, measure


def test_each_classs_part_in_t1_u_and_s():
    assert class_accuracies(small_outcome().scored, 0.5) == {"t1": [100, 50], "u": [25, 0], "s": [100, 50]}


def test_the_penalty_stays_on_the_best_plateau_beside_a_long_lower_one():
    # H is 100 for penalties from 0 to 1, and 67 from there to 9.
    margins = np.add.outer([1, 9, -0.1], np.linspace(0, 0.1, 50)).ravel()
    labels = np.repeat([0, 0, 1], 50)
    scored = ScoredSamples(labels, labels == 0, 0 * labels, 0 * labels + 1, margins)
    assert choose_penalty([scored]) == pytest.approx(0.5, abs=0.05)


def test_reliability_divides_by_the_temperature_and_counts_what_each_rate_loses():
    scores, labels = 2 * np.log([[3, 1], [1, 4], [9, 1], [1, 9]]), np.array([0, 0, 0, 1])
    found = measure(scores, labels, np.array([True, False]), 2.0, lambda rate, _: (np.arange(4) == 1) & (rate > 0.1))
    assert found.confidence == pytest.approx([0.75, 0.8, 0.9, 0.9])
    assert found.lost_seen == pytest.approx([100 / 3 * (rate > 0.1) for rate in RATES]) and not found.lost_unseen.any()
    assert found.right_when_kept.tolist() == [100 if rate > 0.1 else 75 for rate in RATES]


@pytest.mark.parametrize(("right", "count"), [(0, 7), (1, 2), (38, 45), (9, 9)])
def test_the_stated_range_is_scipys_exact_one(right, count):
    assert summary.interval(right, count) == pytest.approx(tuple(binomtest(right, count).proportion_ci()))


def test_the_search_for_a_precise_threshold_ends_at_its_first_failure():
    # Ten errors in 200 checks prove 90% only if that is the first thing asked. Asking on after a failure adds risk.
    checked, heap = np.linspace(1, 0.5, 200), np.linspace(1, 0.5, 100_000)
    assert prove(0.9, heap, checked, np.arange(200) < 190).accepted == 100_000
    assert prove(0.9, heap, checked, np.arange(200) >= 10).accepted == 0
