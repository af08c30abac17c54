"""Finds image files and decodes them, the same way for training and prediction."""

import io
import os
import re
import threading
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile
from pillow_heif import register_heif_opener

from tfzsl.data.checks import some
from tfzsl.errors import InputError
from tfzsl.formats.pixels import rgb_pixels
from tfzsl.limits import MAX_IMAGE_PIXELS
from tfzsl.progress import log

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif"}
)
UNNAMED = "image bytes"
FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, BMP, GIF or TIFF"
# Naming the decoders keeps out those that run other programs, such as EPS. JPEG's also opens MPO.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_MASK = r"(?:masks?|seg|segmentations?|annotations?|labels?|gt|ground[ _-]?truths?)"
_MASK_FOLDER = re.compile(rf"{_MASK}|.*[ _-]masks", re.IGNORECASE)
_MASK_FILE = re.compile(rf"(.+)[ _.-]{_MASK}(?:[ _-]?\d+)?", re.IGNORECASE)
_LARGE_PIXELS = 25_000_000
# Large images are decoded one at a time, so that memory does not grow with the number of cores.
_decoding_large_image = threading.Lock()

register_heif_opener()


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's or editor's own."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir"}


def find_images(folder: Path) -> list[Path]:
    """Returns the images below a folder, sorted, and logs a count of all else."""
    images, others = sort_files(folder)
    if others:
        log.warning("%s: files passed over, as hidden, repeated or not images: %s.", folder, count_by_suffix(others))
    return images


def sort_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the images below a folder, and all else. Links are followed, and no folder is entered twice."""
    images: list[Path] = []
    others: list[Path] = []
    # A link to a folder above would bring in this one's neighbours, which may be other classes.
    entered = {above.resolve() for above in (*folder.absolute().parents, *folder.resolve().parents)}
    entered, waiting = entered - {folder.resolve()}, deque([folder])
    while waiting:
        parent = waiting.popleft()
        if (place := parent.resolve()) in entered or not os.access(parent, os.R_OK) or not parent.is_dir():
            others.append(parent)
            continue
        entered.add(place)
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            path = parent / entry.name
            if not is_hidden(entry.name) and os.path.isdir(entry):  # noqa: PTH112 (entry.is_dir raises on a loop)
                # Links wait, so that a folder which is also linked to keeps its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
            else:
                (images if path.suffix.lower() in IMAGE_SUFFIXES and not is_hidden(path.name) else others).append(path)
    return sorted(images), sorted(others)


def class_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Like `sort_files`, for one class's folder, in which masks are not samples."""
    images, others = sort_files(folder)
    stems = {path.stem for path in images}

    def is_mask(path: Path) -> bool:
        folders, marked = path.parts[len(folder.parts) : -1], _MASK_FILE.fullmatch(path.stem)
        return any(map(_MASK_FOLDER.fullmatch, folders)) or bool(marked and marked[1] in stems)

    masks = set(filter(is_mask, images))
    return [path for path in images if path not in masks], sorted([*others, *masks])


def count_by_suffix(paths: Sequence[Path]) -> str:
    """Returns a count such as "3 (2 .txt, 1 hidden)"."""
    kinds = Counter("hidden" if is_hidden(path.name) else path.suffix.lower() or "without suffix" for path in paths)
    return f"{len(paths):,} ({some([f'{count:,} {kind}' for kind, count in kinds.most_common()])})"


def read_image(source: str | Path | bytes, at_least: int | None = None) -> np.ndarray:
    """Decodes a file or its bytes to upright uint8 RGB `[height, width, 3]`, with transparency on white.

    A JPEG is decoded at a half, a quarter or an eighth of its size if each side then still has `at_least` pixels.
    """
    with _opened(source, UNNAMED if isinstance(source, bytes) else source) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        with _decoding_large_image if image.width * image.height > _LARGE_PIXELS else nullcontext():
            return rgb_pixels(image)


def preview(source: Path | bytes, side: int) -> bytes:
    """Returns a JPEG of what a backbone is given, without the file's metadata, and no larger than `side`."""
    image, buffer = Image.fromarray(read_image(source, at_least=side)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def thumbnails(paths: Sequence[str], side: int = 16) -> np.ndarray:
    """Returns uint8 `[images, side, side, 3]`. One that cannot be read stays black, for a later check to name."""
    small = np.zeros((len(paths), side, side, 3), np.uint8)

    def fill(start: int) -> None:
        for index, path in enumerate(paths[start : start + 64], start):
            with suppress(InputError):
                image = Image.fromarray(read_image(path, at_least=4 * side))
                small[index] = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, len(paths), 64)))
    return small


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
