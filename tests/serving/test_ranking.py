import numpy as np
import pytest
import tensorflow as tf
from tfzsl.serving.ranking import Calibration

from tfzsl.models import ICINESS, SSAE
from tfzsl.serving import ranking

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize("hidden", [1, 6])
def test_blocks_give_the_ranking_of_the_whole_matrix(k, hidden, monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 30 * hidden)
    model = ICINESS(np.eye(2), 2, fusion_units=(6,)) if hidden > 1 else SSAE(np.eye(2), 6, hidden_units=1)
    samples, classes = (tf.constant(RANDOM.normal(size=(count, 6)), tf.float32) for count in (11, 23))
    whole, sizes, score = model.score(samples, classes).numpy(), [], model.score
    monkeypatch.setattr(model, "score", lambda rows, block: sizes.append(len(rows) * len(block)) or score(rows, block))
    scores, indices = ranking.top_classes(model, samples, classes, k)
    np.testing.assert_array_equal(indices, np.argsort(-whole)[:, :k])
    np.testing.assert_allclose(scores, -np.sort(-whole)[:, :k], atol=1e-5)
    np.testing.assert_allclose(ranking.all_scores(model, samples, classes), whole, atol=1e-5)
    assert max(sizes) <= 30


def test_the_penalty_follows_the_sigmoid_and_saturated_scores_keep_their_order():
    model, one = SSAE(np.eye(2), 1, hidden_units=1), tf.constant([[1.0]])
    seen, unseen = tf.constant([[40.0], [50.0]]), tf.constant([[0.0], [30.0], [35.0]])
    scores, indices = ranking.calibrated_top(model, one, seen, unseen, Calibration(0.1, sigmoid=True), 5)
    np.testing.assert_array_equal(indices, [[4, 3, 1, 0, 2]])
    np.testing.assert_allclose(scores, [[1, 1, 0.9, 0.9, 0.5]])
