import numpy as np
import pytest
from scipy.stats import hypergeom

from tfzsl.errors import InputError
from tfzsl.evaluation import precision as module
from tfzsl.evaluation.precision import prove


def faultless(precision, checks, photos=100_000):
    return prove(precision, np.linspace(0.5, 1, photos), np.linspace(0.5, 1, checks), np.ones(checks, bool))


@pytest.mark.parametrize(("precision", "needed"), [(0.9, 29), (0.95, 59), (0.99, 299)])
def test_a_large_heap_needs_the_checks_of_clopper_and_pearson(precision, needed):
    assert faultless(precision, needed).accepted == 100_000
    short = faultless(precision, needed - 1)
    assert (short.accepted, short.threshold, short.more_checks) == (0, np.inf, 1)
    assert needed <= faultless(precision, 0).more_checks <= 1.1 * needed


def test_a_small_heap_is_told_how_many_checks_it_lacks():
    assert "about 49 more checks" in faultless(0.95, 10, photos=20).in_words()


def test_the_bearable_errors_are_those_of_scipys_hypergeometric_test():
    checks, photos = np.random.default_rng(0).integers(1, (300, 600), (60, 2)).T
    expected = [
        max((e for e in range(n // 8) if hypergeom.cdf(e, n + m, e + m // 10 + 1, n) <= 0.05), default=-1)
        for n, m in zip(checks, photos, strict=True)
    ]
    assert module._bearable_errors(0.9, checks, photos).tolist() == expected


def test_only_the_confident_part_is_accepted_when_the_rest_is_wrong():
    checked = np.linspace(1, 0, 200)
    proof = prove(0.9, np.linspace(1, 0, 2000), checked, checked > 0.5)
    assert 0.45 < proof.threshold < 0.55 and proof.accepted == (np.linspace(1, 0, 2000) >= proof.threshold).sum()
    assert proof.more_checks is None and "label the doubtful" in proof.in_words()


def test_equal_probabilities_stand_or_fall_together():
    assert prove(0.9, np.ones(1000), np.ones(100), np.arange(100) < 60).accepted == 0


@pytest.mark.parametrize("errors_of", [lambda p: np.full(len(p), 0.11), lambda p: 0.5 * (1 - p) ** 2])
def test_few_random_reviews_break_the_precision(errors_of, monkeypatch):
    monkeypatch.setattr(module, "_MOST_EFFORT", 0)
    random, broken = np.random.default_rng(1), 0
    for _ in range(300):
        chances = random.random(400)
        is_right = random.random(400) > errors_of(chances)
        accepted = chances[200:] >= prove(0.9, chances[200:], chances[:200], is_right[:200]).threshold
        broken += accepted.any() and is_right[200:][accepted].mean() < 0.9
    assert broken <= 15


@pytest.mark.parametrize("precision", [0, 1, 95, float("nan")])
def test_a_precision_that_cannot_be_proved_is_refused(precision):
    with pytest.raises(InputError, match="above 0 and below 1"):
        faultless(precision, 5)
