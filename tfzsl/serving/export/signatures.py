"""The graphs that a SavedModel offers."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.inputs import OVERFLOWING
from tfzsl.classifier.new_classes import packed_width, unpacked
from tfzsl.classifier.ranking import Ranked
from tfzsl.limits import MAX_CLASSES
from tfzsl.serving.export.graph_images import decode_and_resize, required

_LARGEST_CLASS_VALUE = 1e15


def serving_archive(
    classifier: Classifier, top_k: int, unseen_only: bool, reject: float | None
) -> keras.export.ExportArchive:
    ranker, classes, form = classifier.ranker(top_k, unseen_only, reject), classifier.classes, classifier.input_format
    top_k, names = min(top_k, MAX_CLASSES), list(classes.names)

    def named(ranked: Ranked, all_names: Any) -> Ranked:
        return {"classes": tf.gather(all_names, ranked.pop("indices")), **ranked}

    # Each is one function, so that the file holds its graph once.
    rows = tf.TensorSpec((None, form.width), tf.float32, "features")
    class_inputs = [
        tf.TensorSpec((None,), tf.string, "class_names"),
        tf.TensorSpec((None, packed_width(classes)), tf.float32, "class_vectors"),
    ]

    @tf.function(input_signature=[rows], autograph=False)
    def plain(features: tf.Tensor) -> Ranked:
        shape, outputs = (None, min(top_k, len(ranker.listed))), named(ranker.top(features, top_k), names)
        return {name: tf.ensure_shape(value, shape[: value.shape.rank]) for name, value in outputs.items()}

    @tf.function(input_signature=[rows, *class_inputs], autograph=False)
    def with_classes(features: tf.Tensor, class_names: tf.Tensor, vectors: tf.Tensor) -> Ranked:
        mismatch = "class_names and class_vectors must have one entry for each class"
        vectors = required(vectors, tf.size(class_names) == tf.shape(vectors)[0], mismatch)
        vectors = required(
            vectors, tf.reduce_all(tf.abs(vectors) < _LARGEST_CLASS_VALUE), "class_vectors must be finite"
        )
        ranked = ranker.top(features, top_k, unpacked(vectors, classes))
        new_scores = {"new_class_scores": ranked.pop("added_scores")}
        return named(ranked, tf.concat([names, class_names], 0)) | new_scores

    archive = keras.export.ExportArchive()

    def add_endpoints(name: str, spec: tf.TensorSpec, features: Callable[[tf.Tensor], Any]) -> None:
        archive.add_endpoint(name, lambda samples: plain(features(samples)), [spec])
        archive.add_endpoint(
            f"{name}_with_classes",
            lambda samples, class_names, class_vectors: with_classes(features(samples), class_names, class_vectors),
            [spec, *class_inputs],
        )

    # The first endpoint also becomes serving_default.
    if (backbone := form.backbone) is not None:
        images = tf.TensorSpec((None,), tf.string, "image_bytes")
        extract = tf.function(
            lambda encoded: backbone(decode_and_resize(encoded, backbone.resize)), [images], autograph=False
        )
        add_endpoints("images", images, extract)
    limits = (OVERFLOWING * form.largest).clip(max=tf.float32.max).astype("float32")
    message = "features must be finite, and on the scale of training"
    add_endpoints("features", rows, lambda given: required(given, tf.reduce_all(tf.abs(given) < limits), message))
    return archive
