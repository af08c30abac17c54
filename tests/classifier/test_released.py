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


@pytest.mark.parametrize("name", [name for name in FORMAT_2 if name != "rows"])
def test_classifiers_stored_in_format_2_answer_the_same_also_when_changed_or_saved_again(name, tiny_preset, tmp_path):
    expected, classifier = FORMAT_2[name], tfzsl.load(RELEASED / "format-2" / name)
    images = sorted((RELEASED / "format-1" / "colours" / "images").glob("*/1.png"))
    inputs = images if expected["takes"] == "images" else FORMAT_2["rows"]
    classifier.save(tmp_path)
    for each in (classifier, tfzsl.load(tmp_path)):
        assert_answers(each, inputs, expected["plain"])
    penalised = each.with_penalty(each.penalty + 0.1).without([each.classes.names[1]])
    # A seen class with examples then took only a part of a change of the penalty, and now takes all of it.
    if not (each.photos and each.seen[each.photos.examples.labels].any()):
        assert_answers(penalised, inputs, expected["penalised"])
    if name.startswith("names"):
        extended = each.with_classes(["owl"], text_encoder=tiny_preset)
    elif name.endswith("text"):
        extended = each.with_classes({"owl": "a brown bird"}, text_encoder=tiny_preset)
    else:
        extended = each.with_classes({"added": np.ones(5)})
    assert_answers(extended, inputs, expected["extended"])


@pytest.mark.parametrize("name", ["unfinished-ssae", "unfinished-iciness"])
def test_a_run_that_stopped_in_format_2_resumes(name, cli, tmp_path):
    run = shutil.copytree(RELEASED / "format-2" / name, tmp_path / "run")
    record = json.loads((run / "settings.json").read_text())
    flags = ["--recipe", record["recipe"], "--data", RELEASED / "format-1" / "features", "--out", run, "--resume"]
    status, _, err = cli("train", record["model"], *flags)
    assert status == 0, err
    assert tfzsl.load(run).metrics["format_version"] == 3 and "10/20" in err and " 0/20" not in err
