import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from tfzsl.classifier import blocks
from tfzsl.classifier.ranking import Ranker
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.classifier.terms.sigmoid import SigmoidTerm
from tfzsl.classifier.terms.term import Term
from tfzsl.models import ICINESS
from tfzsl.models.preparation.layer import Preparation

ACTIVATIONS = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "softplus": lambda x: np.logaddexp(x, 0)}


class Product(Term):
    def embed_samples(self, features):
        return features


def term_for(**options):
    return ModelTerm(ICINESS(np.eye(2), 2, **options), Preparation(2), Preparation(2))


def pair_by_pair(model, samples, classes):
    def score(hidden):
        for kernel, bias in (layer.get_weights() for layer in model.later_layers):
            hidden = ACTIVATIONS[model.activation](hidden) @ kernel + bias
        return hidden[0]

    return np.array([[score(sample + each) for each in classes] for sample in samples])


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(("activation", "units"), [("tanh", (6,)), ("softplus", (6,)), ("relu", (6, 3))])
def test_blocks_match_a_loop_over_pairs_and_follow_the_weights(activation, units, xla, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 30 * 6)
    random, term = np.random.default_rng(0), term_for(activation=activation, fusion_units=units)
    samples, classes = (random.normal(size=(count, 6)).astype(np.float32) for count in (11, 10))
    for _ in range(2):
        term.model.set_weights([random.normal(size=weight.shape) for weight in term.model.weights])
        scores = blocks.score_in_blocks(term, tf.constant(samples), {"vector": classes}, xla)
        np.testing.assert_allclose(scores, pair_by_pair(term.model, samples, classes), atol=1e-5)


def test_no_block_holds_more_hidden_units_than_the_limit(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 30 * 6)
    term = term_for(fusion_units=(6,))
    monkeypatch.setattr(
        term,
        "score",
        lambda rows, some: (zeros := 0 * rows @ tf.transpose(some["vector"])) + tf.cast(tf.size(zeros), tf.float32),
    )
    pairs_in_its_block = blocks.score_in_blocks(term, tf.ones((11, 6)), {"vector": tf.ones((23, 6))}).numpy()
    assert pairs_in_its_block.shape == (11, 23) and 20 < pairs_in_its_block.max() <= 30


@pytest.mark.skipif(bool(tf.config.get_visible_devices("GPU")), reason="scoring is compiled on CPUs only")
def test_small_requests_and_plain_products_wait_for_no_compiler():
    assert blocks.repays_xla(term_for(activation="tanh"), 2048 * 200)
    assert not blocks.repays_xla(term_for(activation="tanh"), 8 * 200)
    assert not blocks.repays_xla(term_for(activation="square"), 2048 * 200)


@pytest.mark.parametrize("k", [1, 5, 40])
def test_ranking_in_blocks_of_samples_is_that_of_the_whole_matrix(k, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_SAMPLES", 4)
    samples, classes = (np.random.default_rng(n).normal(size=(n, 6)).astype(np.float32) for n in (11, 23))
    penalties = np.float32(0.25) * (np.arange(23) < 7)
    whole = samples @ classes.T - penalties
    thresholds = np.linspace(1, 7, 24, dtype=np.float32)
    top = Ranker(Scorer({"own": Product(6)}, {"own": {"vector": classes}}), penalties, 2.0, thresholds).top(samples, k)
    assert top["unknown"].numpy().tolist() == [row.max() < thresholds[row.argmax()] for row in whole]
    assert 0 < top["unknown"].numpy().sum() < 11
    np.testing.assert_array_equal(top["indices"], np.argsort(-whole)[:, :k])
    np.testing.assert_allclose(top["scores"], -np.sort(-whole)[:, :k], atol=1e-5)
    np.testing.assert_allclose(top["probabilities"], -np.sort(-softmax(whole / 2, axis=1))[:, :k], atol=1e-6)


def test_the_penalty_follows_the_sigmoid_and_saturated_scores_keep_their_order():
    vectors = {"own": np.float32([[40], [50], [0], [30], [35]]), "sigmoid": np.zeros((5, 1), np.float32)}
    scorer = Scorer({"own": Product(1), "sigmoid": SigmoidTerm()}, {k: {"vector": v} for k, v in vectors.items()})
    top = Ranker(scorer, np.float32([0.1, 0.1, 0, 0, 0]), None, None).top(np.float32([[1]]), 5)
    np.testing.assert_array_equal(top["indices"], [[4, 3, 1, 0, 2]])
    np.testing.assert_allclose(top["scores"], [[1, 1, 0.9, 0.9, 0.5]], atol=1e-4)
