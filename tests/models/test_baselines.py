import keras
import numpy as np
import pytest
from toys import toy_arrays, toy_dataset

import tfzsl
from tfzsl.models import ALE, CADAVAE, CNZSL, SJE, DeViSE
from tfzsl.recipes.overrides import resolve
from tfzsl.training.optimizers import learning_rate

FEATURES, LABELS, VECTORS = toy_arrays(classes=10, per_class=3)
RANKING_LOSSES = {
    DeViSE: sum,
    SJE: lambda violations: max(violations, default=0),
    ALE: lambda violations: sum(1 / rank for rank in range(1, len(violations) + 1)) * np.mean(violations or [0]),
}


@pytest.mark.parametrize("kind", RANKING_LOSSES)
def test_ranking_losses_match_a_loop_over_the_other_classes(kind):
    model, matrix = kind(VECTORS, 12, margin=0.7), np.random.default_rng(1).normal(0, 0.2, (12, 5))
    model.compatibility.assign(matrix)
    losses = []
    for x, own in zip(FEATURES, LABELS, strict=True):
        inside = [0.7 + x @ matrix @ (a - VECTORS[own]) for other, a in enumerate(VECTORS) if other != own]
        losses.append(RANKING_LOSSES[kind]([each for each in inside if each > 0]))
    assert float(model.compute_loss(FEATURES, LABELS, model(FEATURES))) == pytest.approx(np.mean(losses), rel=1e-4)


@pytest.mark.parametrize("by_variance", [False, True])
def test_cnzsl_standardises_over_the_seen_classes_whatever_else_is_scored(by_variance):
    keras.utils.set_random_seed(0)
    model = CNZSL(VECTORS[:7], 12, hidden_units=6, rectified=False, by_variance=by_variance)
    (first, b1), (second, b2), (last, b3) = (layer.get_weights() for layer in (*model.hidden, model.last))

    def standardised(rows):
        spread = rows[:7].var(axis=0, ddof=1) + 1e-5 if by_variance else np.sqrt(rows[:7].var(axis=0) + 1e-5)
        return (rows - rows[:7].mean(axis=0)) / spread

    scaled = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True) * 5**0.5
    expected = standardised(standardised(np.maximum(scaled @ first + b1, 0) @ second + b2).clip(0)) @ last + b3
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(model.embed_classes(VECTORS[9:]), expected[9:], atol=1e-4)


def test_cnzsls_paper_recipe_lowers_its_rate_after_25_of_50_epochs():
    settings = resolve("cnzsl", "paper", {})
    rate = learning_rate(settings, steps=settings.epochs)
    assert [float(rate(epoch)) for epoch in (0, 24, 25, 49)] == pytest.approx([5e-4, 5e-4, 5e-5, 5e-5])


def test_cadavae_ranks_classes_by_their_gaussians_with_a_shared_variance():
    keras.utils.set_random_seed(0)
    model = CADAVAE(VECTORS, 12, latent_width=3, hidden_units=(8,) * 4)
    (points, _), (means, deviations) = model._encoded(0, FEATURES), model._encoded(1, VECTORS)
    density = -np.sum(np.square(points[:, None] - means) / np.mean(np.square(deviations), axis=0), axis=2) / 2
    scores = np.asarray(model.score(model.embed_samples(FEATURES), model.embed_classes(VECTORS)))
    np.testing.assert_allclose(scores - scores[:, :1], density - density[:, :1], atol=1e-4)


@pytest.mark.parametrize(
    ("epoch", "beta", "gamma", "delta"), [(0, 0, 0, 0), (10, 0.026, 0, 2.16), (99, 0.234, 2.376, 8.64)]
)
def test_cadavaes_loss_follows_the_papers_schedule(epoch, beta, gamma, delta, monkeypatch):
    monkeypatch.setattr(keras.random, "normal", lambda shape, seed: keras.ops.ones(shape))
    model = CADAVAE(VECTORS, 12, latent_width=3, hidden_units=(8,) * 4, planned_steps=200)
    model.compile(optimizer="adam")
    model.optimizer.iterations.assign(2 * epoch)

    def network(layers, rows):
        (first, b1), (second, b2) = (layer.get_weights() for layer in layers)
        return np.maximum(rows @ first + b1, 0) @ second + b2

    def gaussian(encoder, rows):
        mean, log_variance = np.split(network(encoder, rows), 2, axis=1)
        divergence = np.sum(mean**2 + np.exp(log_variance) - 1 - log_variance, axis=1) / 2
        return mean, np.exp(log_variance / 2), divergence

    def error(side, latent):
        return np.abs(network(model.decoders[side], latent) - given[side]).sum(axis=1)

    given = FEATURES, VECTORS[LABELS]
    (m1, s1, kl1), (m2, s2, kl2) = map(gaussian, model.encoders, given)
    expected = error(0, m1 + s1) + error(1, m2 + s2) + beta * (kl1 + kl2)
    expected += gamma * (error(0, m2 + s2) + error(1, m1 + s1))
    expected += delta * np.linalg.norm(np.hstack([m1 - m2, s1 - s2]), axis=1)
    assert float(model.compute_loss(FEATURES, LABELS)) == pytest.approx(expected.mean(), rel=1e-5)


@pytest.mark.parametrize("name", ["ale", "devise", "sje", "cnzsl", "cadavae"])
def test_each_baseline_learns_and_loads_again(name, tmp_path):
    sizes = {"cnzsl": {"hidden_units": 64}, "cadavae": {"hidden_units": (64,) * 4, "latent_width": 8, "epochs": 12}}
    data = toy_dataset()
    classifier = tfzsl.train(name, data, validate=False, penalty=0, **{"epochs": 4} | sizes.get(name, {}))
    assert classifier.metrics["t1"] > 50
    classifier.save(tmp_path)
    np.testing.assert_allclose(tfzsl.load(tmp_path).predict(FEATURES).scores, classifier.predict(FEATURES).scores, 1e-5)
