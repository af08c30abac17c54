import keras
import numpy as np
import pytest
from toys import toy_arrays

from tfzsl.models import SSAE


def random_model(vectors, **options):
    """No weight or bias is zero, so that each has a part in the loss."""
    model, random = SSAE(vectors, 12, hidden_units=7, **options), np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.3, weight.shape))
    return model


def paper_terms(model, vectors, features, labels):
    """Equations 1 to 6, one sample and one class at a time."""

    def network(layers, x):
        hidden = x @ layers[0].kernel.numpy() + layers[0].bias.numpy()
        return np.where(hidden > 0, hidden, 0.2 * hidden) @ layers[1].kernel.numpy() + layers[1].bias.numpy()

    vectors = vectors.astype(np.float64)
    unit = [a / np.linalg.norm(a) for a in vectors]
    terms = []
    for x, i in zip(features, labels, strict=True):
        p = network(model.encoder, vectors[i])
        t = np.array([unit[i] @ a - np.mean([unit[i] @ b for b in unit]) for a in unit])
        s = np.exp(model.temperature * t) / np.exp(model.temperature * t).sum()
        odds = np.exp([x @ network(model.encoder, a) for a in vectors])
        reconstruction = np.sum((vectors[i] - network(model.decoder, p)) ** 2)
        terms.append([np.sum((x - p) ** 2), reconstruction, -np.sum(s * np.log(odds / odds.sum()))])
    return np.mean(terms, axis=0)


@pytest.mark.parametrize("batch", [4, 30], ids=["decoding the batch", "decoding the table"])
@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 1, 0), (0.5, 2, 3)])
def test_loss_and_its_terms_match_the_papers_equations(batch, weights):
    features, labels, vectors = toy_arrays(classes=10, per_class=3)
    picked = np.random.default_rng(0).permutation(30)[:batch]
    names = ("prototype", "reconstruction", "classification")
    options = {f"{name}_weight": weight for name, weight in zip(names, weights, strict=True)}
    model = random_model(vectors, temperature=4.0, **options)
    loss = model.compute_loss(features[picked], labels[picked])
    expected = paper_terms(model, vectors, features[picked], labels[picked])
    assert float(loss) == pytest.approx(expected @ weights, rel=1e-5)
    logged = model.get_metrics_result()
    assert [logged[name] for name in names] == pytest.approx(expected, rel=1e-5)


def test_mean_errors_divide_each_squared_error_by_its_own_width():
    features, labels, vectors = toy_arrays(classes=10, per_class=1)
    model = random_model(vectors, temperature=4.0, mean_errors=True)
    expected = paper_terms(model, vectors, features, labels) @ [1 / 12, 1 / 5, 1]
    assert float(model.compute_loss(features, labels)) == pytest.approx(expected, rel=1e-5)


def test_noise_on_the_class_vectors_is_for_training_alone():
    features, labels, vectors = toy_arrays(classes=10, per_class=1)
    model = random_model(vectors, temperature=4.0, class_noise=1.0)
    clean = pytest.approx(paper_terms(model, vectors, features, labels).sum(), rel=1e-5)
    assert float(model.compute_loss(features, labels, training=False)) == clean
    assert float(model.compute_loss(features, labels, training=True)) != clean


def test_a_bare_model_starts_at_random():
    features, _, vectors = toy_arrays()
    assert np.ptp(SSAE(vectors)(features), axis=1).min() > 0


def test_plain_fit_learns_and_the_saved_model_scores_the_same(tmp_path):
    keras.utils.set_random_seed(0)
    features, labels, vectors = toy_arrays()
    model = SSAE(vectors, hidden_units=32, class_noise=0.1, classification_weight=10.0)
    model.compile(optimizer=keras.optimizers.Adam(1e-2), metrics=["sparse_categorical_accuracy"])
    history = model.fit(features[labels >= 4], labels[labels >= 4], epochs=8, verbose=0).history
    assert history["sparse_categorical_accuracy"][-1] > 0.8
    assert history["prototype"][-1] < history["prototype"][0]
    model.save(tmp_path / "ssae.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "ssae.keras")(features), model(features))


@pytest.mark.parametrize(("vectors", "options"), [([1.0, 2.0], {}), ([[np.nan]], {}), ([[1.0]], {"temperature": 0})])
def test_bad_arguments_are_named(vectors, options):
    with pytest.raises(ValueError, match=next(iter(options), "class_vectors")):
        SSAE(np.array(vectors), **options)


@pytest.mark.parametrize("in_batch", [False, True])
def test_scaled_prototypes_enter_the_softmax_and_plain_ones_the_distance(in_batch, monkeypatch):
    monkeypatch.setattr("tfzsl.models.ssae._MAX_SCALED_CLASSES", 2 if in_batch else 99)
    features, labels, vectors = toy_arrays(classes=6, per_class=1)
    features, labels = features[:4], labels[:4]
    model = random_model(vectors, prototype_length=0.5, reconstruction_weight=0.0, temperature=1e4)
    first, bias, second, last_bias = (weight.numpy() for layer in model.encoder for weight in layer.weights)
    hidden = vectors @ first + bias
    plain = np.maximum(hidden, 0.2 * hidden) @ second + last_bias
    logits = features @ (plain * ((plain**2).sum(axis=1, keepdims=True) / 0.25 + 0.1) ** -0.625).T
    np.testing.assert_allclose(model(features), logits, atol=1e-4)
    softmax = np.log(np.exp(logits[:, : 4 if in_batch else 6]).sum(axis=1)) - np.diag(logits)
    expected = np.mean(np.square(features - plain[:4]).sum(axis=1) + softmax)
    assert float(model.compute_loss(features, labels)) == pytest.approx(expected, rel=1e-4)
