from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from toys import (
    QUICK,
    QUICK_DEEP,
    UNSEEN_COLOURS,
    saved_contents,
    toy_arrays,
    toy_dataset,
    weights_of,
    write_image_data,
)

import tfzsl
from tfzsl.recipes.overrides import resolve
from tfzsl.training.closed_form import ClosedFormFitter
from tfzsl.training.optimizers import FusedAdam, FusedSGD, make_optimizer


@pytest.mark.parametrize("model", QUICK)
def test_replacing_the_test_samples_changes_nothing_that_is_saved(model, trained, tmp_path):
    data, random = toy_dataset(), np.random.default_rng(1)
    features, labels = data.features.copy(), data.labels.copy()
    features[data.split.tested] = random.normal(size=(len(data.split.tested), 12))
    labels[data.split.test_unseen] = random.permutation(labels[data.split.test_unseen])
    other = tfzsl.train(model, replace(data, features=features, labels=labels), **QUICK[model])
    np.testing.assert_equal(saved_contents(other, tmp_path / "a"), saved_contents(trained(model), tmp_path / "b"))
    assert other.penalty == trained(model).penalty != 0
    assert other.metrics["at_chance"] and "at chance" in other.metrics["remarks"][0]
    assert not trained(model).metrics["at_chance"]


def test_replacing_the_test_images_changes_nothing_in_a_deep_run(trained, tmp_path):
    data = tfzsl.load_dataset(write_image_data(tmp_path), unseen=UNSEEN_COLOURS)
    for number, path in enumerate(np.array(data.images)[data.split.tested]):
        Image.fromarray(np.random.default_rng(number).integers(0, 255, (20, 28, 3), np.uint8)).save(path)
    first, second = trained("deep"), tfzsl.train("iciness", data, **QUICK_DEEP)
    np.testing.assert_equal(saved_contents(first, tmp_path / "a"), saved_contents(second, tmp_path / "b"))
    assert first.metrics["t1"] > 80 > second.metrics["t1"]


def test_the_penalty_follows_the_refitted_models_scale(trained, monkeypatch):
    fit = ClosedFormFitter.fit

    def magnified(fitter, samples, chosen, name):
        scorer, backbone = fit(fitter, samples, chosen, name)
        projection = scorer.terms["model"].model.sample_projection
        projection.assign((10 if name == "refit" else 1) * projection)
        return scorer, backbone

    plain = trained("eszsl")
    monkeypatch.setattr(ClosedFormFitter, "fit", magnified)
    classifier = tfzsl.train("eszsl", toy_dataset(), **QUICK["eszsl"])
    assert classifier.penalty == pytest.approx(10 * plain.penalty, rel=1e-3)
    assert classifier.metrics["h"] == pytest.approx(plain.metrics["h"])


def test_two_seen_classes_keep_their_own_rows_without_validation():
    features, labels, vectors = toy_arrays(classes=8)
    data = tfzsl.from_arrays(features[labels < 2], labels[labels < 2], vectors)
    top = tfzsl.train("prototypes", data, validate=False).predict(data.features, 1).classes
    assert [names[0] for names in top] == [data.classes.names[label] for label in data.labels]


def test_a_solved_start_says_what_training_added(trained):
    metrics = trained("iciness").metrics
    start, end = (metrics["compared"][name] for name in ("start", "trained"))
    assert end["t1"] == metrics["validation"]["t1"] and start["t1"] > 60
    assert f"training added {end['t1'] - start['t1']:+.1f} / {end['h'] - start['h']:+.1f}" in " ".join(
        metrics["remarks"]
    )


def test_ssae_scores_an_unseen_class_the_same_whether_or_not_it_was_in_the_table(trained):
    data = toy_dataset()
    train, vectors = data.split.train, data.classes.vectors
    without = tfzsl.from_arrays(data.features[train], data.labels[train] - 6, vectors[6:], data.classes.names[6:])
    later = tfzsl.train("ssae", without, **QUICK["ssae"]).with_classes(
        dict(zip(data.classes.names[:6], vectors, strict=False))
    )
    ours, theirs = (each.predict(data.features[:90], unseen_only=True) for each in (later, trained("ssae")))
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)


def test_faults_that_show_as_deviation_in_either_direction_are_recognised_and_exported(trained, tmp_path):
    random = np.random.default_rng(0)
    vectors = np.array([[number >> bit & 1 for bit in range(5)] for number in random.permutation(31)[:20] + 1])
    labels = np.repeat(np.arange(20), 30)
    faults = np.tile(vectors[labels], 2) * random.choice([-8, 8], (600, 10))
    data = tfzsl.from_arrays(
        100 + (random.normal(size=(600, 10)) + 3 * faults * (random.random((600, 10)) < 0.8)) * np.arange(1, 11),
        labels,
        vectors,
        unseen=range(4),
    )
    classifier = tfzsl.train("prototypes", data, folds=1)
    assert classifier.metrics["chosen"]["deviation"] and classifier.metrics["t1"] > 80
    assert "deviation" not in trained("prototypes").metrics["chosen"]
    classifier.save(tmp_path)
    assert tfzsl.load(tmp_path).evaluate(data)["t1"] == classifier.metrics["t1"]
    served = tf.saved_model.load(classifier.export(tmp_path / "export")).signatures["serving_default"]
    rows = data.features[:5].astype(np.float32)
    np.testing.assert_allclose(served(features=rows)["scores"], classifier.predict(rows).scores, atol=1e-4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="scale of training"):
        served(features=rows * 1e20)


@pytest.mark.parametrize("seed", range(3))
def test_the_deviation_transform_does_not_win_by_chance_where_descriptions_say_nothing(seed):
    features, labels, vectors = toy_arrays(classes=6, per_class=40, width=4, noise=1.0, seed=seed)
    data = tfzsl.from_arrays(features, labels, np.random.default_rng(9).normal(size=vectors.shape))
    assert "deviation" not in tfzsl.train("prototypes", data).metrics["chosen"]


def test_another_seed_gives_other_weights(trained):
    assert not np.array_equal(
        weights_of(tfzsl.train("ssae", toy_dataset(), seed=1, **QUICK["ssae"])), weights_of(trained("ssae"))
    )


def test_the_paper_recipes_keep_the_papers_values():
    ssae, iciness = (resolve(model, "paper", {}) for model in ("ssae", "iciness"))
    assert (ssae.hidden_units, ssae.batch_size, ssae.temperature, ssae.penalty) == (1800, 64, 125, 0)
    assert float(make_optimizer(ssae, 10).learning_rate) == pytest.approx(1e-4)
    assert (iciness.fusion_units, iciness.activation, iciness.weight_decay) == ((512,), "relu", 5e-5)
    assert (iciness.epochs * iciness.steps_per_epoch, iciness.penalty, iciness.sigmoid_scores) == (100_000, 0.1, True)
    schedule = make_optimizer(iciness, 100_000)._learning_rate
    assert [float(schedule(step)) for step in (0, 74_999, 75_000)] == pytest.approx([0.01, 0.01, 0.001])


def test_the_papers_t1_protocol_trains_on_seen_test_samples_and_gives_no_h(tmp_path):
    data, options = toy_dataset(), {"recipe": "paper", "epochs": 1, "steps_per_epoch": 10, "validate": False}
    everything = replace(
        data.split, train=np.concatenate([data.split.train, data.split.test_seen]), test_seen=np.arange(0)
    )
    classifier = tfzsl.train("iciness", data, train_on_seen_test=True, **options)
    np.testing.assert_array_equal(
        weights_of(classifier), weights_of(tfzsl.train("iciness", replace(data, split=everything), **options))
    )
    assert classifier.metrics["t1"] > 0 and classifier.metrics["h"] is None and classifier.penalty == 0.1
    classifier.save(tmp_path)
    for each in (classifier, tfzsl.load(tmp_path), classifier.with_classes({"new": np.ones(5)})):
        assert each.evaluate(data)["h"] is None
    assert classifier.evaluate(data)["t1"] == classifier.metrics["t1"]


@pytest.mark.parametrize("model", ["ssae", "iciness"])
def test_the_papers_compiled_step_repeats_exactly_and_matches_the_plain_step(model):
    options = {"recipe": "paper", "epochs": 1, "steps_per_epoch": 10, "validate": False, "optimizer": "sgd"}
    options |= {"hidden_units": 16} if model == "ssae" else {"fusion_units": (16,)}
    assert resolve(model, "paper", {}).xla
    first, second, plain = (
        weights_of(tfzsl.train(model, toy_dataset(), xla=xla, **options)) for xla in (True, True, False)
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, plain, atol=1e-5)


def test_a_diverging_loss_stops_the_run():
    with pytest.raises(tfzsl.TrainingError, match=r"diverged.*--learning-rate"):
        tfzsl.train("ssae", toy_dataset(), **QUICK["ssae"] | {"optimizer": "sgd", "learning_rate": 1e6})


@pytest.mark.parametrize("model", QUICK)
def test_few_tiny_unbalanced_classes_give_a_labelled_estimate(model):
    features, labels, vectors = toy_arrays(classes=6, per_class=30)
    kept = np.concatenate([np.flatnonzero(labels == label)[:count] for label, count in enumerate([30, 1, 2, 7, 3])])
    classifier = tfzsl.train(
        model, tfzsl.from_arrays(features[kept] * np.logspace(-4, 4, 12), labels[kept], vectors), **QUICK[model]
    )
    assert classifier.metrics["measured_on"] == "held-out seen classes"
    assert classifier.seen.tolist() == [True] * 5 + [False]
    top = classifier.predict(features[labels == 0] * np.logspace(-4, 4, 12), 2).classes
    assert all(classifier.classes.names[0] in names for names in top)


def test_coupled_decay_goes_through_the_momentum():
    optimizer, weight = (
        make_optimizer(resolve("iciness", "paper", {"weight_decay": 2.0, "xla": False}), 100),
        keras.Variable([1.0]),
    )
    for _ in range(2):
        optimizer.apply([tf.zeros(1)], [weight])
    assert float(weight[0]) == pytest.approx(0.98 - 0.99 * 0.02 - 0.01 * 2 * 0.98)


@pytest.mark.parametrize(("fused", "stock", "options"), [(FusedAdam, "Adam", {}), (FusedSGD, "SGD", {"momentum": 0.5})])
def test_fused_optimizers_take_the_steps_of_kerass_own(fused, stock, options):
    ends = []
    for optimizer in (fused, getattr(keras.optimizers, stock)):
        optimizer, weight = optimizer(0.1, weight_decay=0.01, **options), keras.Variable([1.0, -2.0, 3.0])
        for _ in range(5):
            optimizer.apply([tf.sin(weight.value)], [weight])
        ends.append(weight.numpy())
    np.testing.assert_allclose(*ends, atol=1e-5)
