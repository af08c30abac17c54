import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from toys import saved_contents, toy_dataset

import tfzsl


@pytest.fixture(scope="module")
def data():
    """Classes lie well away from where their descriptions put them, which only samples can show."""
    data = toy_dataset(unseen=12, classes=48, per_class=40, width=70, attributes=12, noise=4.0)
    own = np.random.default_rng(1).normal(0, 4.0, (48, 70)).astype(np.float32)
    return replace(data, features=data.features + own[data.labels])


@pytest.fixture(scope="module")
def classifier(data):
    return tfzsl.train("prototypes", data, folds=2, deviation=False, transductive=True)


def accuracy(classifier, data, samples):
    top = np.array(classifier.predict(data.features[samples], 1).classes)[:, 0]
    return 100 * np.mean(top == np.array(data.classes.names)[data.labels[samples]])


def test_a_heap_helps_on_itself_and_on_fresh_samples(classifier, data):
    heap, fresh = data.split.tested[::2], data.split.tested[1::2]
    adapted = classifier.with_unlabelled(data.features[heap])
    for samples in (heap, fresh):
        assert accuracy(adapted, data, samples) > accuracy(classifier, data, samples) + 3


def test_transductive_figures_stand_apart_and_nothing_saved_knows_the_test_samples(classifier, data, tmp_path):
    plain = tfzsl.train("prototypes", data, folds=2, deviation=False)
    assert classifier.metrics["h"] == plain.metrics["h"] < classifier.metrics["transductive"]["h"] - 3
    assert "transductive" not in plain.metrics
    np.testing.assert_equal(saved_contents(classifier, tmp_path / "a"), saved_contents(plain, tmp_path / "b"))


def test_scrambled_test_labels_change_no_transductive_answer(data, monkeypatch):
    answers, figures = [], tfzsl.classifier.assessment.figures

    def recording(state, scored):
        answers.append(scored.predictions(state.penalty))
        return figures(state, scored)

    monkeypatch.setattr("tfzsl.classifier.assessment.figures", recording)
    labels, random = data.labels.copy(), np.random.default_rng(0)
    for part in (data.split.test_seen, data.split.test_unseen):
        labels[part] = random.permutation(labels[part])
    for each in (data, replace(data, labels=labels)):
        metrics = tfzsl.train("prototypes", each, folds=1, deviation=False, transductive=True).metrics
    assert len(answers) == 6 and metrics["transductive"]["t1"] < 20
    np.testing.assert_equal(answers[:3], answers[3:])


def test_a_sample_does_not_vouch_for_itself(classifier, data):
    """In a heap of samples from different classes, each has no neighbour to learn from."""
    samples = data.split.test_unseen[::40]
    adapted = classifier.with_unlabelled(data.features[samples])
    nudged = data.features[samples] + np.random.default_rng(0).normal(0, 0.1, (len(samples), 70))
    own, near = (adapted.predict(rows).probabilities[:, 0] for rows in (data.features[samples], nudged))
    assert own.mean() == pytest.approx(classifier.predict(nudged).probabilities[:, 0].mean(), abs=0.05)
    assert near.mean() > own.mean() + 0.02


def test_a_heap_survives_saving_exporting_and_new_classes(classifier, data, tmp_path):
    rows = data.features[data.split.tested]
    adapted = classifier.with_unlabelled(rows[1::2]).with_classes({"new": np.ones(12)})
    adapted.save(tmp_path / "saved")
    expected = adapted.predict(rows[:80:2], reject=0.1)
    np.testing.assert_allclose(tfzsl.load(tmp_path / "saved").predict(rows[:80:2]).scores, expected.scores, atol=1e-6)
    served = tf.saved_model.load(adapted.export(tmp_path / "export", reject=0.1)).signatures["serving_default"]
    outputs = served(features=rows[:80:2])
    np.testing.assert_allclose(outputs["probabilities"], expected.probabilities, atol=1e-4)
    np.testing.assert_array_equal(outputs["unknown"], expected.unknown)


def test_the_order_and_the_repeats_of_a_heap_do_not_matter(classifier, data):
    rows = data.features[data.split.tested[::3]]
    first, second = (classifier.with_unlabelled(heap) for heap in (rows, np.concatenate([rows[::-1], rows[:50]])))
    np.testing.assert_allclose(first.predict(rows).scores, second.predict(rows).scores, atol=1e-3)


def test_a_heap_of_training_samples_changes_nothing(classifier, data, caplog):
    assert "heap" not in classifier.with_unlabelled(data.features[data.split.train]).scorer.terms
    assert "each one has a label" in caplog.text


def test_figures_on_a_heap_never_pass_as_inductive(classifier, data, caplog):
    trained = tfzsl.train("prototypes", data, folds=2, deviation=False, unlabelled=data.features)
    assert trained.metrics["h"] == classifier.metrics["h"] and "Test samples left out of the heap: 768" in caplog.text
    assert classifier.with_unlabelled(data.features).evaluate(data)["h"] > classifier.metrics["h"]
    assert "These figures are transductive" in caplog.text


def test_the_commands_take_a_heap(classifier, data, cli, tmp_path):
    classifier.save(run := tmp_path / "run")
    np.save(heap := tmp_path / "heap.npy", rows := data.features[data.split.tested])
    assert cli("extend", run, "--unlabelled", heap, "--out", tmp_path / "more")[0] == 0
    adapted = classifier.with_unlabelled(rows)
    answers = cli("predict", run, heap, "--unlabelled", heap, "--json")[1].splitlines()
    np.testing.assert_allclose(
        [json.loads(line)["scores"] for line in answers], adapted.predict(rows).scores, atol=1e-5
    )
    fresh = data.features[data.split.train]
    np.testing.assert_allclose(
        tfzsl.load(tmp_path / "more").predict(fresh).scores, adapted.predict(fresh).scores, atol=1e-5
    )


def test_a_saved_heap_has_nothing_of_single_members_and_takes_later_examples(classifier, data, tmp_path):
    def shapes(step):
        contents = saved_contents(
            classifier.with_unlabelled(data.features[data.split.tested[::step]]), tmp_path / str(step)
        )
        return {name: np.shape(value) for name, value in contents.items() if isinstance(value, np.ndarray)}

    assert (whole := shapes(1)) == shapes(2) and "weights.npz/heap/sums" in whole
    own = data.features[data.labels == 0]
    later = tfzsl.load(tmp_path / "2").without(["class 0"]).with_examples({"new": own[:8]})
    assert "heap" in later.scorer.terms and np.mean(np.ravel(later.predict(own[8:], 1).classes) == "new") > 0.8
