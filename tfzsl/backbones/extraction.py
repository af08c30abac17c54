"""Turns images into stored features, and continues after a kill."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfzsl.backbones.backbone import Backbone, read_backbone
from tfzsl.backbones.building import build_backbone
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest
from tfzsl.datasets.feature_store import BACKBONE_FILE, FEATURES_FILE, FORMAT_VERSION, GROWING_FILE, KEY_FILE
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import atomic, cache_folder, locked, read_versioned_json, remove_partials, write_json
from tfzsl.pipelines.images import image_batches
from tfzsl.progress import log, progress_bar

BATCH_SIZE = 16
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.


def with_features(dataset: Dataset, name: str, weights: str, image_size: int, folder: Path | None = None) -> Dataset:
    """Returns the dataset with a backbone's features of its images, kept in `folder` or else in the cache."""
    images = dataset.images or ()
    key = _key(images, name, weights, image_size)
    # Runs that share a cache entry take turns, and the second finds the work done.
    folder, is_cached = folder or _cache_entry(key), folder is None
    with locked(folder, wait=is_cached):
        remove_partials(folder)
        backbone = None
        if not (folder / KEY_FILE).exists():
            keras.utils.set_random_seed(0)
            backbone = build_backbone(name, weights, image_size)
            with atomic(folder / BACKBONE_FILE) as partial:
                backbone.save(partial)
            write_json(folder / KEY_FILE, {"format_version": FORMAT_VERSION, "key": key, "backbone": backbone.record})
        started = read_versioned_json(folder / KEY_FILE, FORMAT_VERSION)
        if started["key"] != key:
            raise InputError(
                f"{folder}: holds an extraction of other images or with other settings. "
                "Choose another --out, or pass --overwrite."
            )
        if (folder / FEATURES_FILE).exists():
            log.info("Using the features in %s", folder)
        else:
            _append_features(images, backbone or read_backbone(folder / BACKBONE_FILE, name), folder / GROWING_FILE)
            (folder / GROWING_FILE).replace(folder / FEATURES_FILE)
    return _with_stored(dataset, folder)


def cached_features(dataset: Dataset, name: str, weights: str, image_size: int) -> Dataset:
    """Returns the dataset with features if the cache has them, and otherwise as it is."""
    folder = _cache_entry(_key(dataset.images or (), name, weights, image_size))
    return _with_stored(dataset, folder) if (folder / FEATURES_FILE).exists() else dataset


def folded(backbone: Backbone) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns the backbone with constant weights, so that TensorFlow folds batch norm into the convolutions."""
    small_enough = backbone.count_params() <= _CONSTANT_WEIGHTS_AT_MOST
    values = [(weight, weight.numpy()) for weight in backbone.weights if small_enough]
    size = backbone.image_size

    @tf.function(input_signature=[tf.TensorSpec((None, size, size, 3))], autograph=False)
    def features(pixels: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope([(weight, tf.constant(value)) for weight, value in values]):
            return backbone(pixels, training=False)

    return features


def _with_stored(dataset: Dataset, folder: Path) -> Dataset:
    record = read_versioned_json(folder / KEY_FILE, FORMAT_VERSION)["backbone"]
    try:
        features = np.load(folder / FEATURES_FILE, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{folder / FEATURES_FILE}: damaged ({error}). Delete it, and it is extracted again."
        ) from error
    return replace(dataset, features=features, backbone=record, backbone_file=folder / BACKBONE_FILE)


def _cache_entry(key: str) -> Path:
    return cache_folder("features") / key[:24]


def _key(images: Sequence[str], name: str, weights: str, image_size: int) -> str:
    weights_identity = files_digest([weights]) if Path(weights).is_file() else weights
    identity = [FORMAT_VERSION, files_digest(images), name, weights_identity, image_size]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _append_features(images: Sequence[str], backbone: Backbone, path: Path) -> None:
    """Grows a `.npy` file row by row. Its length alone says how far an earlier process came."""
    path.touch()
    with path.open("r+b") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(images), backbone.width)}
        np.lib.format.write_array_header_1_0(file, header)
        start, row_bytes = file.tell(), backbone.width * 4
        done = (file.seek(0, 2) - start) // row_bytes // BATCH_SIZE * BATCH_SIZE
        file.seek(start + done * row_bytes)
        file.truncate()
        features = folded(backbone)
        with progress_bar(f"extracting with {backbone.record['name']}", len(images), "image", done) as bar:
            for pixels in image_batches(images[done:], backbone.image_size, BATCH_SIZE):
                block = features(pixels).numpy()
                if not np.isfinite(block).all():
                    raise TrainingError(f"{backbone.record['name']} gave NaN or infinite features. Check --weights.")
                file.write(block.astype("<f4").tobytes())
                file.flush()
                bar.update(len(block))
