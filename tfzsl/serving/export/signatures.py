"""The graphs that a SavedModel offers."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfzsl.limits import MAX_CLASSES
from tfzsl.models.preparation.layer import LARGEST_VALUE
from tfzsl.serving import ranking
from tfzsl.serving.answers import Answerer, Outputs
from tfzsl.serving.export.graph_images import decode_and_resize, required
from tfzsl.serving.storage import Parts


def serving_archive(parts: Parts, answerer: Answerer, top_k: int, reject: float | None) -> keras.export.ExportArchive:
    """Returns an archive that gives the answerer's answers."""
    steps, calibration, preparation = (
        answerer.scorer.network,
        answerer.scorer.calibration,
        parts.network.sample_preparation,
    )
    names = [parts.classes.names[index] for index in answerer.listed]
    top_k = min(top_k, MAX_CLASSES)

    thresholds = [answerer.thresholds(reject, with_added) for with_added in (False, True) if reject is not None]

    def named(samples: tf.Tensor, all_names: Any, added: tf.Tensor | None) -> Outputs:
        outputs = answerer.answer(samples, top_k, added)
        indices = outputs.pop("indices")
        outputs["classes"] = tf.gather(all_names, indices)
        if added is None:
            outputs = {name: tf.ensure_shape(value, (None, min(top_k, len(names)))) for name, value in outputs.items()}
        if thresholds:
            least = tf.gather(thresholds[added is not None], tf.minimum(indices[:, 0], len(names)))
            outputs["unknown"] = outputs["scores"][:, 0] < least
        return outputs

    def with_classes(samples: tf.Tensor, class_names: tf.Tensor, class_vectors: tf.Tensor) -> Outputs:
        mismatch = "class_names and class_vectors must have one entry for each class"
        class_vectors = required(class_vectors, tf.size(class_names) == tf.shape(class_vectors)[0], mismatch)
        is_usable = tf.reduce_all(tf.abs(class_vectors) < LARGEST_VALUE)
        added = steps.embed_vectors(required(class_vectors, is_usable, "class_vectors must be finite"))
        new_scores = calibration.link(ranking.all_scores(steps, samples, added))
        return named(samples, tf.concat([names, class_names], 0), added) | {"new_class_scores": new_scores}

    archive = keras.export.ExportArchive()
    class_inputs = [
        tf.TensorSpec((None,), tf.string, "class_names"),
        tf.TensorSpec((None, parts.classes.vectors.shape[1]), tf.float32, "class_vectors"),
    ]

    def add_endpoints(name: str, spec: tf.TensorSpec, embed: Callable[[tf.Tensor], Any]) -> None:
        archive.add_endpoint(name, lambda samples: named(embed(samples), names, None), [spec])
        archive.add_endpoint(
            f"{name}_with_classes",
            lambda samples, class_names, class_vectors: with_classes(embed(samples), class_names, class_vectors),
            [spec, *class_inputs],
        )

    # The first endpoint also becomes serving_default.
    if (backbone := parts.network.backbone) is not None:
        # One function, so that the file holds the decoders' and the backbone's graph once.
        images = tf.TensorSpec((None,), tf.string, "image_bytes")
        extract = tf.function(
            lambda encoded: backbone(decode_and_resize(encoded, backbone.resize)), [images], autograph=False
        )
        add_endpoints("images", images, lambda encoded: steps.embed_features(extract(encoded)))

    largest = parts.network.largest_features  # It reads variables, which cannot be done while tracing.

    def embed_features(rows: tf.Tensor) -> tf.Tensor:
        taken = tf.reduce_all(tf.abs(rows) < largest)
        return steps.embed_features(required(rows, taken, "features must be finite, and on the scale of training"))

    add_endpoints("features", tf.TensorSpec((None, preparation.width), tf.float32, "features"), embed_features)
    return archive
