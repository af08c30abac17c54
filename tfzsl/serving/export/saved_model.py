"""Writes a SavedModel version for TF Serving, whole or not at all."""

import errno
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

from tfzsl import format_versions
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import atomic, locked, remove_partials, write_json
from tfzsl.serving.export.signatures import serving_archive
from tfzsl.serving.storage import Parts

TOLERANCE = 1e-4
_EXAMPLE_CLASS = "(a class from a warm-up request)"
Expected = Callable[[Any, dict[str, np.ndarray]], tuple[list[list[str]], np.ndarray]]
Requests = dict[str, dict[str, tf.Tensor]]


def export(parts: Parts, base: Path, groups: tuple[np.ndarray, np.ndarray], top_k: int, expected: Expected) -> Path:
    """Writes `base/<next integer>`, which appears only after it has been reloaded and agrees with `expected`."""
    if base.exists() and not base.is_dir():
        raise InputError(f"{base}: this is a file. Give a folder to hold the model's versions.")
    with locked(base, wait=True):
        remove_partials(base)
        versions = [int(path.name) for path in base.glob("*") if path.name.isdecimal()]
        return _write(parts, base / str(max(versions, default=0) + 1), groups, top_k, expected)


def _write(parts: Parts, target: Path, groups: tuple[np.ndarray, np.ndarray], top_k: int, expected: Expected) -> Path:
    requests = _example_requests(parts)
    description = {
        "format_version": format_versions.EXPORT,
        "attributes": parts.classes.attributes,
        "encoder": parts.classes.encoder,
        "feature_names": parts.feature_names,
    }
    with atomic(target) as partial:
        try:
            serving_archive(parts, groups, top_k).write_out(str(partial), verbose=False)
            write_json(partial / "assets.extra" / "tfzsl.json", description)
            _write_warm_up(partial / "assets.extra" / "tf_serving_warmup_requests", requests)
        except tf.errors.ResourceExhaustedError as error:  # TensorFlow's name for a full disk.
            raise OSError(errno.ENOSPC, error.message) from error
        except tf.errors.PermissionDeniedError as error:
            raise OSError(errno.EACCES, "Permission denied") from error
        _verify(partial, requests, expected)
    return target


def _example_requests(parts: Parts) -> Requests:
    random = np.random.default_rng(0)
    features = parts.network.sample_preparation.plausible_rows(random, 2)
    requests = {"features": {"features": tf.constant(features)}}
    if parts.network.backbone is not None:
        images = [_encoded(random.integers(0, 256, (6, 8, 3), np.uint8), form) for form in ("JPEG", "PNG")]
        requests = {"images": {"image_bytes": tf.constant(images)}} | requests
    classes = {"class_names": tf.constant([_EXAMPLE_CLASS]), "class_vectors": tf.constant(parts.classes.vectors[:1])}
    with_classes = {f"{name}_with_classes": inputs | classes for name, inputs in requests.items()}
    return {"serving_default": next(iter(requests.values()))} | requests | with_classes


def _encoded(pixels: np.ndarray, form: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).resize((80, 60)).save(buffer, form)
    return buffer.getvalue()


def _write_warm_up(path: Path, requests: Requests) -> None:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in requests.items():
            record = prediction_log_pb2.PredictionLog()
            record.predict_log.request.model_spec.signature_name = signature
            for name, value in inputs.items():
                record.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value.numpy(), value.dtype))
            writer.write(record.SerializeToString())


def _verify(folder: Path, requests: Requests, expected: Expected) -> None:
    loaded = tf.saved_model.load(str(folder))
    for signature, inputs in requests.items():
        outputs = loaded.signatures[signature](**inputs)
        added = {_EXAMPLE_CLASS: inputs["class_vectors"].numpy()[0]} if "class_vectors" in inputs else {}
        names, scores = expected(next(iter(inputs.values())).numpy(), added)
        slack = TOLERANCE * max(1.0, np.abs(scores).max())
        # Classes whose scores are within rounding of each other may change places.
        gaps = np.abs(np.diff(scores, axis=1, prepend=np.inf, append=scores[:, -1:])) > 2 * slack
        same_names = np.vectorize(bytes.decode)(outputs["classes"].numpy()) == np.array(names)
        agrees = np.abs(outputs["scores"] - scores).max() <= slack and same_names[gaps[:, :-1] & gaps[:, 1:]].all()
        if not agrees:
            raise TrainingError(
                f"The export's {signature} signature disagrees with the classifier, so nothing was written. "
                "This is a fault in tfzsl: please report it with the run's settings.json."
            )
