"""Reads a TensorFlow Datasets image dataset, by unpacking its images once into the cache."""

import hashlib
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tfzsl import files, limits
from tfzsl.data.checks import check_limit
from tfzsl.datasets.labelled_images import LabelledImages
from tfzsl.errors import InputError
from tfzsl.progress import progress_bar

_FILE_NAME_KEYS = ("image/filename", "file_name", "filename")
_INDEX_VERSION = 1
_IMAGES_A_FOLDER = 1000


def read_tfds(name: str) -> LabelledImages:
    """Returns the labelled images of all splits. TFDS downloads the dataset to `TFDS_DATA_DIR` if need be."""
    place = f"tfds:{name}"
    builder = _prepare(name, place)
    description = Path(builder.data_dir, "dataset_info.json")
    stamp = f"{builder.data_dir} {description.stat().st_mtime_ns if description.exists() else ''}"
    home = files.cache_folder("tfds") / f"{builder.name}-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    unpacked = home / "images"
    if not unpacked.exists():
        with files.locked(home):
            files.remove_partials(home)
            with files.atomic(unpacked) as partial:
                _unpack(builder, partial, place)
    records = files.read_versioned_json(unpacked / "index.json", _INDEX_VERSION)["records"]
    file_names, stored, labels = zip(*records, strict=True)
    class_names = _class_names(builder.info.features["label"].names, file_names, labels)
    paths = [str(unpacked / path) for path in stored]
    return LabelledImages(builder.name, place, paths, file_names, np.array(labels, np.int64), class_names)


def _prepare(name: str, place: str) -> Any:
    import tensorflow_datasets as tfds

    try:
        # TFDS itself reads the variable only when it is first imported.
        builder = tfds.builder(name, try_gcs=False, data_dir=os.environ.get("TFDS_DATA_DIR") or None)
        features = builder.info.features
        kinds = {"image": tfds.features.Image, "label": tfds.features.ClassLabel}
        if not all(key in features and isinstance(features[key], kind) for key, kind in kinds.items()):
            raise InputError(f"{place}: has no 'image' and 'label' features. Choose an image classification dataset.")
        if not builder.is_prepared():
            with redirect_stdout(sys.stderr):
                builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    except InputError:
        raise
    except tfds.core.registered.DatasetNotFoundError as error:
        meant = re.search(r"Did you mean: \S+ -> ([\w/]+)", str(error))
        hint = f"Did you mean {meant[1]!r}?" if meant else "Check the name and TFDS_DATA_DIR."
        raise InputError(f"{place}: TFDS has no such dataset. {hint}") from error
    except Exception as error:  # Builders download, unpack and import whatever they like.
        cause = " ".join(str(error).split())[:400]
        raise InputError(
            f"{place}: TFDS could not prepare it ({cause}). Check the network, or set TFDS_DATA_DIR to a folder in "
            "which it is prepared."
        ) from error
    return builder


def _unpack(builder: Any, folder: Path, place: str) -> None:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    total = builder.info.splits.total_num_examples
    check_limit(place, total, limits.MAX_SAMPLES, "samples")
    name_key = next((key for key in _FILE_NAME_KEYS if key in builder.info.features), None)
    wanted = {key: True for key in ("image", "label", name_key) if key}
    decoders = tfds.decode.PartialDecoding(wanted, decoders={"image": tfds.decode.SkipDecoding()})
    records: list[tuple[str, str, int]] = []
    try:
        with progress_bar(f"Unpacking {place}", total, "image") as bar:
            for split in sorted(builder.info.splits):
                for example in builder.as_dataset(split=split, decoders=decoders).as_numpy_iterator():
                    bar.update()
                    if example["label"] < 0:
                        continue  # Some test splits withhold their labels.
                    suffix = ".png" if example["image"].startswith(b"\x89PNG") else ".jpg"
                    stored = f"{len(records) // _IMAGES_A_FOLDER:05}/{len(records):08}{suffix}"
                    (folder / stored).parent.mkdir(parents=True, exist_ok=True)
                    (folder / stored).write_bytes(example["image"])
                    file_name = example[name_key].decode(errors="replace") if name_key else stored
                    records.append((file_name, stored, int(example["label"])))
    except tf.errors.OpError as error:
        raise InputError(
            f"{builder.data_dir}: its records are missing or damaged ({type(error).__name__}). Remove that folder, so "
            "that TFDS prepares it again."
        ) from error
    if not records:
        raise InputError(f"{place}: has no labelled images. Choose another dataset.")
    files.write_json(folder / "index.json", {"format_version": _INDEX_VERSION, "records": sorted(records)})


def _class_names(names: list[str], file_names: tuple[str, ...], labels: tuple[int, ...]) -> list[str]:
    """Takes the names from the images' folders where TFDS only numbers the classes, as it does for CUB."""
    pairs = {(label, PurePosixPath(name).parent.name) for label, name in zip(labels, file_names, strict=True)}
    folders = dict(pairs)
    is_folder_a_class = len(pairs) == len(folders) == len(set(folders.values())) == len(names)
    if is_folder_a_class and all(name.isdigit() for name in names):
        return [folders[label] for label in range(len(names))]
    return names
