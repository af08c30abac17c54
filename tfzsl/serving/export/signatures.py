"""The graphs that a SavedModel offers."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfzsl.models.preparation import LARGEST_VALUE
from tfzsl.serving import ranking
from tfzsl.serving.export.graph_images import decode_and_resize
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.storage import Parts

Outputs = dict[str, tf.Tensor]


def serving_archive(parts: Parts, groups: tuple[np.ndarray, np.ndarray], top_k: int) -> keras.export.ExportArchive:
    """Returns an archive that ranks the seen and the unseen classes listed in `groups`."""
    network, model, calibration = parts.network, parts.network.model, parts.calibration
    scorer = Scorer(network, calibration)
    # Variables keep the class embeddings out of the graph, whose size is limited.
    seen, unseen = (tf.Variable(scorer.embed_classes(parts.classes.vectors[g]), trainable=False) for g in groups)
    names = [parts.classes.names[index] for index in np.concatenate(groups)]

    def known(samples: tf.Tensor) -> Outputs:
        scores, indices = ranking.calibrated_top(model, samples, seen, unseen, calibration, top_k)
        shape = (None, min(top_k, len(names)))
        return {"classes": tf.ensure_shape(tf.gather(names, indices), shape), "scores": tf.ensure_shape(scores, shape)}

    def with_classes(samples: tf.Tensor, class_names: tf.Tensor, class_vectors: tf.Tensor) -> Outputs:
        mismatch = "class_names and class_vectors must have one entry for each class"
        class_vectors = _required(class_vectors, tf.size(class_names) == tf.shape(class_vectors)[0], mismatch)
        is_usable = tf.reduce_all(tf.abs(class_vectors) < LARGEST_VALUE)
        added = network.embed_vectors(_required(class_vectors, is_usable, "class_vectors must be finite"))
        scores, indices = ranking.calibrated_top(
            model, samples, seen, tf.concat([unseen, added], 0), calibration, top_k
        )
        return {
            "classes": tf.gather(tf.concat([names, class_names], 0), indices),
            "scores": scores,
            "new_class_scores": calibration.link(ranking.all_scores(model, samples, added)),
        }

    archive = keras.export.ExportArchive()
    class_inputs = [
        tf.TensorSpec((None,), tf.string, "class_names"),
        tf.TensorSpec((None, parts.classes.vectors.shape[1]), tf.float32, "class_vectors"),
    ]

    def add_endpoints(name: str, spec: tf.TensorSpec, embed: Callable[[tf.Tensor], Any]) -> None:
        archive.add_endpoint(name, lambda samples: known(embed(samples)), [spec])
        archive.add_endpoint(
            f"{name}_with_classes",
            lambda samples, class_names, class_vectors: with_classes(embed(samples), class_names, class_vectors),
            [spec, *class_inputs],
        )

    # The first endpoint also becomes serving_default.
    if (backbone := network.backbone) is not None:
        add_endpoints(
            "images",
            tf.TensorSpec((None,), tf.string, "image_bytes"),
            lambda encoded: network.embed_features(backbone(decode_and_resize(encoded, backbone.image_size))),
        )
    features = tf.TensorSpec((None, network.sample_preparation.width), tf.float32, "features")

    def embed_features(rows: tf.Tensor) -> tf.Tensor:
        taken = tf.reduce_all(network.sample_preparation.takes(rows))
        return network.embed_features(_required(rows, taken, "features must be finite, and on the scale of training"))

    add_endpoints("features", features, embed_features)
    return archive


def _required(value: tf.Tensor, condition: tf.Tensor, message: str) -> tf.Tensor:
    """Returns `value`, or fails the request."""
    with tf.control_dependencies([tf.Assert(condition, [message])]):
        return tf.identity(value)
