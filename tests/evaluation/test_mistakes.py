from dataclasses import replace

import numpy as np
from outcomes import large_outcome, small_outcome
from sklearn.metrics import confusion_matrix

from tfzsl.evaluation.mistakes import Confusion, Mistakes


def test_tallies_worked_out_on_paper():
    mistakes = small_outcome().mistakes
    assert mistakes.accuracy.tolist() == [100, 50, 0, 25, 0, 0]
    assert mistakes.correct_in_group.tolist() == [2, 2, 0, 4, 1, 0]
    assert (mistakes.worst_first(True).tolist(), mistakes.worst_first(False).tolist()) == ([1, 0], [4, 3])
    assert mistakes.confusions()[:2] == [Confusion(3, 0, 3), Confusion(1, 3, 1)]
    assert mistakes.attractors().tolist() == [0]


def test_at_an_infinite_penalty_only_unseen_classes_compete_as_in_t1():
    scored = small_outcome(keep=slice(4, None)).scored
    assert Mistakes(scored, np.inf, np.arange(6) < 3).confusions() == [Confusion(4, 5, 1)]


def test_pairs_of_high_int32_classes_do_not_overflow():
    outcome = small_outcome()
    moved = {key: getattr(outcome.scored, key).astype(np.int32) + 99_000 for key in ("labels", "seen_class")}
    seen = np.arange(99_006) < 99_003
    assert Mistakes(replace(outcome.scored, **moved), -9, seen).confusions()[0] == Confusion(99_003, 99_000, 4)


def test_shares_match_scikit_learn_when_classes_share_cells():
    mistakes = large_outcome(classes=30, samples=900).mistakes
    expected = confusion_matrix(mistakes.labels // 3, mistakes.predictions // 3, normalize="true")
    np.testing.assert_allclose(mistakes.shares(np.arange(30) // 3), 100 * expected)


def test_shares_count_samples_lost_to_classes_left_out():
    shares = small_outcome().mistakes.shares(np.array([-1, 0, 1, 2, -1, -1]))
    np.testing.assert_array_equal(shares, [[50, 0, 50], [np.nan] * 3, [0, 0, 25]])
