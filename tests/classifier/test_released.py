"""What earlier releases stored opens, and answers as it did."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from toys import QUICK

import tfzsl

RELEASED = Path(__file__).parents[1] / "released"
FORMAT_3 = json.loads((RELEASED / "format-3" / "expected.json").read_text())
WITH_EXAMPLES = [path.parents[1] for path in sorted(RELEASED.glob("format-*/*/classifier/examples.npz"))]
FORMAT_2 = json.loads((RELEASED / "format-2" / "expected.json").read_text())


@pytest.mark.parametrize("kind", [*QUICK, "images"])
def test_classifiers_stored_in_format_1_still_predict_the_same(kind):
    expected = json.loads((RELEASED / "format-1" / "expected.json").read_text())[kind]
    inputs = [RELEASED / "format-1" / "image.png"] if kind == "images" else expected["inputs"]
    prediction = tfzsl.load(RELEASED / "format-1" / kind).predict(inputs)
    assert prediction.classes == expected["classes"]
    np.testing.assert_allclose(prediction.scores, expected["scores"], atol=1e-4)


def test_a_process_that_has_never_trained_loads_every_kind():
    program = "import sys, tfzsl; print([len(tfzsl.load(path).classes) for path in sys.argv[1:]])"
    folders = [RELEASED / "format-1" / kind for kind in (*QUICK, "images")]
    assert subprocess.check_output([sys.executable, "-c", program, *folders], text=True) == "[24, 24, 24, 24, 5]\n"


def test_an_export_of_format_1_still_serves():
    expected = json.loads((RELEASED / "format-1" / "expected.json").read_text())["eszsl"]
    served = tf.saved_model.load(RELEASED / "format-1" / "export" / "1")
    answer = served.signatures["serving_default"](features=tf.constant(expected["inputs"]))
    np.testing.assert_allclose(answer["scores"], expected["scores"], atol=1e-4)


def test_features_stored_in_format_1_still_open():
    dataset = tfzsl.load_dataset(RELEASED / "format-1" / "features")
    assert (dataset.features.shape, dataset.backbone["name"], dataset.seen.sum()) == ((40, 64), "pixels", 4)


def assert_answers(classifier, inputs, expected):
    answer = classifier.predict(inputs, reject=None if expected["unknown"] is None else 0.3)
    assert answer.classes == expected["classes"]
    np.testing.assert_allclose(answer.scores, expected["scores"], rtol=1e-5, atol=1e-4)
    if expected["probabilities"] is not None:
        np.testing.assert_allclose(answer.probabilities, expected["probabilities"], atol=1e-4)
    if expected["unknown"] is not None:
        assert answer.unknown.tolist() == expected["unknown"]


@pytest.mark.parametrize(
    "name", [name for name in FORMAT_2 if name != "rows" and RELEASED / "format-2" / name not in WITH_EXAMPLES]
)
def test_classifiers_stored_in_format_2_answer_the_same_also_when_changed_or_saved_again(name, tiny_preset, tmp_path):
    expected, classifier = FORMAT_2[name], tfzsl.load(RELEASED / "format-2" / name)
    images = sorted((RELEASED / "format-1" / "colours" / "images").glob("*/1.png"))
    inputs = images if expected["takes"] == "images" else FORMAT_2["rows"]
    classifier.save(tmp_path)
    for each in (classifier, tfzsl.load(tmp_path)):
        assert_answers(each, inputs, expected["plain"])
    penalised = each.with_penalty(each.penalty + 0.1).without([each.classes.names[1]])
    assert_answers(penalised, inputs, expected["penalised"])
    if name.startswith("names"):
        extended = each.with_classes(["owl"], text_encoder=tiny_preset)
    elif name.endswith("text"):
        extended = each.with_classes({"owl": "a brown bird"}, text_encoder=tiny_preset)
    else:
        extended = each.with_classes({"added": np.ones(5)})
    assert_answers(extended, inputs, expected["extended"])


@pytest.mark.parametrize("run", WITH_EXAMPLES, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_stored_examples_and_heaps_are_kept_and_weighed_anew(run, tmp_path):
    (classifier := tfzsl.load(run)).save(tmp_path)
    again, stored = (
        tfzsl.load(tmp_path),
        {key.split("/")[-1]: value for key, value in np.load(run / "classifier" / "examples.npz").items()},
    )
    names = json.loads((run / "classifier" / "classifier.json").read_text())["class_names"]
    labels = stored["names"] if "names" in stored else np.array(names)[stored["labels"]]
    assert list(again.classes.names) == names and ("heap" in again.scorer.terms) == run.name.endswith("heap")
    assert dict(zip(again.examples.digests, np.array(names)[again.examples.labels], strict=True)) == dict(
        zip(stored["digests"], labels, strict=True)
    )
    first, second = (each.predict(stored["features"], 1) for each in (classifier, again))
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-6)
    assert np.mean(np.ravel(second.classes) == labels) >= 0.75


@pytest.mark.parametrize("name", ["run", "examples", "heap"])
def test_trained_classifiers_of_format_3_keep_their_top_classes(name):
    answer, before = tfzsl.load(RELEASED / "format-3" / name).predict(FORMAT_3["rows"], 1), FORMAT_3[name]
    is_clear = np.array(before["probabilities"])[:, 0] > 0.9
    assert is_clear.sum() > 15 and (np.ravel(answer.classes) == np.array(before["classes"])[:, 0])[is_clear].all()


def test_a_classifier_of_format_3_without_photos_answers_the_same():
    answer, before = (
        tfzsl.load(RELEASED / "format-3" / "plain").predict(FORMAT_3["rows"], 3, reject=0.3),
        FORMAT_3["plain"],
    )
    assert answer.classes == before["classes"] and answer.unknown.tolist() == before["unknown"]
    np.testing.assert_allclose(
        [answer.scores, answer.probabilities], [before["scores"], before["probabilities"]], atol=1e-4
    )


@pytest.mark.parametrize("name", ["unfinished-ssae", "unfinished-iciness"])
def test_a_run_that_stopped_in_format_2_resumes(name, cli, tmp_path):
    run = shutil.copytree(RELEASED / "format-2" / name, tmp_path / "run")
    record = json.loads((run / "settings.json").read_text())
    flags = ["--recipe", record["recipe"], "--data", RELEASED / "format-1" / "features", "--out", run, "--resume"]
    status, _, err = cli("train", record["model"], *flags)
    assert status == 0, err
    assert tfzsl.load(run).metrics["format_version"] == 3 and "10/20" in err and " 0/20" not in err
