"""Turns whatever `predict` is given into feature rows or a list of images."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfzsl.data.checks import check_finite, some
from tfzsl.data.classes import name_key
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.formats.images import find_images
from tfzsl.pipelines.images import ImageSource
from tfzsl.serving.storage import Parts
from tfzsl.serving.testing import check_width, within_range

_ACCEPTED = "Give feature rows, a DataFrame, or images as paths, folders, bytes, PIL images or uint8 arrays."


def as_samples(inputs: Any, parts: Parts) -> Rows | list[ImageSource]:
    if hasattr(inputs, "columns"):
        inputs = _in_training_order(inputs, parts.feature_names)
    elif hasattr(inputs, "numpy"):
        inputs = inputs.numpy()
    if isinstance(inputs, str | bytes | os.PathLike | Image.Image) or _is_one_image(inputs, parts):
        inputs = [inputs]
    if isinstance(inputs, dict | set) or not hasattr(inputs, "__len__") or getattr(inputs, "ndim", 1) == 0:
        raise InputError(f"inputs: a {type(inputs).__name__} cannot be classified. {_ACCEPTED}")
    if len(inputs) == 0:
        raise InputError("inputs: there is nothing to classify. Give at least one image or feature row.")
    first = next(iter(inputs))
    if isinstance(first, str | bytes | os.PathLike | Image.Image) or getattr(first, "ndim", 0) > 1:
        return [image for place, item in enumerate(inputs) for image in _images(item, place)]
    try:
        features = np.atleast_2d(inputs)
        features = features if features.dtype.kind in "biuf" else features.astype(np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"inputs: not rows of numbers ({error}). {_ACCEPTED}") from error
    check_width(features, parts.network, "inputs")
    check_finite(features, "inputs", "features")
    return within_range(Rows(features), parts.network, "inputs")


def _in_training_order(frame: Any, feature_names: tuple[str, ...] | None) -> np.ndarray:
    position = {name_key(str(column)): index for index, column in enumerate(frame.columns)}
    has_names = any(isinstance(column, str) for column in frame.columns)
    if not (feature_names and has_names):
        return np.asarray(frame)
    if missing := [repr(name) for name in feature_names if name_key(name) not in position]:
        raise InputError(f"inputs: lacks the columns {some(missing)}. Name the columns as in training.")
    if len(position) < len(frame.columns):
        raise InputError("inputs: two columns have the same name. Rename or drop one.")
    return np.asarray(frame)[:, [position[name_key(name)] for name in feature_names]]


def _is_one_image(inputs: Any, parts: Parts) -> bool:
    """A uint8 matrix is a grey image, unless its rows are as wide as the features."""
    if not isinstance(inputs, np.ndarray):
        return False
    if inputs.ndim == 2 and inputs.dtype == np.uint8 and parts.network.backbone is not None:
        return inputs.shape[1] != parts.network.sample_preparation.width
    return inputs.ndim == 3 and inputs.shape[-1] in (1, 3, 4)


def _images(item: Any, place: int) -> list[ImageSource]:
    if isinstance(item, bytes):
        return [item]
    if isinstance(item, str | os.PathLike):
        if not (found := find_images(Path(item)) if Path(item).is_dir() else [Path(item)]):
            raise InputError(f"{item}: holds no images. Give a folder of image files.")
        return list(found)
    if isinstance(item, np.ndarray):
        if item.dtype != np.uint8 or not item.size or item.shape[2:] not in ((), (1,), (3,), (4,)) or item.ndim < 2:
            raise InputError(
                f"inputs[{place}]: is {item.dtype} of shape {item.shape}. "
                "Give an image as uint8 from 0 to 255, [height, width, 3]."
            )
        item = Image.fromarray(item[..., 0] if item.shape[2:] == (1,) else item)
    if not isinstance(item, Image.Image):
        raise InputError(f"inputs[{place}]: a {type(item).__name__} is not an image. {_ACCEPTED}")
    # Lossless bytes take the road that files take, with their rotation, transparency and limits.
    buffer = io.BytesIO()
    try:
        storable = item if item.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else item.convert("RGBA")
        storable.save(buffer, "PNG", compress_level=1, exif=item.getexif())
    except (OSError, ValueError) as error:
        raise InputError(f"inputs[{place}]: cannot be read as an image ({error}). Open it again.") from error
    return [buffer.getvalue()]
