import numpy as np
import scipy.stats

from tfzsl.evaluation.bootstrap import interval, redrawn

RANDOM = np.random.default_rng(0)
UNSEEN, SEEN = RANDOM.uniform(20, 90, 50), RANDOM.uniform(40, 100, 150)


def run(shift=0.0):
    return {"t1": (UNSEEN + shift).tolist(), "u": (UNSEEN + shift).tolist(), "s": SEEN.tolist()}


def test_intervals_match_scipys_bootstrap():
    def harmonic(u, s):
        return scipy.stats.hmean([u.mean(), s.mean()])

    for name, samples, statistic in (("t1", [UNSEEN], np.mean), ("h", [UNSEEN, SEEN], harmonic)):
        expected = scipy.stats.bootstrap(samples, statistic, n_resamples=2000, method="percentile", rng=1)
        np.testing.assert_allclose(interval(redrawn([run()])[name]), expected.confidence_interval, atol=0.6)


def test_pairing_finds_a_small_steady_gain_and_not_one_that_seeds_undo():
    base = redrawn([run()] * 3)["t1"]
    assert interval(redrawn([run(0.5)] * 3)["t1"] - base) == (0.5, 0.5)
    assert not interval(redrawn([run(4), run(-3), run(0.5)])["t1"] - base).excludes_zero
    assert not interval(base - base).excludes_zero
