import numpy as np
import pytest
import scipy.stats

from tfzsl.evaluation.intervals import estimates

RANDOM = np.random.default_rng(0)
UNSEEN, SEEN = RANDOM.uniform(20, 70, 50), RANDOM.uniform(60, 100, 150)


def model(*seeds, seen=SEEN, samples=10_000):
    runs = [{"t1": each, "u": each, "s": seen} for each in seeds]
    return estimates(runs, np.full(len(seeds[0]), samples), np.full(len(seen), samples))


def test_t1_matches_scipys_t_tests():
    first, second = np.array([40.0, 55, 61, 48]), np.array([35.0, 58, 49, 41])
    own, other = model(first)["t1"], model(second)["t1"]
    assert own.interval() == pytest.approx(scipy.stats.ttest_1samp(first, 0).confidence_interval())
    assert own.interval_over(other) == pytest.approx(scipy.stats.ttest_rel(first, second).confidence_interval())


def test_h_matches_scipys_bootstrap_with_many_classes():
    def harmonic(u, s, axis):
        return scipy.stats.hmean([u.mean(axis), s.mean(axis)])

    expected = scipy.stats.bootstrap([UNSEEN, SEEN], harmonic, method="percentile", rng=1).confidence_interval
    found = model(UNSEEN)["h"].interval()
    assert np.mean(found) == pytest.approx(harmonic(UNSEEN, SEEN, 0))
    # With 50 classes, a bootstrap is known to be 3.5% narrower than a t-interval.
    assert np.ptp(found) == pytest.approx(1.035 * np.ptp(expected), rel=0.03)


def test_pairing_finds_a_small_steady_gain_and_not_one_that_seeds_undo():
    base = model(*[UNSEEN] * 3)["t1"]
    assert model(*[UNSEEN + 0.5] * 3)["t1"].interval_over(base) == pytest.approx((0.5, 0.5), abs=0.03)
    assert not model(UNSEEN + 4, UNSEEN - 3, UNSEEN + 0.5)["t1"].interval_over(base).excludes_zero
    assert not base.interval_over(base).excludes_zero


def test_a_few_samples_prove_nothing_and_one_class_gives_no_interval():
    perfect, one_short = (model([accuracy] * 3, samples=5)["t1"] for accuracy in (100.0, 80.0))
    assert not perfect.interval_over(one_short).excludes_zero
    assert 80 < perfect.interval().low < 90 and perfect.interval().high == 100
    assert model([50.0])["t1"].interval() is None


@pytest.mark.parametrize(("classes", "seeds"), [(3, 1), (5, 1), (10, 3)])
def test_equal_models_are_seldom_called_different(classes, seeds):
    random, called = np.random.default_rng(1), []
    for _ in range(1000):
        shares = random.uniform(0.3, 0.7, classes) + random.uniform(-0.2, 0.2, (2, 1, classes))
        first, second = (model(*each, samples=50) for each in 2.0 * random.binomial(50, shares, (2, seeds, classes)))
        called.append([first[name].interval_over(second[name]).excludes_zero for name in ("t1", "h")])
    assert np.mean(called, axis=0).max() <= 0.07
