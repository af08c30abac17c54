"""Finds image files and decodes them, the same way for training and prediction."""

import io
import os
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps
from pillow_heif import register_heif_opener

from tfzsl.data.checks import some
from tfzsl.errors import InputError
from tfzsl.limits import MAX_IMAGE_PIXELS

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif"}
)
FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, BMP, GIF or TIFF"
# Naming the decoders keeps out those that run other programs, such as EPS. JPEG's also opens MPO.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_STRIP_PIXELS = 1_000_000
_LARGE_PIXELS = 25_000_000
# Large images are decoded one at a time, so that memory does not grow with the number of cores.
_decoding_large_image = threading.Lock()

register_heif_opener()


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's or editor's own."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir"}


def find_images(folder: Path) -> list[Path]:
    """Returns the images below a folder, sorted, without stray and hidden files."""
    return sort_files(folder)[0]


def sort_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the images below a folder, and all else: other files, and folders that are linked or unreadable."""
    images: list[Path] = []
    others: list[Path] = []
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        in_hidden = any(map(is_hidden, Path(parent).relative_to(folder).parts))
        others += [path for name in folders if (path := Path(parent, name)).is_symlink()]
        for path in (Path(parent, name) for name in files):
            is_image = path.suffix.lower() in IMAGE_SUFFIXES and not in_hidden and not is_hidden(path.name)
            (images if is_image else others).append(path)
    return sorted(images), sorted(others + [Path(error.filename) for error in errors])


def count_by_suffix(paths: Sequence[Path]) -> str:
    """Returns a count such as "3 (2 .txt, 1 hidden)"."""
    kinds = Counter("hidden" if is_hidden(path.name) else path.suffix.lower() or "without suffix" for path in paths)
    return f"{len(paths):,} ({some([f'{count:,} {kind}' for kind, count in kinds.most_common()])})"


def read_image(source: str | Path | bytes, at_least: int | None = None) -> np.ndarray:
    """Decodes a file or its bytes to upright uint8 RGB `[height, width, 3]`, with transparency on white.

    A JPEG is decoded at a half, a quarter or an eighth of its size if each side then still has `at_least` pixels.
    """
    with _opened(source, "image bytes" if isinstance(source, bytes) else source) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        _rescale_transparent_colour(image)
        with _decoding_large_image if image.width * image.height > _LARGE_PIXELS else nullcontext():
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb_in_strips(image)


def pixel_count(content: bytes, place: str) -> int:
    """Reads only the header."""
    with _opened(content, place) as image:
        return image.width * image.height


@contextmanager
def _opened(source: str | Path | bytes, place: object) -> Iterator[ImageFile.ImageFile]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{place}: has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = "damaged, or in no known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{place}: cannot be read as an image ({cause}). Replace or remove it.") from error


def _rescale_transparent_colour(image: ImageFile.ImageFile) -> None:
    """Pillow brings a PNG's pixels to 8 bits, and leaves the colour that stands for transparency as it was."""
    if image.format == "PNG" and "transparency" in image.info:
        key, stored_as = image.info["transparency"], image.tile[0].args
        if stored_as in ("L;2", "L;4"):
            image.info["transparency"] = key * (85 if stored_as == "L;2" else 17)
        elif stored_as == "RGB;16B":
            image.info["transparency"] = tuple(value >> 8 for value in key)


def _to_rgb_in_strips(image: Image.Image) -> np.ndarray:
    """Converting a whole image at once would hold several wider copies of it."""
    if (step := max(1, _STRIP_PIXELS // image.width)) >= image.height:
        return _to_rgb(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, step):
        pixels[top : top + step] = _to_rgb(image.crop((0, top, image.width, min(top + step, image.height))))
    return pixels


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey at 255, which turns the image white.
        grey = np.asarray(image)
        grey = np.where(grey == image.info.get("transparency", -1), 65535, grey)
        image = Image.fromarray((grey.clip(0, 65535) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    rgba = np.asarray(image.convert("RGBA")).astype(np.uint16)
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    return ((colour * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)
