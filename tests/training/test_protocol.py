from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from toys import QUICK, QUICK_DEEP, toy_arrays, toy_dataset, write_image_data

import tfzsl
from tfzsl.recipes.overrides import resolve
from tfzsl.training.optimizers import FusedAdam, FusedSGD, make_optimizer


def weights(classifier):
    return np.concatenate([weight.ravel() for weight in classifier._parts.network.get_weights()])


@pytest.mark.parametrize("model", QUICK)
def test_replacing_the_test_samples_changes_neither_weights_nor_penalty(model, trained):
    data, random = toy_dataset(), np.random.default_rng(1)
    features, labels = data.features.copy(), data.labels.copy()
    features[data.split.tested] = random.normal(size=(len(data.split.tested), 12))
    labels[data.split.test_unseen] = random.permutation(labels[data.split.test_unseen])
    other = tfzsl.train(model, replace(data, features=features, labels=labels), **QUICK[model])
    np.testing.assert_array_equal(weights(other), weights(trained(model)))
    assert other.penalty == trained(model).penalty != 0
    assert other.metrics["at_chance"] and "at chance" in other.metrics["remarks"][0]
    assert not trained(model).metrics["at_chance"]


def test_replacing_the_test_images_changes_nothing_in_a_deep_run(tmp_path):
    data = tfzsl.load_dataset(write_image_data(tmp_path), unseen=["cyan"])
    images = np.array(data.images)
    images[data.split.tested] = images[data.split.tested[::-1]]
    first, second = (
        tfzsl.train("iciness", each, **QUICK_DEEP) for each in (data, replace(data, images=tuple(images.tolist())))
    )
    np.testing.assert_array_equal(weights(first), weights(second))
    assert first.penalty == second.penalty and first.metrics["s"] != second.metrics["s"]


def test_another_seed_gives_other_weights(trained):
    assert not np.array_equal(
        weights(tfzsl.train("ssae", toy_dataset(), seed=1, **QUICK["ssae"])), weights(trained("ssae"))
    )


def test_the_paper_recipes_keep_the_papers_values():
    ssae, iciness = (resolve(model, "paper", {}) for model in ("ssae", "iciness"))
    assert (ssae.hidden_units, ssae.batch_size, ssae.temperature, ssae.penalty) == (1800, 64, 125, 0)
    assert float(make_optimizer(ssae, 10).learning_rate) == pytest.approx(1e-4)
    assert (iciness.fusion_units, iciness.activation, iciness.weight_decay) == ((512,), "tanh", 5e-5)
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
        weights(classifier), weights(tfzsl.train("iciness", replace(data, split=everything), **options))
    )
    assert classifier.metrics["t1"] > 0 and classifier.metrics["h"] is None and classifier.penalty == 0.1
    classifier.save(tmp_path)
    for each in (classifier, tfzsl.load(tmp_path), classifier.with_classes({"new": np.ones(5)})):
        assert each.evaluate(data)["h"] is None
    assert classifier.evaluate(data)["t1"] == classifier.metrics["t1"]

    path = tmp_path / "classifier" / "classifier.json"
    path.write_text(path.read_text().replace('"trained_on_seen_test": true,', ""))
    assert tfzsl.load(tmp_path).evaluate(data)["h"] is not None
    (tmp_path / "settings.json").write_text('{"format_version": 1, "settings": {"train_on_seen_test": true}}')
    assert tfzsl.load(tmp_path).evaluate(data)["h"] is None


@pytest.mark.parametrize("model", ["ssae", "iciness"])
def test_the_papers_compiled_step_repeats_exactly_and_matches_the_plain_step(model):
    options = {"recipe": "paper", "epochs": 1, "steps_per_epoch": 10, "validate": False, "optimizer": "sgd"}
    options |= {"hidden_units": 16} if model == "ssae" else {"fusion_units": (16,)}
    assert resolve(model, "paper", {}).xla
    first, second, plain = (
        weights(tfzsl.train(model, toy_dataset(), xla=xla, **options)) for xla in (True, True, False)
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


@pytest.mark.parametrize(("fused", "stock", "options"), [(FusedAdam, "Adam", {}), (FusedSGD, "SGD", {"momentum": 0.5})])
def test_fused_optimizers_take_the_steps_of_kerass_own(fused, stock, options):
    ends = []
    for optimizer in (fused, getattr(keras.optimizers, stock)):
        optimizer, weight = optimizer(0.1, weight_decay=0.01, **options), keras.Variable([1.0, -2.0, 3.0])
        for _ in range(5):
            optimizer.apply([tf.sin(weight.value)], [weight])
        ends.append(weight.numpy())
    np.testing.assert_allclose(*ends, atol=1e-5)
