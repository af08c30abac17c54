"""What a classifier takes, and how whatever it is given becomes rows of features."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import Extractor, Readable, image_digest
from tfzsl.data.checks import check_finite, some
from tfzsl.data.classes import name_key
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import row_digests
from tfzsl.data.rows import Rows
from tfzsl.datasets.own.prediction_inputs import InputGroup
from tfzsl.errors import InputError
from tfzsl.files import portable
from tfzsl.formats.images import find_images
from tfzsl.pipelines.images import ImageSource

_ACCEPTED = "Give feature rows, a DataFrame, or images as paths, folders, bytes, PIL images or uint8 arrays."
# Times the largest value in training. Beyond the first, squares overflow. The others mean other units.
OVERFLOWING, _TOO_LARGE, _TOO_SMALL = 1e9, 16, 1 / 32
_ROWS_TO_JUDGE_SMALL = 5
Given = Rows | Sequence[ImageSource]


@dataclass(frozen=True, eq=False)
class InputFormat:
    """The features that a classifier scores.

    Attributes:
        largest: `[width]`, a power of two above each column's values in training.
        extractor: Makes them from images, if the backbone is known.
        names: The columns' names, if they had any.
        schema: How a table's columns became features.
    """

    largest: np.ndarray
    extractor: Extractor | None = None
    names: tuple[str, ...] | None = None
    schema: dict[str, Any] | None = None

    @classmethod
    def of(cls, training: Rows, dataset: Dataset, extractor: Extractor | None) -> Self:
        largest = np.max([np.zeros(training.width), *(np.abs(block).max(axis=0) for block in training.blocks())], 0)
        largest = np.where(largest > 0, largest, largest.max() or 1)
        return cls(2 ** np.ceil(np.log2(largest)), extractor, dataset.feature_names, dataset.schema)

    @property
    def width(self) -> int:
        return len(self.largest)

    @property
    def backbone(self) -> Backbone | None:
        return self.extractor.backbone if self.extractor else None

    def read(self, inputs: Any, place: str = "inputs") -> Given:
        """Checks what `Classifier.predict` takes, and returns it as feature rows or a list of images."""
        if hasattr(inputs, "columns"):
            inputs = _in_training_order(inputs, self.names, place)
        elif hasattr(inputs, "numpy"):
            inputs = inputs.numpy()
        if isinstance(inputs, str | bytes | os.PathLike | Image.Image) or self._is_one_image(inputs):
            inputs = [inputs]
        if isinstance(inputs, dict | set) or not hasattr(inputs, "__len__") or getattr(inputs, "ndim", 1) == 0:
            raise InputError(f"{place}: a {type(inputs).__name__} cannot be classified. {_ACCEPTED}")
        if len(inputs) == 0:
            raise InputError(f"{place}: there is nothing to classify. Give at least one image or feature row.")
        first = next(iter(inputs))
        if isinstance(first, str | bytes | os.PathLike | Image.Image) or getattr(first, "ndim", 0) > 1:
            return [image for index, item in enumerate(inputs) for image in _images(item, f"{place}[{index}]")]
        try:
            features = np.atleast_2d(inputs)
            features = features if features.dtype.kind in "biuf" else features.astype(np.float32)
        except (ValueError, TypeError) as error:
            raise InputError(f"{place}: not rows of numbers ({error}). {_ACCEPTED}") from error
        return self._checked(features, np.arange(len(features)), place)

    def read_group(self, group: InputGroup, encoding: str | None) -> tuple[list[str], Any]:
        return group.read(self.names, self.width, encoding=encoding, schema=self.schema)

    def features(self, given: Given) -> Rows:
        return given if isinstance(given, Rows) else Rows(self._for_images().features(given))

    def readable(self, images: Sequence[ImageSource]) -> Iterator[Readable]:
        return self._for_images().readable(images)

    def all_readable(self, images: Sequence[ImageSource]) -> tuple[list[int], Rows, np.ndarray]:
        """Returns the places, features and digests of the images that can be read."""
        places, digests = [], []

        def blocks() -> Iterator[np.ndarray]:
            for part in self.readable(images):
                places.extend(part.places)
                digests.append(part.digests)
                yield part.features

        rows = Rows.collected(blocks(), len(images), self.width)
        return places, rows.take(np.arange(len(places))), np.concatenate(digests)

    def features_of(self, dataset: Dataset, samples: np.ndarray) -> Rows:
        """Returns some of a dataset's samples, from its features unless those are known to be another backbone's."""
        record = {} if self.extractor is None else portable(self.extractor.record)
        is_other = (
            record.get("fine_tuned") if dataset.backbone is None else record not in ({}, portable(dataset.backbone))
        )
        if dataset.features is not None and not is_other:
            if None not in (dataset.feature_names, self.names) and dataset.feature_names != self.names:
                raise InputError(f"{dataset.name}: its feature columns differ from those in training. Use the same.")
            return self._checked(dataset.features, samples, dataset.name)
        if dataset.images is None:
            raise InputError(f"{dataset.name}: this classifier needs the images. Say where they are with --images.")
        return self.features([dataset.images[sample] for sample in samples])

    def _for_images(self) -> Extractor:
        if self.extractor is None:
            raise InputError("This classifier was trained on features and has no backbone. Give it feature rows.")
        return self.extractor

    def _checked(self, features: np.ndarray, samples: np.ndarray, place: str) -> Rows:
        if features.ndim != 2 or features.shape[1] != self.width:
            raise InputError(
                f"{place}: has shape {features.shape}, and this classifier takes rows of {self.width} features. "
                "Give features made as in training, or images as paths or encoded bytes."
            )
        check_finite(features, place, "features")
        rows = Rows(features, samples)
        taken = np.concatenate([(np.abs(block) < OVERFLOWING * self.largest).all(axis=1) for block in rows.blocks()])
        if not taken.all():
            row = samples[taken.argmin()] + 1
            raise InputError(f"{place}: row {row:,} has values far beyond any in training. Check its units.")
        if self.schema and self.names:
            self._check_units(np.abs(rows.some(1000)) / self.largest, self.names, place)
        return rows

    def _check_units(self, sizes: np.ndarray, names: tuple[str, ...], place: str) -> None:
        is_large = np.median(sizes, axis=0) > _TOO_LARGE
        if is_large.any() or (len(sizes) >= _ROWS_TO_JUDGE_SMALL and 0 < sizes.max() < _TOO_SMALL / 2):
            columns = some([repr(name) for name, large in zip(names, is_large, strict=True) if large])
            found = f"{columns} are far larger" if columns else "all columns are far smaller"
            raise InputError(f"{place}: is on another scale. The values of {found} than in training. Use its units.")

    def _is_one_image(self, inputs: Any) -> bool:
        """A uint8 matrix is a grey image, unless its rows are as wide as the features."""
        if not isinstance(inputs, np.ndarray):
            return False
        if inputs.ndim == 2 and inputs.dtype == np.uint8 and self.extractor is not None:
            return inputs.shape[1] != self.width
        return inputs.ndim == 3 and inputs.shape[-1] in (1, 3, 4)


def digests_of(given: Given) -> np.ndarray:
    """Returns uint64 `[samples]`, as `sample_digests` does for a dataset."""
    joined = row_digests(given) if isinstance(given, Rows) else b"".join(image_digest(each)[:8] for each in given)
    return np.frombuffer(joined, "<u8")


def _in_training_order(frame: Any, feature_names: tuple[str, ...] | None, place: str) -> np.ndarray:
    position = {name_key(str(column)): index for index, column in enumerate(frame.columns)}
    has_names = any(isinstance(column, str) for column in frame.columns)
    if not (feature_names and has_names):
        return np.asarray(frame)
    if missing := [repr(name) for name in feature_names if name_key(name) not in position]:
        raise InputError(f"{place}: lacks the columns {some(missing)}. Name the columns as in training.")
    if len(position) < len(frame.columns):
        raise InputError(f"{place}: two columns have the same name. Rename or drop one.")
    return np.asarray(frame)[:, [position[name_key(name)] for name in feature_names]]


def _images(item: Any, place: str) -> list[ImageSource]:
    if isinstance(item, bytes):
        return [item]
    if isinstance(item, str | os.PathLike):
        if not (found := find_images(Path(item)) if Path(item).is_dir() else [Path(item)]):
            raise InputError(f"{item}: holds no images. Give a folder of image files.")
        return list(found)
    if isinstance(item, np.ndarray):
        if item.dtype != np.uint8 or not item.size or item.shape[2:] not in ((), (1,), (3,), (4,)) or item.ndim < 2:
            raise InputError(
                f"{place}: is {item.dtype} of shape {item.shape}. "
                "Give an image as uint8 from 0 to 255, [height, width, 3]."
            )
        item = Image.fromarray(item[..., 0] if item.shape[2:] == (1,) else item)
    if not isinstance(item, Image.Image):
        raise InputError(f"{place}: a {type(item).__name__} is not an image. {_ACCEPTED}")
    # Lossless bytes take the road that files take, with their rotation, transparency and limits.
    buffer = io.BytesIO()
    try:
        storable = item if item.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else item.convert("RGBA")
        storable.save(buffer, "PNG", compress_level=1, exif=item.getexif())
    except (OSError, ValueError) as error:
        raise InputError(f"{place}: cannot be read as an image ({error}). Open it again.") from error
    return [buffer.getvalue()]
