"""Writes a SavedModel version for TF Serving, whole or not at all."""

import errno
import io
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from tfzsl import devices, format_versions
from tfzsl.backbones.plain_layers import plain_grouped_convolutions
from tfzsl.classifier.classifier import Classifier, Prediction
from tfzsl.classifier.new_classes import packed, unpacked
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import atomic, locked, portable, remove_partials, write_json
from tfzsl.pipelines.images import image_batches
from tfzsl.serving.export.signatures import serving_archive

TOLERANCE = 1e-4
_WITHOUT_GRADIENTS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
_EXAMPLE_CLASS = "(a class from a warm-up request)"
Requests = dict[str, dict[str, tf.Tensor]]


def export(classifier: Classifier, base: Path, top_k: int, unseen_only: bool, reject: float | None) -> Path:
    """Writes `base/<next integer>`, which appears only after it has been reloaded and agrees with the classifier."""
    if base.exists() and not base.is_dir():
        raise InputError(f"{base}: this is a file. Give a folder to hold the model's versions.")
    ranking: dict[str, Any] = {"top_k": top_k, "unseen_only": unseen_only, "reject": reject}
    with plain_grouped_convolutions(classifier.input_format.backbone), devices.exact_products():
        archive = serving_archive(classifier, **ranking)
        with locked(base, wait=True):
            remove_partials(base)
            versions = [int(path.name) for path in base.glob("*") if path.name.isdecimal()]
            return _write(classifier, base / str(max(versions, default=0) + 1), archive, ranking)


def _write(classifier: Classifier, target: Path, archive: Any, ranking: dict[str, Any]) -> Path:
    requests, classes = _example_requests(classifier), classifier.classes
    encoder = {"kind": "tower", **classes.tower} if classes.tower else classes.encoder
    description = {
        "format_version": format_versions.EXPORT,
        "attributes": classes.attributes,
        "encoder": encoder and portable(encoder),
        "feature_names": classifier.feature_names,
    }
    with atomic(target) as partial:
        try:
            with devices.advising_on_memory():
                archive.write_out(str(partial), _WITHOUT_GRADIENTS, verbose=False)
            write_json(partial / "assets.extra" / "tfzsl.json", description)
            _write_warm_up(partial / "assets.extra" / "tf_serving_warmup_requests", requests)
        except tf.errors.ResourceExhaustedError as error:  # TensorFlow's name for a full disk.
            raise OSError(errno.ENOSPC, error.message) from error
        except tf.errors.PermissionDeniedError as error:
            raise OSError(errno.EACCES, "Permission denied") from error
        if found := _unservable_operations(partial):
            raise InputError(
                f"The model uses {', '.join(found)}, which TF Serving cannot run, so nothing was written. "
                "Write your own layers with keras.ops, and without jit_compile."
            )
        with devices.advising_on_memory():
            _verify(partial, requests, classifier, ranking)
    return target


def _unservable_operations(folder: Path) -> list[str]:
    """Names what needs XLA or Python, anywhere in a SavedModel. TF Serving would load it, and fail on a request."""
    found = set()
    for graph in saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs:
        functions = graph.graph_def.library.function
        nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
        found |= {node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op}
        if any("_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b for each in (*nodes, *functions)):
            found.add("a function compiled with XLA")
    return sorted(found)


def _example_requests(classifier: Classifier) -> Requests:
    random, largest = np.random.default_rng(0), classifier.input_format.largest
    requests = {
        "features": {"features": tf.constant(random.uniform(0.2, 0.8, (2, len(largest))) * largest, tf.float32)}
    }
    if classifier.takes_images:
        images = [_encoded(random.integers(0, 256, (6, 8, 3), np.uint8), form) for form in ("JPEG", "PNG")]
        requests = {"images": {"image_bytes": tf.constant(images)}} | requests
    vector = packed(classifier.classes.take(classifier.classes.is_described.argmax(0, keepdims=True)))
    vector = vector if vector.any() else np.ones_like(vector)
    classes = {"class_names": tf.constant([_EXAMPLE_CLASS]), "class_vectors": tf.constant(vector)}
    with_classes = {f"{name}_with_classes": inputs | classes for name, inputs in requests.items()}
    return requests | with_classes


def _encoded(pixels: np.ndarray, form: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((80, 60)).save(buffer, form)
    return buffer.getvalue()


def _write_warm_up(path: Path, requests: Requests) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in ({"serving_default": next(iter(requests.values()))} | requests).items():
            record = prediction_log_pb2.PredictionLog()
            record.predict_log.request.model_spec.signature_name = signature
            for name, value in inputs.items():
                # Under --enable_batching a version does not load unless all of a request's inputs are equally long.
                record.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value.numpy()[:1], value.dtype))
            writer.write(record.SerializeToString())


def _expected(
    classifier: Classifier, features: np.ndarray, added: tf.Tensor | None, ranking: dict[str, Any]
) -> Prediction:
    if added is None:
        return classifier.predict(features, **ranking)
    # `with_classes` would learn from the photos again, which a request's classes do not.
    sources, names = unpacked(added, classifier.classes), np.array([*classifier.classes.names, _EXAMPLE_CLASS])
    top = classifier.ranker(**ranking).top(tf.constant(features), min(ranking["top_k"], len(names)), sources)
    ranked = {name: np.asarray(value) for name, value in top.items()}
    return Prediction(
        names[ranked["indices"]].tolist(), ranked["scores"], ranked.get("probabilities"), ranked.get("unknown")
    )


def _verify(folder: Path, requests: Requests, classifier: Classifier, ranking: dict[str, Any]) -> None:
    loaded, temperature = tf.saved_model.load(str(folder)), classifier.temperature
    rows = {"features": requests["features"]["features"].numpy()}
    if backbone := classifier.input_format.backbone:  # Called directly, since `predict` may run it with fewer bits.
        images = list(requests["images"]["image_bytes"].numpy())
        rows["image_bytes"] = np.asarray(backbone(next(image_batches(images, backbone.resize, len(images)))))
    for signature, inputs in requests.items():
        outputs = loaded.signatures[signature](**inputs)
        prediction = _expected(classifier, rows[next(iter(inputs))], inputs.get("class_vectors"), ranking)
        names, scores = prediction.classes, prediction.scores
        slack = TOLERANCE * max(1.0, np.abs(scores).max())
        # Classes whose scores are within rounding of each other may change places.
        gaps = np.abs(np.diff(scores, axis=1, prepend=np.inf, append=scores[:, -1:])) > 2 * slack
        same_names = np.vectorize(bytes.decode)(outputs["classes"].numpy()) == np.array(names)
        agrees = np.abs(outputs["scores"] - scores).max() <= slack and same_names[gaps[:, :-1] & gaps[:, 1:]].all()
        if temperature:
            agrees &= np.abs(outputs["probabilities"] - prediction.probabilities).max() <= max(
                slack / temperature, TOLERANCE
            )
        if prediction.unknown is not None:
            agrees &= np.array_equal(outputs["unknown"], prediction.unknown)
        if not agrees:
            raise TrainingError(
                f"The export's {signature} signature disagrees with the classifier, so nothing was written. "
                "This is a fault in tfzsl: please report it with the run's settings.json."
            )
