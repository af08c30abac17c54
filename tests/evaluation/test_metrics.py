import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outcomes import small_outcome
from sklearn.metrics import recall_score, roc_auc_score

import tfzsl
from tfzsl.evaluation.metrics import ScoredSamples, harmonic_mean, per_class_accuracy, seen_unseen_curve, summarise

SEEN, CLASSES = 3, 6


def scored_of(scores, labels):
    seen, unseen = scores[:, :SEEN], scores[:, SEEN:]
    return ScoredSamples(labels, labels < SEEN, seen.argmax(1), SEEN + unseen.argmax(1), seen.max(1) - unseen.max(1))


def naive_accuracy(scores, labels, true_classes, candidates, penalty):
    shares = []
    for true in true_classes:
        rows = [row for row, label in zip(scores, labels, strict=True) if label == true]
        winners = [max(candidates, key=lambda c, row=row: row[c] - penalty * (c < SEEN)) for row in rows]
        if rows:
            shares.append(winners.count(true) / len(rows))
    return 100 * sum(shares) / len(shares)


def naive_u_and_s(scores, labels, penalty):
    groups = range(SEEN, CLASSES), range(SEEN)
    return tuple(naive_accuracy(scores, labels, group, range(CLASSES), penalty) for group in groups)


@st.composite
def scored_samples(draw):
    """Whole-number scores, so that ties are common, with at least one seen and one unseen sample."""
    labels = np.array([0, SEEN, *draw(st.lists(st.integers(0, CLASSES - 1), max_size=25))])
    scores = np.random.default_rng(draw(st.integers(0, 999))).integers(-3, 4, (len(labels), CLASSES))
    return scores + 2.0 * np.eye(CLASSES)[labels], labels


def test_figures_worked_out_on_paper():
    figures = summarise(small_outcome().scored, 0.5)
    # The curve's corners are (0, 100), (12.5, 100), (12.5, 75), (75, 75) and (75, 0).
    area = (12.5 * 100 + 62.5 * 75) / 100
    assert figures == pytest.approx({"t1": 75, "u": 12.5, "s": 75, "h": 2 * 12.5 * 75 / 87.5, "ausuc": area})


def test_a_large_class_counts_no_more_than_a_small_one():
    assert per_class_accuracy(np.array([7] * 9 + [2]), np.full(10, 7)) == pytest.approx(50)


def test_accuracy_is_macro_recall_over_the_classes_present():
    random = np.random.default_rng(0)
    labels, predictions = random.choice([1, 4, 5], 300, p=[0.7, 0.2, 0.1]), random.integers(7, size=300)
    recall = recall_score(labels, predictions, labels=[1, 4, 5], average="macro")
    assert per_class_accuracy(labels, predictions) == pytest.approx(100 * recall)


def test_area_is_the_roc_area_when_only_the_group_can_be_wrong():
    is_seen = np.arange(200) < 70
    margin = np.random.default_rng(0).normal(is_seen).round(1)
    scored = ScoredSamples(1 - is_seen, is_seen, np.zeros(200, int), np.ones(200, int), margin)
    assert seen_unseen_curve(scored).area == pytest.approx(100 * roc_auc_score(is_seen, margin))


@given(scored_samples(), st.integers(-8, 8))
def test_figures_match_a_loop_over_all_scores(samples, halves):
    figures = summarise(scored_of(*samples), halves / 2)
    u, s = naive_u_and_s(*samples, halves / 2)
    t1 = naive_accuracy(*samples, range(SEEN, CLASSES), range(SEEN, CLASSES), 0)
    h = 2 / (1 / u + 1 / s) if u and s else 0
    assert [figures[key] for key in ("t1", "u", "s", "h")] == pytest.approx([t1, u, s, h])


@given(scored_samples())
def test_curve_matches_a_sweep_of_the_penalty(samples):
    curve = seen_unseen_curve(scored_of(*samples))
    expected = [naive_u_and_s(*samples, penalty) for penalty in curve.penalties]
    np.testing.assert_allclose(np.stack([curve.u, curve.s], axis=1), expected, atol=1e-9)
    u, s = np.array([naive_u_and_s(*samples, penalty) for penalty in np.arange(-9.5, 10)]).T
    assert curve.area == pytest.approx(np.diff(u) @ (s[1:] + s[:-1]) / 200)


@given(scored_samples(), st.sampled_from([2.0**-30, 2.0**30]), st.integers(-5, 5))
def test_area_ignores_the_scale_of_scores_and_a_bias_towards_seen_classes(samples, scale, bias):
    scores, labels = samples
    changed = scale * (scores + bias * (np.arange(CLASSES) < SEEN))
    area = seen_unseen_curve(scored_of(scores, labels)).area
    assert seen_unseen_curve(scored_of(changed, labels)).area == pytest.approx(area)


@given(scored_samples())
def test_repeating_a_class_changes_nothing(samples):
    scores, labels = samples
    rows = np.concatenate([np.flatnonzero(labels == SEEN), np.arange(len(labels))])
    assert summarise(scored_of(scores[rows], labels[rows]), 1) == pytest.approx(summarise(scored_of(*samples), 1))


def test_a_penalty_from_the_curve_separates_neighbouring_float32_margins():
    margin = np.array([1, np.nextafter(np.float32(1), np.float32(2))], np.float32)
    scored = ScoredSamples(np.array([1, 0]), np.array([False, True]), np.zeros(2, int), np.ones(2, int), margin)
    curve = seen_unseen_curve(scored)
    assert summarise(scored, float(curve.penalties[curve.h.argmax()]))["h"] == pytest.approx(100)


def test_h_between_and_beyond_the_curves_penalties():
    curve = seen_unseen_curve(small_outcome().scored)
    assert curve.h_at(np.array([-99, 1.25, 2, 99])) == pytest.approx([0, (150 / 7 + 75) / 2, 75, 0])


def test_figures_that_lack_samples_are_none():
    nothing = dict.fromkeys(("t1", "u", "s", "h", "ausuc"))
    assert summarise(small_outcome(keep=slice(4, None)).scored, 0) == nothing | {"t1": 75}
    assert summarise(small_outcome(keep=slice(4)).scored, 0) == nothing


def test_harmonic_mean_of_zeros_is_zero():
    assert harmonic_mean(0.0, 0.0) == 0


def test_public_metrics_from_a_score_matrix_worked_out_on_paper():
    scores = [[5, 1, 0], [3, 2.5, 0], [3, 1, 2.5], [9, 0, 1]]
    figures = tfzsl.zero_shot_metrics(scores, [0, 1, 1, 2], [True, False, False], penalty=1)
    assert [figures[name] for name in ("t1", "u", "s", "h")] == pytest.approx([75, 25, 100, 40])
    with pytest.raises(tfzsl.InputError, match="one boolean for each class"):
        tfzsl.zero_shot_metrics(scores, [0, 1, 1, 2], [0])
