import base64
import contextlib
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2
from toys import QUICK, coloured_image, toy_dataset, write_image_data

import tfzsl
from tfzsl.serving.export import saved_model, signatures

WITHOUT_TFZSL = """
import json, sys
sys.modules["tfzsl"] = sys.modules["keras"] = None  # Makes importing either one fail.
import tensorflow as tf
outputs = tf.saved_model.load(sys.argv[1]).signatures["serving_default"](image_bytes=[tf.io.read_file(sys.argv[2])])
print(json.dumps([[name.decode() for name in outputs["classes"].numpy()[0]], outputs["scores"].numpy()[0].tolist()]))
"""


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    """A deep classifier's export, an image, and a check that an answer is the classifier's."""
    folder = tmp_path_factory.mktemp("served")
    coloured_image((0, 1, 1), np.random.default_rng(3)).save(folder / "cyan.jpg")
    expected = trained("deep").predict(folder / "cyan.jpg")

    def check(classes, scores, **_):
        assert list(classes) == expected.classes[0]
        np.testing.assert_allclose(np.array(scores, float), expected.scores[0], atol=1e-4)

    return trained("deep").export(folder / "model"), folder / "cyan.jpg", check


def test_a_process_without_tfzsl_gets_the_same_answer(served):
    export, image, check = served
    check(*json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_TFZSL, export, image])))


@pytest.mark.skipif(sys.platform != "linux", reason="names the library as Linux does")
def test_the_cpp_loader_gets_the_same_answer(served):
    export, image, check = served
    model = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0]
    signature = model.signature_def["serving_default"]
    tensors = signature.inputs["image_bytes"], signature.outputs["classes"], signature.outputs["scores"]
    job = [sys.executable, Path(__file__).with_name("load_saved_model.py"), Path(tf.__file__).parent, export, image]
    check(*json.loads(subprocess.check_output([*job, *(tensor.name for tensor in tensors)])))


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the PATH")
def test_a_real_server_gets_the_same_answer(served):
    export, image, check = served
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        grpc_port, rest_port = first.getsockname()[1], second.getsockname()[1]
    options = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", f"--model_base_path={export.parent}"]
    body = json.dumps({"instances": [{"b64": base64.b64encode(image.read_bytes()).decode()}]}).encode()
    with subprocess.Popen(["tensorflow_model_server", "--enable_batching", *options]) as server:
        try:
            for _ in range(120):
                try:
                    with urllib.request.urlopen(
                        f"http://127.0.0.1:{rest_port}/v1/models/default:predict", body
                    ) as reply:
                        return check(**json.load(reply)["predictions"][0])
                except OSError:
                    time.sleep(0.5)
            pytest.fail("the server never answered")
        finally:
            server.kill()


def test_signatures_keep_the_servers_rules(served):
    model = saved_model_pb2.SavedModel.FromString((served[0] / "saved_model.pb").read_bytes()).meta_graphs[0]
    for name, wanted in (("serving_default", "image_bytes"), ("images", "image_bytes"), ("features", "features")):
        signature = model.signature_def[name]
        assert (set(signature.inputs), set(signature.outputs)) == ({wanted}, {"classes", "scores", "probabilities"})
        for tensor in (*signature.inputs.values(), *signature.outputs.values()):
            sizes = [dimension.size for dimension in tensor.tensor_shape.dim]
            assert sizes[0] == -1 and -1 not in sizes[1:]
    functions = model.graph_def.library.function
    nodes = [*model.graph_def.node, *(node for function in functions for node in function.node_def)]
    assert not [node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op]
    assert not [
        each for each in (*nodes, *functions) if "_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b
    ]


def test_warm_up_requests_parse_and_run_on_every_signature(served):
    loaded, warmed = tf.saved_model.load(served[0]), set()
    for record in tf.data.TFRecordDataset(served[0] / "assets.extra" / "tf_serving_warmup_requests"):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(value)) for name, value in request.inputs.items()}
        assert np.isfinite(loaded.signatures[request.model_spec.signature_name](**inputs)["scores"]).all()
        assert {len(value) for value in inputs.values()} == {1}  # What --enable_batching asks of each request.
        warmed.add(request.model_spec.signature_name)
    assert warmed == set(loaded.signatures)


@pytest.mark.parametrize("model", QUICK)
def test_the_callers_classes_score_as_they_do_in_predict(model, trained, tmp_path):
    features, vectors = toy_dataset().features[::40], np.random.default_rng(9).normal(size=(2, 5)).astype(np.float32)
    loaded = tf.saved_model.load(trained(model).export(tmp_path, top_k=26))
    outputs = loaded.signatures["features_with_classes"](
        features=features, class_names=tf.constant(["né", "new"]), class_vectors=vectors
    )
    expected = trained(model).with_classes({"né": vectors[0], "new": vectors[1]}).predict(features, 26)
    assert [[name.decode() for name in row] for row in outputs["classes"].numpy()] == expected.classes
    np.testing.assert_allclose(outputs["scores"], expected.scores, atol=1e-4)
    new = [row[names.index("new")] for row, names in zip(expected.scores, expected.classes, strict=True)]
    np.testing.assert_allclose(outputs["new_class_scores"][:, 1], new, atol=1e-4)
    assert set(loaded.signatures["serving_default"].structured_input_signature[1]) == {"features"}


def test_versions_count_up_and_a_wrong_export_never_appears(trained, tmp_path, monkeypatch):
    (tmp_path / "7").mkdir()
    assert trained("eszsl").export(tmp_path, unseen_only=True) == tmp_path / "8"
    right = signatures.required
    monkeypatch.setattr(signatures, "required", lambda value, *checks: -right(value, *checks))
    with pytest.raises(tfzsl.TrainingError, match="disagrees"):
        trained("eszsl").export(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["7", "8"]


def test_grouped_convolutions_are_exported_without_xla_or_not_at_all(tmp_path, monkeypatch):
    layers = [keras.layers.Conv2D(6, 3, 2, groups=3), keras.layers.Conv2D(4, 3, groups=2, padding="same")]
    backbone = keras.Sequential([keras.Input((8, 8, 3)), *layers])
    classifier = tfzsl.train("prototypes", write_image_data(tmp_path / "data", 2), backbone=backbone, validate=False)
    photo = tmp_path / "data" / "images" / "red" / "1.png"
    expected = classifier.predict(photo).scores  # Traced with Keras's own convolutions.
    served = tf.saved_model.load(export := classifier.export(tmp_path / "model")).signatures["serving_default"]
    np.testing.assert_allclose(served(image_bytes=[photo.read_bytes()])["scores"], expected, atol=1e-4)
    assert b"_XlaMustCompile\x12\x02(\x01" not in (export / "saved_model.pb").read_bytes()
    monkeypatch.setattr(saved_model, "plain_grouped_convolutions", contextlib.nullcontext)
    with pytest.raises(tfzsl.InputError, match="compiled with XLA"):
        classifier.export(tmp_path / "model")
