from dataclasses import replace

import numpy as np
from outcomes import large_outcome, small_outcome
from sklearn.metrics import confusion_matrix
from tfzsl.reporting.mistakes import Confusion, Mistakes


def test_tallies_worked_out_on_paper():
    mistakes = Mistakes(small_outcome())
    assert mistakes.accuracy.tolist() == [100, 50, 0, 25, 0, 0]
    assert mistakes.correct_in_group.tolist() == [2, 2, 0, 4, 1, 0]
    assert (mistakes.worst_first(True).tolist(), mistakes.worst_first(False).tolist()) == ([1, 0], [4, 3])
    assert mistakes.confusions(2) == [Confusion(3, 0, 3), Confusion(1, 3, 1)]
    assert mistakes.attractors().tolist() == [0]


def test_without_seen_samples_only_unseen_classes_compete_as_in_t1():
    assert Mistakes(small_outcome(keep=slice(4, None))).confusions(9) == [Confusion(4, 5, 1)]


def test_pairs_of_high_int32_classes_do_not_overflow():
    outcome = small_outcome()
    moved = {key: getattr(outcome.scored, key).astype(np.int32) + 99_000 for key in ("labels", "seen_class")}
    seen = np.arange(99_006) < 99_003
    outcome = replace(outcome, scored=replace(outcome.scored, **moved), seen=seen, held_out=np.zeros_like(seen))
    assert Mistakes(replace(outcome, penalty=-9)).confusions(1) == [Confusion(99_003, 99_000, 4)]


def test_shares_match_scikit_learn_when_classes_share_cells():
    mistakes = Mistakes(large_outcome(classes=30, samples=900))
    expected = confusion_matrix(mistakes.labels // 3, mistakes.predictions // 3, normalize="true")
    np.testing.assert_allclose(mistakes.shares(np.arange(30) // 3), 100 * expected)


def test_shares_count_samples_lost_to_classes_left_out():
    shares = Mistakes(small_outcome()).shares(np.array([-1, 0, 1, 2, -1, -1]))
    np.testing.assert_array_equal(shares, [[50, 0, 50], [np.nan] * 3, [0, 0, 25]])
