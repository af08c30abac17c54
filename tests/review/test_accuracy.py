import numpy as np
import pytest
from nearest_mean import made_up, review_of, settle
from scipy.stats import hypergeom

from tfzsl.review.accuracy import _most
from tfzsl.review.heap import Heap


def answer(review, truth, count, only_checks=False, skips=()):
    for number in range(count):
        photo, how = review.question(only_checks)
        review.answer([photo], how, "skipped" if number in skips else "class", truth[photo])
        if number % 10 == 9:
            review.learn_more()
    return settle(review)


def share_right(review, truth):
    return sum(truth[photo] == name for name, some in review.sorted_heap().items() for photo in some) / len(truth)


@pytest.mark.parametrize(("found", "size", "others"), [(0, 30, 800), (3, 30, 50), (20, 100, 50), (4, 5, 1000)])
def test_the_bound_is_the_most_that_a_hypergeometric_test_allows(found, size, others):
    allowed = hypergeom.cdf(found, size + others, found + np.arange(others + 1), size) > 0.025
    assert _most(found, size, others) == np.flatnonzero(allowed)[-1]


def test_each_check_is_judged_by_a_classifier_that_lacks_its_label():
    classifier, heap, truth = made_up(0, 60, 6)
    review = review_of(classifier, heap)
    for photo in range(20):  # With the label, a class of one photo would always get that photo.
        review.answer([photo], "random", "class", f"only photo {photo}")
    assert all(review.learnt.best(photo) == f"only photo {photo}" for photo in range(20) if settle(review))
    assert review.accuracy().share == pytest.approx(20 / 60)


@pytest.mark.parametrize(
    ("photos", "classes", "steps"),
    [
        (300, 12, [(60, False)]),
        (300, 12, [(50, False, [at for at in range(50) if at % 5 < 4]), (40, True)]),
        (90, 8, [(60, True)]),
        (70, 8, [(60, False)]),
        (300, 2, [(60, False)]),
    ],
    ids=["plain", "many skips", "only checks", "nearly all answered", "two classes"],
)
def test_the_interval_holds_the_truth(photos, classes, steps):
    held = []
    for seed in range(15):
        classifier, heap, truth = made_up(seed, photos, classes)
        review = review_of(classifier, heap)
        for step in steps:
            answer(review, truth, *step)
        stated = review.accuracy()
        held.append(stated.low - 1e-9 <= share_right(review, truth) <= stated.high + 1e-9)
        assert stated.low <= stated.share <= stated.high < stated.low + 0.6
    assert sum(held) >= 13


def test_the_figure_stays_and_its_checks_only_grow_whatever_is_answered_or_picked():
    classifier, heap, truth = made_up(1, 120, 8)
    review, counts = answer(review_of(classifier, heap), truth, 25), []
    for number in range(25):
        for photo in (number, 119 - 2 * number, 118 - 2 * number):
            review.answer([photo], "picked", "class", truth[photo])
        photo, how = review.question()
        review.answer([photo], how, "class", truth[photo])
        counts.append(review.accuracy().checks)
        review.learn_more()
    assert counts == sorted(counts) and counts[0] == 5 and counts[-1] >= 9


def test_a_restart_gives_the_same_figure_and_question(tmp_path):
    classifier, heap, truth = made_up(2, 100, 6)
    review = answer(review_of(classifier, heap, tmp_path), truth, 32)
    again = settle(review_of(classifier, heap, tmp_path))
    assert (again.accuracy(), again.question()) == (review.accuracy(), review.question())


def test_questions_asked_while_the_heap_is_read_take_no_check_out_of_the_sample():
    classifier, heap, truth = made_up(3, 200, 6)
    read = [(Heap(heap.paths[:30], heap.rows.take(np.arange(30)), heap.digests[:30]), False)]
    review = answer(review_of(classifier, heap, read=lambda: read[-1]), truth, 25)
    read.append((heap, True))
    assert review.is_learning and len(settle(review).heap) == 200 and not review.standing.asked
    assert review.question().how == "asked"


def test_with_a_precision_it_asks_the_checks_that_prove_it_and_then_hard_questions():
    classifier, heap, truth = made_up(4, 400, 4, spread=1.5)
    review, hows = review_of(classifier, heap, precision=0.9), []
    while "asked" not in hows:
        hows.append(settle(review).question().how)
        answer(review, truth, 1)
    proof = review.proof()
    assert 25 <= hows.count("random") < 100 and proof.accepted > 250
    is_open = [photo for photo in range(400) if heap.keys[photo] not in review.standing.known]
    accepted = [photo for photo in is_open if review.learnt.guesses.probabilities[photo, 0] >= proof.threshold]
    assert np.mean([review.learnt.best(photo) == truth[photo] for photo in accepted]) >= 0.9
