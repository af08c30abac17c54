"""The learner on made-up features, whose names range from telling to misleading."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from tfzsl.data.rows import Rows
from tfzsl.learning.heap import HeapSums, heap_space
from tfzsl.learning.held_out import Checks, HeldOut
from tfzsl.learning.learner import Labelled, Start, learn
from tfzsl.learning.space import ClassSums, reach, trust, unit
from tfzsl.learning.strengths import Described, Strengths, Trial, fitted, kinds_of
from tfzsl.learning.thresholds import Wins

CLASSES, WIDTH, EACH = 9, 96, 60
NAMES = {"telling": 0.75, "vague": 0.3, "misleading": -0.1}


class Photos:
    """Classes around one centre, as a backbone gives them. The first half of each class may be labelled."""

    def __init__(self, names, seed=0, noise=2.2):
        random = np.random.default_rng(seed)
        means = random.normal(size=(CLASSES, WIDTH))
        self.labels = np.tile(np.arange(CLASSES), EACH)
        rows = 3 * random.normal(size=WIDTH) + means[self.labels] + noise * random.normal(size=(CLASSES * EACH, WIDTH))
        self.points = unit(rows)
        texts = unit(NAMES[names] * means + (1 - abs(NAMES[names])) * random.normal(size=means.shape))
        self.scores = ((self.points - self.points.mean(axis=0)) @ texts.T).astype("f")
        self.given, self.tested = np.split(np.arange(len(rows)), 2)

    def each(self, count, classes=range(CLASSES)):
        return np.flatnonzero(np.isin(self.labels[: count * CLASSES], classes))

    def described(self, photos):
        baseline = self.scores[photos].mean(axis=1, keepdims=True)
        return Described(self.points[photos], self.scores[photos] - baseline, baseline)

    def learn(self, photos, heap=None, labels=None, groups=None, is_described=None):
        self.is_described = np.ones(CLASSES, bool) if is_described is None else is_described
        nothing = ClassSums.of(Rows(self.points), self.labels[:0], CLASSES)
        start, keys = Start(Strengths(0.02), nothing, Wins.described(np.empty(0), np.empty(0))), photos.astype("u8")
        labels, groups = self.labels[photos] if labels is None else labels, keys if groups is None else groups
        examples = Labelled(self.described(photos), labels, keys, groups, np.full(len(photos), -1))
        seen, heap = np.zeros(CLASSES, bool), None if heap is None else self.described(heap)
        self.learnt, self.members = learn(start, seen, self.is_described, examples, heap)
        return self

    def probabilities(self, photos):
        learnt, samples = self.learnt, self.described(photos)
        kinds = kinds_of(np.zeros(CLASSES, bool), self.is_described)
        logits = Trial.of(samples, learnt.photos, kinds).logits(learnt.strengths)
        if learnt.heap:
            logits = learnt.heap_weights.logits(learnt.heap.space(samples.points), logits)
        return softmax(logits * learnt.strengths.temperature / learnt.temperature, axis=1)

    def accuracy(self, photos=None):
        photos = self.tested if photos is None else photos
        return 100 * np.mean(self.probabilities(photos).argmax(axis=1) == self.labels[photos])

    def by_name(self, photos=None):
        photos = self.tested if photos is None else photos
        return 100 * np.mean(self.scores[photos].argmax(axis=1) == self.labels[photos])

    def by_nearest_mean(self, photos):
        classes, centre = np.unique(self.labels[photos]), self.points[photos].mean(axis=0)
        means = np.array([self.points[photos][self.labels[photos] == each].mean(axis=0) for each in classes])
        nearest = classes[((self.points[self.tested] - centre) @ unit(means - centre).T).argmax(axis=1)]
        return 100 * np.mean(nearest == self.labels[self.tested])


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("chosen", ["1 each", "4 each", "the whole half", "twice as many as classes"])
def test_examples_do_about_as_well_as_the_better_of_names_and_photos_alone(names, chosen):
    def accuracies(seed):
        photos = Photos(names, seed)
        at_random = np.random.default_rng(seed).permutation(photos.given)[: 2 * CLASSES]
        choices = {"1 each": photos.each(1), "4 each": photos.each(4), "the whole half": photos.given}
        given = choices.get(chosen, at_random)
        return photos.learn(given).accuracy(), photos.by_name(), photos.by_nearest_mean(given)

    together, *alone = np.mean([accuracies(seed) for seed in range(4)], axis=0)
    assert together > max(alone) - 5


def test_names_and_photos_together_beat_either():
    photos = Photos("vague", noise=2.8)
    assert photos.learn(given := photos.each(2)).accuracy() > max(photos.by_name(), photos.by_nearest_mean(given)) + 3


def test_one_example_a_class_shows_that_names_mislead():
    telling, misleading = (Photos(names).learn(np.arange(CLASSES)).learnt for names in ("telling", "misleading"))
    assert misleading.strengths.temperature > 4 * telling.strengths.temperature
    assert telling.sure_above is None and not telling.held_out.is_fair.any()


@pytest.mark.parametrize(("names", "gain"), [("telling", -1), ("vague", 3), ("misleading", 15)])
def test_examples_of_a_third_of_the_classes_do_no_harm(names, gain):
    photos = Photos(names)
    assert photos.learn(photos.each(4, [0, 1, 2])).accuracy() >= photos.by_name() + gain


def test_five_examples_mend_the_worst_class_on_average():
    def gains(names, seed):
        photos = Photos(names, seed, noise=1.5)
        of_class = [photos.tested[photos.labels[photos.tested] == label] for label in range(CLASSES)]
        worst = np.argmin([photos.by_name(own) for own in of_class])
        photos.learn(photos.each(5, [worst]))
        return [photos.accuracy(among) - photos.by_name(among) for among in (of_class[worst], photos.tested)]

    on_it, overall = np.mean([gains(names, seed) for names in ("vague", "misleading") for seed in range(4)], axis=0)
    assert on_it > 20 and overall > -1


def test_a_class_with_one_photo_and_no_name_wins_its_like_and_few_others():
    photos, own = Photos("telling", noise=1.25), np.arange(CLASSES, CLASSES * EACH, CLASSES)
    assert photos.learn(np.array([0]), is_described=np.arange(CLASSES) > 0).accuracy(own) > 50
    assert photos.accuracy(own + 1) > 90


@pytest.mark.parametrize("names", ["vague", "misleading"])
def test_a_heap_adds_to_one_example_a_class(names):
    photos = Photos(names, noise=1.8)
    alone = photos.learn(photos.each(1)).accuracy()
    assert photos.learn(photos.each(1), photos.given[CLASSES:]).accuracy() > alone + 5


@pytest.mark.parametrize("names", ["telling", "vague"])
def test_a_heap_of_a_third_of_the_classes_does_no_harm(names):
    photos = Photos(names, noise=1.5)
    photos.learn(photos.given[:0], heap := np.flatnonzero(photos.labels < 3))
    assert photos.accuracy(heap) >= photos.by_name(heap) - 1 and photos.accuracy() >= photos.by_name() - 1


def test_a_heap_counts_less_where_the_examples_show_that_it_hurts():
    """The heap falls into clumps that have nothing to do with the classes."""
    photos, random = Photos("telling", noise=3.0), np.random.default_rng(2)
    assert photos.learn(photos.each(10), photos.given[10 * CLASSES :]).learnt.heap.use > 0.5
    clumps = random.normal(size=(CLASSES, WIDTH))[random.integers(CLASSES, size=len(photos.labels))]
    photos.points = unit(photos.points + 0.2 * clumps)
    alone = photos.learn(photos.each(10)).accuracy()
    assert photos.learn(photos.each(10), photos.given[10 * CLASSES :]).learnt.heap.use < 0.3
    assert photos.accuracy() > alone - 2


def test_a_member_is_scored_as_by_sums_that_lack_it(monkeypatch):
    monkeypatch.setattr("tfzsl.learning.constants.HEAP_ROUNDS", 1)
    photos = Photos("telling")
    nothing, before = ClassSums.of(Rows(photos.points), photos.labels[:0], CLASSES), photos.scores[:45] / 0.02
    points = (space := heap_space(photos.points[:45], nothing))(photos.points[:45])
    heap, gains = HeapSums.of(space, points, before, nothing)
    for member in (0, 17):
        shares = softmax(before[member])
        less = replace(heap, sums=heap.sums - np.outer(shares, points[member]), counts=heap.counts - shares)
        expected = less.weights(nothing).logits(points[[member]], before[[member]])
        found = heap.weights(nothing).logits(points[[member]], before[[member]], gains[[member]])
        np.testing.assert_allclose(found, expected, atol=2e-3)
        assert gains[member].max() > 0.5


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("count", [4, 16])
def test_confidence_the_stated_accuracy_and_sure_hold_on_fresh_photos(names, count):
    photos = Photos(names, seed=3)
    chances, learnt = photos.learn(photos.each(count)).probabilities(photos.tested), photos.learnt
    assert 100 * chances.max(axis=1).mean() == pytest.approx(photos.accuracy(), abs=7 if count == 4 else 4)
    assert 100 * learnt.held_out.is_right.mean() == pytest.approx(photos.accuracy(), abs=15 if count == 4 else 5)
    is_sure = chances.max(axis=1) >= (learnt.sure_above or 2)
    assert (count == 4 or is_sure.mean() > 0.5) and (not is_sure.any() or photos.accuracy(photos.tested[is_sure]) > 90)


def test_copies_do_not_vouch_for_arbitrary_labels():
    photos, originals = Photos("misleading"), np.repeat(np.arange(54), 3)
    labels = np.random.default_rng(0).permutation(np.arange(54) % CLASSES)[originals]
    learnt = photos.learn(originals, labels=labels, groups=originals.astype("u8")).learnt
    assert learnt.held_out.is_right.mean() < 0.3 and learnt.sure_above is None
    assert (
        photos.learn(originals, labels=labels, groups=np.arange(162, dtype="u8")).learnt.held_out.is_right.mean() > 0.6
    )


def test_swapped_labels_are_the_suspects():
    photos = Photos("vague", noise=1.5)
    labels = photos.labels[given := photos.each(12)].copy()
    labels[[3, 40, 77]] = (labels[[3, 40, 77]] + 1) % CLASSES
    suspects = photos.learn(given, labels=labels).learnt.held_out.suspects()
    assert {each.place: each.suggested for each in suspects} == {3: 3, 40: 4, 77: 5}
    assert [each.doubt for each in suspects] == sorted((each.doubt for each in suspects), reverse=True)


def test_sure_takes_enough_right_answers():
    """With no error, 80% confidence in a precision of 0.9 takes log(0.2) / log(0.9), or 15.3 checks."""

    def sure_above(right, wrong=0):
        is_right = np.arange(right + wrong) < right
        return Checks(np.where(is_right, 0.97, 0.85), is_right, np.ones(right + wrong)).sure_above()

    assert (sure_above(15), sure_above(16), sure_above(16, 4)) == (None, 0.8, 0.9)


def test_a_suspect_is_unlikely_beside_the_best_class_and_beside_a_guess():
    chances = [[0.6, 0.1, 0.2, 0.1], [0.7, 0.14, 0.1, 0.06], [0.3, 0.1, 0.3, 0.3], [0.1, 0.05, 0.15, 0.7]]
    suspects = HeldOut.of(np.log(chances), np.ones(4, int), np.arange(4), np.ones(4, bool)).suspects()
    assert suspects == [(3, 1, 3, pytest.approx(np.log(5))), (0, 1, 0, pytest.approx(np.log(2.5)))]


def test_the_fit_finds_the_strengths_that_drew_the_labels():
    random, shape = np.random.default_rng(0), (6000, 6)
    counts, kinds = random.choice([0, 1, 5, 30], shape).astype("f"), np.broadcast_to(np.arange(6) % 3, shape)
    above, cosines, column = random.normal(0, 2, shape), random.normal(0, 0.15, shape), np.zeros((6000, 1))
    trial = Trial(above, cosines, counts, kinds, column + 0.2, column, column[:, 0], np.zeros(6000, int), np.ones(6000))
    true = Strengths(1.0, np.array([0.6, 0.2, 0.4]), np.array([5.0, 15, 8]), np.array([0.3, 0.1, -0.1]), 1.0)
    labels = (trial.logits(true) + random.gumbel(size=shape)).argmax(axis=1)
    found = fitted(Strengths(1.0), replace(trial, labels=labels))
    np.testing.assert_allclose([*found.fade, *found.bar], [*true.fade, *true.bar], atol=0.1)
    np.testing.assert_allclose([*found.match, found.offset], [*true.match, true.offset], rtol=0.15)


def test_trust_and_reach_describe_the_mean_of_simulated_photos():
    random = np.random.default_rng(0)
    photos = np.sqrt(0.4) * random.normal(size=(50, 1, 2000)) + np.sqrt(0.6) * random.normal(size=(50, 5, 2000))
    cosine = np.mean(np.sum(unit(photos[:, 0]) * unit(photos[:, 1:].mean(axis=1)), axis=1))
    assert cosine * reach(trust(np.array(4))) == pytest.approx(trust(np.array(4)), abs=0.01)


def test_sums_add_up_and_come_apart_as_their_samples_do():
    photos = Photos("vague")
    first, second, both = (
        ClassSums.of(Rows(photos.points[part]), photos.labels[part], CLASSES)
        for part in (slice(5), slice(5, 40), slice(40))
    )
    apart = photos.points[:40] - both.means[photos.labels[:40]]
    np.testing.assert_allclose((first + second).scatter, apart.T @ apart, atol=1e-5)
    np.testing.assert_allclose(both.less(photos.points[:5], photos.labels[:5]).means, second.means, atol=1e-6)
    assert (first + second).freedom == 40 - CLASSES


def test_each_class_loses_about_the_rate_however_low_and_varied_its_scores():
    random, centres, spreads = np.random.default_rng(0), np.array([5.0, 5, 5, 2]), np.array([1.0, 1, 1, 2])
    classes = np.repeat(np.arange(4), 400)
    wins = Wins.described(random.normal(centres[classes], spreads[classes]), np.ones(1600))
    none = np.zeros(4, int)
    thresholds = replace(wins, classes=classes).thresholds(0.1, Strengths(1.0), 0.0, (none > 0, none, none == 0), False)
    lost = (random.normal(centres, spreads, (5000, 4)) < thresholds).mean(axis=0)
    assert lost.min() > 0.07 and lost.max() < 0.13
