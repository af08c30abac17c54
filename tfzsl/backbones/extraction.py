"""Turns images into stored features, and continues after a kill."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfzsl import format_versions
from tfzsl.backbones.backbone import Backbone, read_backbone
from tfzsl.backbones.building import build_backbone
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest, images_digest
from tfzsl.datasets.feature_store import BACKBONE_FILE, FEATURES_FILE, GROWING_FILE, KEY_FILE
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import atomic, cache_folder, locked, read_versioned_json, remove_partials, write_json
from tfzsl.pipelines.images import image_batches
from tfzsl.progress import log, progress_bar

BATCH_SIZE = 16
_CONSTANT_WEIGHTS_AT_MOST = 250_000_000  # A graph must stay under protobuf's 2 GB.


class Extraction:
    """One backbone's features of a dataset's images, kept in `folder` or else in the cache.

    Args:
        dataset: If it has a `backbone_file`, that is the backbone, whatever became of the weights' own file.
        ready: The backbone, if the caller has it already.
    """

    def __init__(
        self,
        dataset: Dataset,
        name: str,
        weights: str,
        image_size: int,
        folder: Path | None = None,
        ready: Backbone | None = None,
    ) -> None:
        self._dataset, self._described, self._ready = dataset, (name, weights, image_size), ready
        source = dataset.backbone_file if weights != "pretrained" and dataset.backbone_file else Path(weights)
        weights_identity = files_digest([source]) if source.is_file() else weights
        identity = [format_versions.FEATURES, images_digest(dataset), name, weights_identity, image_size]
        self._key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        self._is_cached, self._folder = folder is None, folder or cache_folder("features") / self._key[:24]

    @cached_property
    def backbone(self) -> Backbone:
        """Built or read once, however many need it."""
        stored = self._folder / BACKBONE_FILE if self._has_backbone() else self._dataset.backbone_file
        if self._ready is not None:
            return self._ready
        if stored:
            return read_backbone(stored, self._described[0])
        keras.utils.set_random_seed(0)
        return build_backbone(*self._described)

    def run(self) -> Dataset:
        """Returns the dataset with its features."""
        folder = self._folder
        # Runs that share a cache entry take turns, and the second finds the work done. Other folders the caller holds.
        with locked(folder, wait=True) if self._is_cached else nullcontext():
            remove_partials(folder)
            if not (folder / KEY_FILE).exists():
                key = {"format_version": format_versions.FEATURES, "key": self._key, "backbone": self.backbone.record}
                write_json(folder / KEY_FILE, key)
            if not self.was_begun():
                raise InputError(
                    f"{folder}: holds an extraction of other images or with other settings. "
                    "Choose another --out, or pass --overwrite."
                )
            if not self._has_backbone():
                with atomic(folder / BACKBONE_FILE) as partial:
                    self.backbone.save(partial)
            if (folder / FEATURES_FILE).exists():
                log.info("Using the features in %s", folder)
            else:
                _append_features(self._dataset.images or (), self.backbone, folder / GROWING_FILE)
                (folder / GROWING_FILE).replace(folder / FEATURES_FILE)
        return _with_stored(self._dataset, folder)

    def was_begun(self) -> bool:
        path = self._folder / KEY_FILE
        return path.exists() and read_versioned_json(path, format_versions.FEATURES).get("key") == self._key

    def _has_backbone(self) -> bool:
        return self.was_begun() and (self._folder / BACKBONE_FILE).exists()

    def if_done(self) -> Dataset:
        """Returns the dataset with features if they are stored, and otherwise as it is."""
        return _with_stored(self._dataset, self._folder) if (self._folder / FEATURES_FILE).exists() else self._dataset


def feature_blocks(images: Sequence[str], backbone: Backbone, done: int = 0) -> Iterator[np.ndarray]:
    """Yields the features of the images after the first `done`."""
    features, record = folded(backbone), backbone.record
    with progress_bar(f"extracting with {record['name']}", len(images), "image", done) as bar:
        for pixels in image_batches(images[done:], backbone.image_size, BATCH_SIZE):
            block = features(pixels).numpy()
            if not np.isfinite(block).all():
                remedy = "It diverged: lower --backbone-rate." if record.get("fine_tuned") else "Check --weights."
                raise TrainingError(f"{record['name']} gave NaN or infinite features. {remedy}")
            yield block
            bar.update(len(block))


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
    record = read_versioned_json(folder / KEY_FILE, format_versions.FEATURES)["backbone"]
    try:
        features = np.load(folder / FEATURES_FILE, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{folder / FEATURES_FILE}: damaged ({error}). Delete it, and it is extracted again."
        ) from error
    return replace(dataset, features=features, backbone=record, backbone_file=folder / BACKBONE_FILE)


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
        for block in feature_blocks(images, backbone, done):
            file.write(block.astype("<f4").tobytes())
            file.flush()
