"""Examples, probabilities, unknowns and the user's control over them."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax
from tiny_siglip import WIDTH
from toys import COLOURS, QUICK, coloured_image, toy_arrays, toy_dataset, write_image_data

import tfzsl
from tfzsl.evaluation.reliability import calibration_error

OPTIONS = {"classes": 60, "per_class": 40, "width": 70, "attributes": 12, "noise": 5.0}
UNSEEN = [f"class {index}" for index in range(15)]


@pytest.fixture(scope="module")
def data():
    """Each class also differs in ways that its description does not tell."""
    data = toy_dataset(unseen=15, **OPTIONS)
    own = np.random.default_rng(1).normal(0, 2.5, (60, 70)).astype(np.float32)
    return replace(data, features=data.features + own[data.labels])


@pytest.fixture(scope="module")
def classifier(data):
    return tfzsl.train("prototypes", data)


def examples(data, count):
    return {name: data.features[data.labels == index][:count] for index, name in enumerate(UNSEEN)}


def is_right(answer, data, samples):
    return np.array(answer.classes)[:, 0] == np.array(data.classes.names)[data.labels[samples]]


def test_examples_count_for_more_as_they_grow_and_compete_fairly(classifier, data):
    h = [classifier.with_examples(examples(data, count)).evaluate(data)["h"] for count in (1, 4, 20)]
    assert classifier.metrics["h"] + 2 < h[0] < h[1] < h[2]
    alone = classifier.without(UNSEEN).with_examples(examples(data, 4)).evaluate(data)
    assert h[1] >= alone["h"] > h[0] and abs(alone["u"] - alone["s"]) < 20


@pytest.mark.parametrize("model", QUICK)
def test_every_model_takes_a_class_from_examples_and_keeps_its_other_answers(model, trained):
    features, labels, _ = toy_arrays()
    own, before = features[labels == 0], trained(model).without(["class 0"])
    after = before.with_examples({"new": own[:4]})
    assert np.mean(np.array(after.predict(own[4:]).classes)[:, 0] == "new") > 0.8
    old, new = (np.array(each.predict(features[labels > 0], 1).classes) for each in (before, after))
    assert np.mean(old == new) > 0.9


def test_examples_add_up_count_once_and_survive_saving(classifier, data, tmp_path):
    rows = data.features[data.labels == 20]
    at_once = classifier.with_examples({"class 20": rows[:6], "new": rows[6:9]})
    in_turn = classifier.with_examples({"Class_20": rows[:4], "new": rows[6:9]})
    in_turn.save(tmp_path)
    in_turn = tfzsl.load(tmp_path).with_examples({"class 20": rows[2:6]})
    np.testing.assert_allclose(in_turn.predict(rows, 61).scores, at_once.predict(rows, 61).scores, atol=1e-5)
    assert at_once.without(["new"]).classes.names == classifier.classes.names
    # Examples that look like another class pull a seen class towards it.
    other = data.features[data.labels == 30]
    pulled = classifier.with_examples({"class 20": other[:20]})
    before, after = (each.only(["class 20"]).predict(other[20:]).scores.mean() for each in (classifier, pulled))
    assert after > before + 0.05


def test_probabilities_are_a_calibrated_softmax_over_all_classes(classifier, data, monkeypatch):
    tested = data.split.tested
    answer = classifier.predict(data.features[tested], 60)
    assert calibration_error(answer.probabilities[:, 0], is_right(answer, data, tested)) < 0.1
    expected = softmax(answer.scores / classifier.temperature, axis=1)
    monkeypatch.setattr("tfzsl.classifier.blocks._SCORES_IN_BLOCK", 7000)
    in_blocks = classifier.with_penalty(classifier.penalty).predict(data.features[tested], 2)
    np.testing.assert_allclose(in_blocks.probabilities, expected[:, :2], atol=1e-5)


@pytest.mark.parametrize("listed", ["all", "seen", "unseen", "examples"])
def test_reject_loses_about_its_rate_of_any_kind_of_class(listed, classifier, data):
    samples = {"seen": data.split.test_seen, "all": data.split.tested}.get(listed, data.split.test_unseen)
    changed = classifier.without(UNSEEN) if listed == "seen" else classifier
    changed = changed.with_examples(examples(data, 2)) if listed == "examples" else changed
    lost = changed.predict(data.features[samples], unseen_only=listed == "unseen", reject=0.2).unknown.mean()
    assert (0.05 if listed == "examples" else 0.1) < lost < 0.3


def test_a_class_whose_examples_vary_more_than_the_training_classes_is_not_rejected():
    features, labels, _ = toy_arrays(width=64, noise=0.1)
    varied = features[labels == 0].mean(axis=0) + np.random.default_rng(3).normal(0, 0.4, (105, 64))
    classifier = tfzsl.train("prototypes", toy_dataset(width=64, noise=0.1))
    classifier = classifier.with_examples({"new": varied[:5]}).only(["new"])
    assert classifier.predict(varied[5:], reject=0.05).unknown.mean() < 0.2
    assert classifier.predict(features[labels > 0], reject=0.05).unknown.mean() > 0.9


def test_the_export_gives_the_same_probabilities_and_unknowns(classifier, data, tmp_path):
    changed, rows = classifier.with_examples({"new": data.features[:3]}), data.features[::7]
    served = tf.saved_model.load(changed.export(tmp_path, reject=0.2)).signatures["serving_default"]
    outputs, expected = served(features=rows), changed.predict(rows, reject=0.2)
    np.testing.assert_allclose(outputs["probabilities"], expected.probabilities, atol=1e-4)
    np.testing.assert_array_equal(outputs["unknown"], expected.unknown)
    assert 0 < expected.unknown.sum() < len(rows)


def test_a_removed_class_can_come_back_from_examples(trained):
    features, labels, _ = toy_arrays()
    own = features[labels == 10]
    back = trained("prototypes").without(["class 10"]).with_examples({"class 10": own[:5]})
    assert [names[0] for names in back.predict(own[5:]).classes] == ["class 10"] * 10
    assert back.classes.is_described.tolist() == [True] * 23 + [False]


def test_a_sample_given_again_under_another_class_takes_the_later_label(classifier, data, caplog):
    first, second = data.features[data.labels == 0][:3], data.features[data.labels == 1][:3]
    corrected = classifier.with_examples({"a": [*first, second[0]], "b": second[1:]}).with_examples({"b": second[:1]})
    right = classifier.with_examples({"a": first, "b": second})
    np.testing.assert_allclose(*(each.predict(second, 62).scores for each in (corrected, right)), atol=1e-4)
    assert "'a'" in caplog.text and "'b'" in caplog.text


def test_loading_learns_nothing_again(classifier, data, tmp_path, monkeypatch):
    changed = classifier.with_examples(examples(data, 2))
    changed.save(tmp_path)
    monkeypatch.delattr("tfzsl.classifier.teaching.learn")
    np.testing.assert_array_equal(*(each.predict(data.features[:9]).scores for each in (changed, tfzsl.load(tmp_path))))


def test_repeated_flags_add_up_and_a_broken_photo_loses_no_other(trained, cli, write, tmp_path):
    trained("images").save(run := tmp_path / "run")
    for name, colour in (("pink", (1, 0, 1)), ("black", (0, 0, 0))):
        (tmp_path / name / name).mkdir(parents=True)
        coloured_image(colour, np.random.default_rng(0)).save(tmp_path / name / name / "1.png")
    flags = ["--remove", "red", "--remove", "blue", "--examples", tmp_path / "pink", "--examples", tmp_path / "black"]
    assert cli("extend", run, *flags, "--out", tmp_path / "more")[0] == 0
    assert set(tfzsl.load(tmp_path / "more").classes.names) == set(COLOURS) - {"red", "blue"} | {"pink", "black"}
    write("pink/pink/0.png", "no image")
    _, out, err = cli("predict", tmp_path / "more", tmp_path / "pink", "--json")
    assert json.loads(out)["classes"][0] == "pink" and "0.png" in err


def test_the_commands_take_examples_a_penalty_and_a_subset(trained, cli, tmp_path):
    trained("images").save(run := tmp_path / "run")
    random, name = np.random.default_rng(5), '=HYPERLINK("pink"), 1'
    (folder := tmp_path / "examples" / name).mkdir(parents=True)
    for path in (*(folder / f"{number}.png" for number in range(3)), photo := tmp_path / "photo.png"):
        coloured_image((1, 0, 1), random).save(path)
    status, out, err = cli("extend", run, "--examples", folder.parent, "--remove", "cyan", "--out", tmp_path / "more")
    assert status == 0 and "Cross-validated accuracy: 100% of 3 examples (29 to 100%). They are of 1 of the 7" in out
    flags = ["--only", name, "red", "--reject", 0.05]
    header, row = csv.reader(io.StringIO(cli("predict", tmp_path / "more", photo, *flags, "--csv")[1]))
    assert header[:5] == ["input", "unknown", "class_1", "score_1", "probability_1"] and row[2::3] == [
        f"'{name}",
        "red",
    ]
    penalty = trained("images").penalty + 1
    status, out, err = cli("predict", run, photo, "--examples", folder.parent, *flags, "--penalty", penalty, "--json")
    assert json.loads(out)["classes"][0] == name
    assert json.loads(out)["scores"] == pytest.approx([float(row[3]), float(row[6]) - 1], abs=1e-4)
    for flags, message in (
        (["--only", "rde"], "Did you mean 'red'"),
        (["--reject", 5], "between 0 and 1"),
        (["--penalty", "nan"], "Give a number"),
        (["--examples", folder], "has no class folders"),
    ):
        status, _, err = cli("predict", run, photo, *flags)
        assert status == 2 and message in err


def test_without_validation_the_message_says_how_to_get_statistics(data):
    plain = tfzsl.train("prototypes", data, validate=False)
    assert plain.predict(data.features[:1]).probabilities is None
    with pytest.raises(tfzsl.InputError, match=r"--examples: .*Train it again"):
        plain.with_examples(examples(data, 1))


def test_a_class_with_most_of_the_samples_keeps_its_own():
    features, labels, vectors = toy_arrays(classes=8, per_class=460, width=64, noise=1.5)
    kept = (np.arange(len(labels)) % 460) < np.where(labels == 0, 400, 2)
    data = tfzsl.from_arrays(features[kept] + 30, labels[kept], vectors)
    top = tfzsl.train("prototypes", data, folds=1, deviation=False).predict(features[400:460] + 30, 1).classes
    assert top.count([data.classes.names[0]]) >= 57


def test_two_trained_classes_with_one_description_are_told_apart_by_their_samples():
    features, labels, vectors = toy_arrays(classes=8, per_class=30, width=64)
    vectors[1] = vectors[0]
    data = tfzsl.from_arrays(features[::2], labels[::2], vectors)
    top = tfzsl.train("prototypes", data, folds=1, deviation=False).predict(features[1:60:2], 1).classes
    assert top == [[data.classes.names[label]] for label in labels[1:60:2]]


def test_a_classifier_holds_no_training_row_and_nothing_of_a_removed_class(classifier, data, tmp_path):
    classifier.without(["class 20"]).save(tmp_path)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "classifier").iterdir())
    assert b'"class 20"' not in stored and b'"class 21"' in stored
    assert not any(row[:4].tobytes() in stored for row in data.features[data.split.train[::10]])
    assert classifier.start.sums.means[20].tobytes() not in stored
    assert classifier.start.sums.means[21].tobytes() in stored


def test_the_order_of_the_steps_changes_nothing(tiny_preset):
    features, labels, _ = toy_arrays(classes=6, width=WIDTH, noise=1.0)
    names, heap = list("abcdef"), features[np.arange(90) % 15 > 3]
    given = {name: features[labels == at][:4] for at, name in enumerate(names)}
    direct = tfzsl.train("names", classes=names[:4], backbone=tiny_preset).with_examples(given).with_unlabelled(heap)
    other = tfzsl.train("names", classes=["x", "d", "y", "c"], backbone=tiny_preset).with_unlabelled(heap[::-1])
    other = other.with_examples({name: rows[::-1][:3] for name, rows in reversed(given.items())} | {"z": -heap[:3]})
    other.predict(features)
    other = (
        other.with_examples({"a": given["f"][:1]})
        .without(["x", "y", "z"])
        .with_examples(given)
        .with_classes(["b", "a"])
    )
    first, second = (each.predict(features, 6, reject=0.3) for each in (direct, other))
    assert first.classes == second.classes and first.unknown.tolist() == second.unknown.tolist()
    np.testing.assert_allclose(first.probabilities, second.probabilities, atol=1e-3)
    assert "heap" in direct.scorer.terms and 0 < first.unknown.sum() < 60


def test_an_example_corrects_a_training_samples_label_and_is_no_measure_of_accuracy(classifier, data):
    sample = data.split.train[0]
    was, rows = (
        data.labels[sample],
        data.features[data.split.train[data.labels[data.split.train] == data.labels[sample]]],
    )
    corrected = classifier.with_examples({"class 0": data.features[[sample]]})
    _, means, counts = corrected.taught.learnt.photos
    assert (counts[was], counts[0]) == (len(rows) - 1, 1) and not corrected.held_out.is_fair.any()
    np.testing.assert_allclose(means[was], np.mean(classifier.scaling.scaled(rows[1:]), axis=0), atol=1e-5)


def test_merged_classes_pool_their_photos_and_answers_of_no_class_survive_saving(classifier, data, tmp_path):
    changed = classifier.with_examples(examples(data, 2)).with_no_class({2**63 + 5: ("class 1", "class 30")})
    changed.renamed({"class 1": "one", "class 2": "class 20", "class 21": "class 20"}).save(tmp_path)
    merged, sums = tfzsl.load(tmp_path / "classifier"), classifier.start.sums
    counts = dict(zip(merged.classes.names, merged.taught.learnt.photos.counts, strict=True))
    assert (len(counts), counts["one"], counts["class 20"]) == (58, 2, 2 + sums.counts[20] + sums.counts[21])
    np.testing.assert_allclose(
        merged.start.sums.means[merged.classes.names.index("class 20")], sums.means[20:22].mean(axis=0), atol=1e-6
    )
    assert merged.of_no_class == {2**63 + 5: ("one", "class 30")}


def test_evaluate_scores_arrays_without_unseen_classes_and_names_keep_their_penalty(trained, tiny_preset, tmp_path):
    features, labels, vectors = toy_arrays()
    names = [f"class {at}" for at in range(24)]
    fresh = tfzsl.from_arrays(features + 0.01, labels, vectors, names)
    right = np.ravel(trained("eszsl").predict(features + 0.01, 1).classes) == np.array(names)[labels]
    assert trained("eszsl").evaluate(fresh)["accuracy"] == pytest.approx(100 * right.mean())
    images = write_image_data(tmp_path, per_class=3) / "images"
    assert tfzsl.train("names", images, backbone=tiny_preset, penalty=0.05, folds=1).penalty == 0.05


@pytest.mark.parametrize(("classes", "width", "unseen"), [(3, 4, 0), (12, 12, 3), (10, 256, 0)])
def test_reject_keeps_its_rate_on_small_tables_and_strange_rows_draw_a_notice(classes, width, unseen, cli, tmp_path):
    features, labels, vectors = toy_arrays(classes=classes, per_class=200, width=width)
    is_given, names = np.arange(len(labels)) % 200 < 50, [f"class {at}" for at in range(classes)]
    data = tfzsl.from_arrays(features[is_given], labels[is_given], vectors, names, unseen=names[:unseen] or None)
    classifier = tfzsl.train("prototypes", data, folds=2, deviation=False)
    fresh = features[~is_given & (labels >= unseen)]
    assert 0.01 <= classifier.predict(fresh, reject=0.05).unknown.mean() <= 0.1
    classifier.save(tmp_path / "run")
    for rows, is_strange in ((fresh, False), (fresh + 4, True), (fresh[:2] + 4, False)):
        np.save(tmp_path / "rows.npy", rows)
        assert ("are unlike those" in cli("predict", tmp_path / "run", tmp_path / "rows.npy")[2]) == is_strange


def test_a_wrong_label_that_a_model_was_trained_on_is_still_a_suspect():
    features, labels, vectors = toy_arrays(classes=4, per_class=12, width=256, noise=2.0)
    labels[5] = 2
    classifier = tfzsl.train("prototypes", data := tfzsl.from_arrays(features, labels, vectors), folds=1)
    again = classifier.with_examples({name: features[labels == at] for at, name in enumerate(data.classes.names)})
    (suspect,) = again.held_out.suspects()
    assert (suspect.label, suspect.suggested) == (2, 0) and (
        again.examples.features[suspect.place] == features[5]
    ).all()
