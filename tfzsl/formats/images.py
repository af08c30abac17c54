"""Finds image files and decodes them, the same way for training and prediction."""

import io
import math
import os
import re
import threading
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from pillow_heif import register_heif_opener

from tfzsl.data.checks import some
from tfzsl.errors import InputError
from tfzsl.formats.cut_images import require_whole_boxes, whole_jpeg
from tfzsl.formats.pixels import rgb_pixels
from tfzsl.formats.sorted_record import RECORD
from tfzsl.limits import MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS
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
# Without its sign, "trash" or "recycle" may be a class.
_SYSTEM_FOLDER = re.compile(
    r"[#@$~].*(recycle|trash|snapshot|thumb).*|recycler|network trash folder|system volume information|lost\+found"
    r"|.*\.(lrdata|lrcat-data)",
    re.IGNORECASE,
)
_LIBRARY = re.compile(r".+\.[a-z]+(library|catalog)", re.IGNORECASE)
PREVIEW_FOLDER = re.compile(r"_?(thumbs|thumbnails|previews|proxies|derivatives|cache)", re.IGNORECASE)
_LARGE_PIXELS = 25_000_000
# Large images are decoded one at a time, so that memory does not grow with the number of cores.
_decoding_large_image = threading.Lock()

register_heif_opener()


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's or editor's own."""
    return name.startswith(".") or name in {"__MACOSX", "@eaDir"}


def holds_spare_copies(folder: Path) -> bool:
    """Whether a folder is a recycle bin, a snapshot, what a photo library keeps beside its originals, or sorted."""
    is_beside_originals = _LIBRARY.fullmatch(folder.parent.name) and folder.name.lower() not in ("originals", "masters")
    return bool(_SYSTEM_FOLDER.fullmatch(folder.name) or is_beside_originals) or os.path.isfile(folder / RECORD)  # noqa: PTH113


def subfolders(folder: Path) -> list[Path]:
    found = (path for path in folder.iterdir() if path.is_dir())
    return sorted(path for path in found if not (is_hidden(path.name) or holds_spare_copies(path)))


def find_images(folder: Path) -> list[Path]:
    """Returns the images below a folder, sorted, and logs a count of all else."""
    images, others = sort_files(folder)
    if others:
        log.warning("%s: files passed over, as hidden, repeated or not images: %s.", folder, count_by_suffix(others))
    return images


def sort_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the images below a folder, and all else. It logs the folders of spare copies that it skips."""
    images, others, skipped = walk(folder)
    if skipped:
        names = some([str(path.relative_to(folder)) for path in skipped])
        log.warning("%s: skipped as recycle bins, snapshots, previews or sorted copies: %s.", folder, names)
    return images, others


def walk(folder: Path, skips_previews: bool = True) -> tuple[list[Path], list[Path], list[Path]]:
    """Returns images, other files and skipped folders. Links are followed, and no folder is entered twice."""
    images, others, skipped = list[Path](), list[Path](), list[Path]()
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
            if is_hidden(entry.name) or not os.path.isdir(entry):  # noqa: PTH112 (entry.is_dir raises on a loop)
                (images if path.suffix.lower() in IMAGE_SUFFIXES and not is_hidden(path.name) else others).append(path)
            elif holds_spare_copies(path) or (skips_previews and PREVIEW_FOLDER.fullmatch(entry.name)):
                skipped.append(path)
            else:  # Links wait, so that a folder which is also linked to keeps its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
    if skipped and skips_previews and not images:  # Previews of nothing are the photos.
        return walk(folder, skips_previews=False)
    return sorted(images), sorted(others), sorted(skipped)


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
    with _file(source, UNNAMED if isinstance(source, bytes) else source) as file:
        image = _opened(file)
        if not isinstance(image, JpegImageFile):
            return _decoded(image, at_least)
        # The decoder fails without the end mark, and with one it leaves the missing part grey.
        with suppress(OSError):
            if not ((pixels := _decoded(image, at_least))[[0, 0, -1, -1], [0, -1, 0, -1]] == 128).all(axis=1).any():
                return pixels
        file.seek(0)
        return _decoded(_opened(io.BytesIO(whole_jpeg(file.read()))), at_least)


def preview(source: Path | bytes, side: int) -> bytes:
    """Returns a JPEG of what a backbone is given, without the file's metadata, and no larger than `side`."""
    image, buffer = Image.fromarray(read_image(source, at_least=side)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def pixel_count(content: bytes, place: str) -> int:
    """Reads only the header."""
    with _file(content, place) as file:
        return math.prod(_opened(file).size)


def _opened(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        file.seek(0)
        if file.read(2) != b"\xff\xd8":
            raise
        file.seek(0)
        image = JpegImageFile(file)  # Pillow's own limit is below that of a phone's camera.
    if math.prod(image.size) > (MAX_JPEG_PIXELS if isinstance(image, JpegImageFile) else MAX_IMAGE_PIXELS):
        raise Image.DecompressionBombError
    if image.format in ("HEIF", "AVIF"):
        require_whole_boxes(file)
    return image


def _decoded(image: ImageFile.ImageFile, at_least: int | None) -> np.ndarray:
    if is_huge := math.prod(image.size) > MAX_IMAGE_PIXELS:
        at_least = min(at_least or image.width, min(image.size) // 4)
    if at_least:
        image.draft(None, (at_least, at_least))
    with _decoding_large_image if is_huge or math.prod(image.size) > _LARGE_PIXELS else nullcontext():
        return rgb_pixels(image)


@contextmanager
def _file(source: str | Path | bytes, place: object) -> Iterator[IO[bytes]]:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            yield file
    except Image.DecompressionBombError:
        limit = f"{MAX_IMAGE_PIXELS:,} pixels, or {MAX_JPEG_PIXELS:,} for a JPEG"
        raise InputError(f"{place}: has more than the limit of {limit}. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = "damaged, or in no known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{place}: cannot be read as an image ({cause}). Replace or remove it.") from error
