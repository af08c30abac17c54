"""Finds image files and decodes them, the same way for training and prediction."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tfzsl.errors import InputError
from tfzsl.limits import MAX_IMAGE_PIXELS

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"})
# Naming the decoders keeps out those that run other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's or editor's own."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir"}


def find_images(folder: Path) -> list[Path]:
    """Returns the images below a folder, sorted, without stray and hidden files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(is_hidden(part) for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_image(source: str | Path | bytes) -> np.ndarray:
    """Decodes a file or its bytes to upright uint8 RGB `[height, width, 3]`, with transparency on white."""
    place = "image bytes" if isinstance(source, bytes) else source
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except Image.DecompressionBombError:
        raise InputError(f"{place}: has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = "not a known image format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{place}: cannot be read as an image ({cause}). Replace or remove it.") from error


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey at 255, which turns the image white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    rgba = np.asarray(image.convert("RGBA")).astype(np.uint16)
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    return ((colour * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)
