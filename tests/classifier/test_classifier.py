import json
import unicodedata
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas
import pytest
from toys import QUICK, coloured_image, toy_dataset

import tfzsl
from tfzsl.data.fingerprint import content_digest

DATA = toy_dataset()


@pytest.mark.parametrize("model", QUICK)
def test_metrics_follow_from_predictions_and_survive_saving(model, trained, tmp_path):
    trained(model).save(tmp_path)
    loaded = tfzsl.load(tmp_path)

    def accuracy(samples, **options):
        top = np.array(loaded.predict(DATA.features[samples], 1, **options).classes)[:, 0]
        truth = np.array(DATA.classes.names)[DATA.labels[samples]]
        return 100 * np.mean([np.mean(top[truth == name] == name) for name in set(truth)])

    u, s = accuracy(DATA.split.test_unseen), accuracy(DATA.split.test_seen)
    expected = {"t1": accuracy(DATA.split.test_unseen, unseen_only=True), "u": u, "s": s, "h": 2 * u * s / (u + s)}
    assert {name: trained(model).metrics[name] for name in expected} == pytest.approx(expected)
    assert expected["t1"] > 60


@pytest.mark.parametrize("model", QUICK)
def test_an_added_class_scores_as_an_unseen_class_with_its_vector(model, trained, tmp_path):
    # Columns in another order and case, a row that is already known, and a twin of unseen class 0.
    rows = [f"{name},{','.join(map(str, DATA.classes.vectors[i][::-1]))}" for name, i in (("Class_9", 9), ("twin", 0))]
    (tmp_path / "more.csv").write_text("\n".join(["name,A4,a3,a2,a1,a0", *rows]))
    trained(model).with_classes(tmp_path / "more.csv").save(tmp_path / "extended")
    extended = tfzsl.load(tmp_path / "extended")
    assert extended.classes.names == (*DATA.classes.names, "twin")
    prediction = extended.predict(DATA.features[:3], top_k=99)
    for names, scores in zip(prediction.classes, prediction.scores, strict=True):
        assert scores[names.index("twin")] == pytest.approx(scores[names.index("class 0")], abs=1e-4)
    assert len(trained(model).classes) == 24


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros((2, 5)), "rows of 12 features"),
        (np.full((1, 12), np.nan), "row 1"),
        ([], "nothing to classify"),
        (["photo.jpg"], "has no backbone"),
        (np.eye(2, 12)[::-1] * [[1], [1e20]], "row 2 has values far beyond"),
        (None, "NoneType cannot be classified"),
        ({"a": 1}, "dict cannot be classified"),
        ([[1, 2], [3]], "not rows of numbers"),
        (np.zeros((2, 8, 8, 3)), "Give an image as uint8"),
        (["photo.jpg", 3], "int is not an image"),
    ],
)
def test_unusable_inputs_get_a_message(inputs, message, trained):
    with pytest.raises(tfzsl.InputError, match=message):
        trained("eszsl").predict(inputs)


def test_a_data_frames_columns_are_matched_by_name(trained):
    names = [f"Sensor {index}" for index in range(12)]
    classifier = replace(trained("eszsl"), input_format=replace(trained("eszsl").input_format, names=tuple(names)))
    frame = pandas.DataFrame(DATA.features[:3], columns=[name.lower() for name in names]).assign(label="text")
    expected = classifier.predict(DATA.features[:3]).scores
    np.testing.assert_array_equal(classifier.predict(frame.iloc[:, ::-1]).scores, expected)
    with pytest.raises(tfzsl.InputError, match="lacks the columns 'Sensor 4'"):
        classifier.predict(frame.drop(columns="sensor 4"))


def test_images_are_taken_in_any_form_and_a_broken_one_is_named(trained, tmp_path):
    image = coloured_image((0, 1, 0), np.random.default_rng(5))
    image.save(tmp_path / "green.png")
    forms = [tmp_path / "green.png", (tmp_path / "green.png").read_bytes(), image, np.array(image), tmp_path]
    prediction = trained("images").predict(forms)
    assert [names[0] for names in prediction.classes] == ["green"] * 5
    for form in (np.array(image), np.array(image)[None], str(tmp_path)):
        np.testing.assert_allclose(trained("images").predict(form).scores, prediction.scores[:1], atol=1e-5)
    np.testing.assert_allclose(prediction.scores, prediction.scores[[0] * 5], atol=1e-5)
    (tmp_path / "bad.png").write_text("no image")
    with pytest.raises(tfzsl.InputError, match=r"bad\.png: cannot be read"):
        trained("images").predict([tmp_path / "green.png", tmp_path / "bad.png"])


def vouch_for(path):
    """Records the file's digest, as someone who had changed it on purpose would."""
    description = json.loads((path.parent / "classifier.json").read_text())
    description["files"][path.name] = content_digest(path).hex()
    (path.parent / "classifier.json").write_text(json.dumps(description))


@pytest.mark.parametrize("name", ["statistics.npz", "examples.npz", "terms.keras"])
def test_a_file_from_another_classifier_is_named(name, trained, tmp_path):
    for count, model in enumerate(("eszsl", "prototypes"), 1):
        trained(model).with_examples({"new": DATA.features[:count]}).save(tmp_path / model)
    (tmp_path / "eszsl" / "classifier" / name).replace(tmp_path / "prototypes" / "classifier" / name)
    with pytest.raises(tfzsl.InputError, match=f"{name}: .*from another classifier"):
        tfzsl.load(tmp_path / "prototypes")


@pytest.mark.parametrize("kind", [*QUICK, "images"])
def test_the_plain_keras_model_gives_the_same_probabilities(kind, trained):
    images = np.random.default_rng(0).integers(0, 255, (4, 16, 16, 3), np.uint8)
    inputs = images if kind == "images" else DATA.features[::30]
    classifier = trained(kind).with_examples({"new": inputs[:2]})
    answer, plain = classifier.predict(inputs, 99), np.asarray(classifier.as_keras()(inputs.astype(np.float32)))
    columns = [[classifier.classes.names.index(name) for name in names] for names in answer.classes]
    np.testing.assert_allclose(np.take_along_axis(plain, np.array(columns), 1), answer.probabilities, atol=1e-4)


def test_damaged_newer_and_code_carrying_files_are_refused(trained, tmp_path):
    trained("eszsl").save(tmp_path)
    with pytest.raises(tfzsl.InputError, match="already holds"):
        trained("eszsl").save(tmp_path)
    network, description = tmp_path / "classifier" / "terms.keras", tmp_path / "classifier" / "classifier.json"
    # A whole model that would load and leave its mark, were safe mode off.
    mark = str(tmp_path / "ran")
    inputs = keras.Input((1,))
    marking = keras.layers.Lambda(lambda x, path: (open(path, "w").close(), x)[1], arguments={"path": mark})  # noqa: PTH123
    keras.Model(inputs, marking(inputs)).save(network)
    Path(mark).unlink()
    vouch_for(network)
    with pytest.raises(tfzsl.InputError, match=r"terms\.keras: missing or damaged"):
        tfzsl.load(tmp_path)
    assert not Path(mark).exists()
    keras.saving.load_model(network, safe_mode=False)
    assert Path(mark).exists()
    np.savez(tmp_path / "classifier" / "classes.npz", np.array([print] * 24), allow_pickle=True)
    vouch_for(tmp_path / "classifier" / "classes.npz")
    with pytest.raises(tfzsl.InputError, match="allow_pickle"):
        tfzsl.load(tmp_path)
    description.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(tfzsl.InputError, match="Upgrade tfzsl"):
        tfzsl.load(tmp_path)


@pytest.mark.parametrize("model", QUICK)
def test_explanations_name_an_attribute_that_truly_differs(model, trained):
    """Two classes that differ much in one attribute and little in the others."""
    vector = DATA.classes.vectors[0]
    rival = vector + np.array([0.01, -0.01, 1, 0.01, -0.01])
    others = dict.fromkeys(DATA.classes.names[1:6], -vector)
    classifier = trained(model).with_classes({"rival": rival, **others})
    explanations = classifier.explain(DATA.features[DATA.labels == 0], unseen_only=True)
    assert {frozenset([why.top, why.runner_up]) for why in explanations} == {frozenset(["class 0", "rival"])}
    # A sample may lie just halfway between the two in that attribute.
    assert sum(why.reasons[0].attribute == "a2" for why in explanations) >= 14


def test_on_the_demo_explanations_name_the_mark_that_is_in_the_image():
    demo = tfzsl.load_dataset()
    classifier = tfzsl.train("prototypes", demo, validate=False, penalty=0)
    samples = demo.split.test_unseen[::16]
    hits = []
    for sample, why in zip(samples, classifier.explain(demo.features[samples], unseen_only=True), strict=True):
        truth, rival = (set(unicodedata.normalize("NFD", name[-1])) for name in (why.top, why.runner_up))
        if why.top == demo.classes.names[demo.labels[sample]]:
            parts = {
                p if p.isascii() else unicodedata.name(p).removeprefix("COMBINING ").lower() for p in truth ^ rival
            }
            first = why.reasons[0].attribute
            hits.append((first[-1] if first.startswith("letter") else first) in parts)
    assert len(hits) > 40 and all(hits)
