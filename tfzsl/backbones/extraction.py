"""Writes the features of a dataset's images to a folder, and continues after a kill."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tfzsl import format_versions
from tfzsl.backbones.backbone import Backbone, read_backbone
from tfzsl.backbones.building import backbone_for
from tfzsl.backbones.features import Extractor
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import files_digest, images_digest
from tfzsl.datasets.feature_store import BACKBONE_FILE, FEATURES_FILE, GROWING_FILE, KEY_FILE
from tfzsl.errors import InputError
from tfzsl.files import atomic, read_versioned_json, remove_partials, write_json
from tfzsl.progress import log


class Extraction:
    """One backbone's features of a dataset's images, in a folder that the caller holds.

    If the dataset has a `backbone_file`, that is the backbone, whatever became of the weights' own file.
    """

    def __init__(
        self, dataset: Dataset, name: str, weights: str, image_size: int, folder: Path, int8: bool = False
    ) -> None:
        self._int8 = int8
        self._dataset, self._described, self._folder = dataset, (name, weights, image_size), folder
        source = dataset.backbone_file if weights != "pretrained" and dataset.backbone_file else Path(weights)
        weights_identity = files_digest([source]) if source.is_file() else weights
        identity = [format_versions.FEATURES, images_digest(dataset), name, weights_identity, image_size]
        self._key = hashlib.sha256(json.dumps(identity + ["int8"] * int8).encode()).hexdigest()

    @cached_property
    def backbone(self) -> Backbone:
        if self._has_backbone():
            return read_backbone(self._folder / BACKBONE_FILE)
        return backbone_for(self._dataset, *self._described)

    def run(self) -> Dataset:
        """Returns the dataset with its features."""
        folder = self._folder
        remove_partials(folder)
        if not (folder / KEY_FILE).exists():
            key = {"format_version": format_versions.FEATURES, "key": self._key, "backbone": self.backbone.record}
            write_json(folder / KEY_FILE, key | {"int8": self._int8})
        if not self.was_begun():
            raise InputError(
                f"{folder}: holds an extraction of other images or with other settings. "
                "Choose another --out, or pass --overwrite."
            )
        if not self._has_backbone():
            backbone = self.backbone
            with atomic(folder / BACKBONE_FILE) as partial:
                backbone.save(partial)
        if (folder / FEATURES_FILE).exists():
            log.info("Using the features in %s", folder)
        else:
            _append_features(
                self._dataset.images or (), Extractor(self.backbone, int8=self._int8), folder / GROWING_FILE
            )
            (folder / GROWING_FILE).replace(folder / FEATURES_FILE)
        return _with_stored(self._dataset, folder)

    def was_begun(self) -> bool:
        path = self._folder / KEY_FILE
        return path.exists() and read_versioned_json(path, format_versions.FEATURES).get("key") == self._key

    def _has_backbone(self) -> bool:
        return self.was_begun() and (self._folder / BACKBONE_FILE).exists()


def _with_stored(dataset: Dataset, folder: Path) -> Dataset:
    record = read_versioned_json(folder / KEY_FILE, format_versions.FEATURES)["backbone"]
    try:
        features = np.load(folder / FEATURES_FILE, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{folder / FEATURES_FILE}: damaged ({error}). Delete it, and it is extracted again."
        ) from error
    return replace(dataset, features=features, backbone=record, backbone_file=folder / BACKBONE_FILE)


def _append_features(images: Sequence[str], extractor: Extractor, path: Path) -> None:
    """Grows a `.npy` file row by row. Its length alone says how far an earlier process came."""
    width = extractor.backbone.width
    path.touch()
    with path.open("r+b") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(images), width)}
        np.lib.format.write_array_header_1_0(file, header)
        start, row_bytes = file.tell(), width * 4
        done = (file.seek(0, 2) - start) // row_bytes
        file.seek(start + done * row_bytes)
        file.truncate()
        for block in extractor.blocks(images, done):
            file.write(block.astype("<f4").tobytes())
            file.flush()
