import numpy as np
import pytest
import tensorflow as tf
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.scorer import Scorer

from tfzsl.models import ICINESS
from tfzsl.models.preparation.layer import Preparation
from tfzsl.serving import compiled_score, ranking

ACTIVATIONS = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "softplus": lambda x: np.logaddexp(x, 0)}


def scorer_for(**options):
    network = Network(ICINESS(np.eye(2), 2, **options), Preparation(2), Preparation(2))
    return Scorer(network, Calibration(penalty=0.25))


def pair_by_pair(model, samples, classes):
    def score(hidden):
        for kernel, bias in (layer.get_weights() for layer in model.later_layers):
            hidden = ACTIVATIONS[model.activation](hidden) @ kernel + bias
        return hidden[0]

    return np.array([[score(sample + each) for each in classes.numpy()] for sample in samples.numpy()])


def has_compiled(scorer):
    return scorer.compiled_score.score.experimental_get_tracing_count() > 0


@pytest.mark.skipif(bool(tf.config.get_visible_devices("GPU")), reason="scoring is compiled on CPUs only")
@pytest.mark.parametrize(("activation", "units"), [("tanh", (6,)), ("softplus", (6,)), ("relu", (6, 3))])
def test_compiled_blocks_match_a_loop_over_pairs_and_follow_the_weights(activation, units, monkeypatch):
    monkeypatch.setattr(compiled_score, "_MIN_VALUES", 1)
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 30 * 6)
    random, scorer = np.random.default_rng(0), scorer_for(activation=activation, fusion_units=units)
    model = scorer.network.model
    samples, classes = (tf.constant(random.normal(size=(count, 6)), tf.float32) for count in (11, 10))
    for _ in range(2):
        model.set_weights([random.normal(size=weight.shape) for weight in model.weights])
        expected = pair_by_pair(model, samples, classes)
        np.testing.assert_allclose(scorer.scores(samples, classes), expected, atol=1e-5)
    for seen in (0, 7):
        calibrated = expected - 0.25 * (np.arange(10) < seen)
        scores, indices = ranking.calibrated_top(
            scorer.compiled_score, samples, classes[:seen], classes[seen:], scorer.calibration, 3
        )
        np.testing.assert_allclose(scores, -np.sort(-calibrated)[:, :3], atol=1e-5)
        np.testing.assert_allclose(scores, np.take_along_axis(calibrated, indices.numpy(), axis=1), atol=1e-5)
    assert has_compiled(scorer)


@pytest.mark.parametrize(("activation", "samples"), [("tanh", 8), ("square", 2048)])
def test_small_requests_and_plain_products_wait_for_no_compiler(activation, samples, monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 2**16)  # A job of one block would never ask for it.
    scorer = scorer_for(activation=activation)
    scorer.scores(tf.ones((samples, 512)), tf.ones((200, 512)))
    assert not has_compiled(scorer)
