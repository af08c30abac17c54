import keras
import numpy as np
import pytest
from scipy.special import expit
from toys import toy_arrays

from tfzsl.models import ICINESS
from tfzsl.models.linear_start import start_as_linear

FEATURES, LABELS, VECTORS = toy_arrays(classes=6, per_class=2)


def concatenated_logit(model, x, a):
    """The network as the paper draws it: one layer on the sample and the class side by side."""
    for layer in model.class_network:
        a = np.tanh(a @ layer.kernel.numpy() + layer.bias.numpy())
    kernel = np.vstack([model.sample_half.kernel.numpy(), model.class_half.kernel.numpy()])
    hidden = np.concatenate([x, a]).astype(np.float64) @ kernel + model.class_half.bias.numpy()
    for layer in model.later_layers:
        hidden = np.tanh(hidden) @ layer.kernel.numpy() + layer.bias.numpy()
    return hidden[0]


def random_model(**options):
    model = ICINESS(VECTORS, 12, **{"fusion_units": (9,), **options})
    random = np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.3, weight.shape))
    return model


@pytest.mark.parametrize("shape", [{}, {"fusion_units": (9, 4, 6)}, {"fusion_units": (9, 5), "class_units": (8, 3)}])
def test_factored_scores_equal_the_concatenated_network(shape):
    model = random_model(**shape)
    expected = np.array([[concatenated_logit(model, x, a) for a in VECTORS] for x in FEATURES])
    np.testing.assert_allclose(model(FEATURES), expected, atol=1e-5)
    candidates = np.random.default_rng(0).integers(6, size=(12, 4))
    paired = model({"samples": FEATURES, "candidates": candidates})
    np.testing.assert_allclose(paired, np.take_along_axis(expected, candidates, 1), atol=1e-5)


def paper_loss(kind, own, others):
    if kind == "cross_entropy":
        return np.mean([-np.log(expit(own)), *(-np.log(1 - expit(other)) for other in others)])
    if kind == "triplet":
        return sum(max(0, expit(other) - expit(own) + 0.1) for other in others)
    return np.mean([(1 - own) ** 2, *(other**2 for other in others)])


@pytest.mark.parametrize("kind", ["cross_entropy", "triplet", "regression"])
def test_losses_match_the_papers_equations(kind):
    model = random_model(pair_loss=kind, negatives=5)
    logits = np.array([[concatenated_logit(model, x, a) for a in VECTORS] for x in FEATURES])
    for negatives, plain in ((3, False), (5, True)):
        candidates = (LABELS[:, None] + np.arange(negatives + 1)) % 6
        inputs = FEATURES if plain else {"samples": FEATURES, "candidates": candidates}
        each = [paper_loss(kind, row[own], row[others]) for row, (own, *others) in zip(logits, candidates, strict=True)]
        assert float(model.compute_loss(inputs, LABELS, model(inputs))) == pytest.approx(np.mean(each), rel=1e-5)


def test_cross_entropy_keeps_its_slope_where_the_sigmoid_saturates():
    inputs = {"samples": FEATURES[:1], "candidates": np.array([[0, 1]])}
    assert float(random_model().compute_loss(inputs, LABELS[:1], np.array([[-200.0, 300.0]]))) == pytest.approx(250)


def test_equations_7_to_9_give_twice_a_linear_model():
    q, matrix = 5, np.random.default_rng(0).normal(size=(12, 5))
    model = ICINESS(VECTORS, 12, fusion_units=(3 * q,), activation="square")
    model.sample_half.set_weights([np.hstack([matrix, matrix, np.zeros((12, q))])])
    model.class_half.set_weights([np.hstack([np.eye(q), np.zeros((q, q)), np.eye(q)]), np.zeros(3 * q)])
    model.later_layers[0].set_weights([np.repeat([1.0, -1, -1], q)[:, None], np.zeros(1)])
    np.testing.assert_allclose(model(FEATURES), 2 * FEATURES @ matrix @ VECTORS.T, atol=1e-3)


@pytest.mark.parametrize("units", [(10,), (16, 12)])
def test_linear_start_is_the_linear_model(units):
    matrix = np.random.default_rng(0).normal(size=(12, 5))
    model = ICINESS(VECTORS, 12, fusion_units=units, activation="square")
    start_as_linear(model, matrix, scale=0.5, bias=-2.0)
    np.testing.assert_allclose(model(FEATURES), 0.5 * FEATURES @ matrix @ VECTORS.T - 2, atol=1e-3)


def test_plain_fit_on_unit_inputs_names_unseen_classes_and_survives_saving(tmp_path):
    keras.utils.set_random_seed(0)
    features, labels, vectors = toy_arrays()
    features, vectors = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (features, vectors))
    model = ICINESS(vectors[:18], fusion_units=(64,))
    model.compile(optimizer=keras.optimizers.Adam(2e-2))
    model.fit(features[labels < 18], labels[labels < 18], epochs=25, verbose=0)
    model.save(tmp_path / "iciness.keras")
    loaded = keras.saving.load_model(tmp_path / "iciness.keras")
    scores = loaded.score(loaded.embed_samples(features[labels >= 18]), loaded.embed_classes(vectors[18:]))
    assert np.mean(np.argmax(scores, axis=1) + 18 == labels[labels >= 18]) > 0.6


def test_any_layer_serves_as_a_backbone(tmp_path):
    backbone = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(4)])
    model, images = ICINESS(VECTORS, fusion_units=(8,), backbone=backbone), FEATURES.reshape(12, 3, 4)
    model.compile(optimizer="adam")
    model(images)
    before = backbone.get_weights()[0]
    model.fit(images, LABELS, verbose=0)
    assert not np.array_equal(backbone.get_weights()[0], before)
    model.save(tmp_path / "deep.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "deep.keras")(images), model(images))


@pytest.mark.parametrize("options", [{"fusion_units": ()}, {"activation": "swish"}, {"pair_loss": "hinge"}])
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ICINESS(VECTORS, **options)


def test_hard_negatives_and_the_softmax_match_a_loop():
    model = random_model(hard_negatives=True, softmax_weight=2.0)
    each = []
    for x, own in zip(FEATURES, LABELS, strict=True):
        row = np.array([concatenated_logit(model, x, a) for a in VECTORS])
        logs = row - np.log(np.exp(row).sum())
        pairs = paper_loss("cross_entropy", row[own], np.sort(np.delete(row, own))[-3:])
        each.append(pairs - 2 * (0.9 * logs[own] + 0.1 * logs.mean()))
    assert float(model.compute_loss(FEATURES, LABELS, model(FEATURES))) == pytest.approx(np.mean(each), rel=1e-5)


def test_compiled_losses_and_metrics_find_the_label_among_the_candidates():
    model, candidates = random_model(), np.random.default_rng(0).permuted(np.tile(np.arange(6), (12, 1)), axis=1)[:, :4]
    inputs = {"samples": FEATURES, "candidates": candidates}
    logits = model(inputs).numpy()
    best = candidates[np.arange(12), logits.argmax(axis=1)]
    model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    logs = model.evaluate(inputs, best, verbose=0, return_dict=True)
    assert logs["accuracy"] == 1
    assert logs["loss"] == pytest.approx(np.mean(np.log(np.exp(logits).sum(axis=1)) - logits.max(axis=1)), rel=1e-5)
    with pytest.raises(Exception, match="not among the `candidates`"):
        model.evaluate(inputs, 15 - candidates.sum(axis=1) + 6, verbose=0)


def test_with_plain_samples_the_other_classes_together_weigh_as_much_as_the_negatives():
    # At a logit of 0 for the own class and 2 for the five others, the squared errors are 1 and 4.
    logits = 2 - 2 * np.eye(6, dtype=np.float32)[LABELS]
    loss = random_model(pair_loss="regression", negatives=3).compute_loss(FEATURES, LABELS, logits)
    assert float(loss) == pytest.approx((1 + 3 * 4) / (1 + 3))


def test_a_samples_shift_moves_each_of_its_own_candidates():
    model, random = random_model(), np.random.default_rng(0)
    candidates, shifts = random.integers(6, size=(12, 4)), random.normal(size=(12, 5)).astype(np.float32)
    expected = [
        [concatenated_logit(model, x, VECTORS[each] + shift) for each in row]
        for x, row, shift in zip(FEATURES, candidates, shifts, strict=True)
    ]
    inputs = {"samples": FEATURES, "candidates": candidates, "shift": shifts}
    np.testing.assert_allclose(model(inputs), expected, atol=1e-5)
