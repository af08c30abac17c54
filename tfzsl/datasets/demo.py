"""The built-in demo: accented letters, described by their Unicode decomposition. It is not a benchmark."""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset, Split
from tfzsl.files import atomic, cache_folder, locked

NAME = "accented letters (a demo, not a benchmark)"
TRAITS: dict[str, Any] = {
    "is_demo": True,
    "remarks": ("This is the built-in demo, not a benchmark.",),
    # A small network needs no download, and a mirrored acute accent is a grave one.
    "fine_tuning_defaults": {"backbone": "small", "flip": False, "rotation": 2.0, "crop": 1.0},
}
IMAGE_SIZE = 36
PIXELS_BACKBONE = {
    "name": "pixels",
    "weights": "pretrained",
    "image_size": IMAGE_SIZE,
    "preprocessing": {"scale": [1 / 255] * 3, "offset": [0.0] * 3, "bgr": False},
}
_FOLDER = "letters-1"  # Raise the number when the rendering changes.
_UNSEEN_COUNT = 80
_SEEN_TEST_FACES = 3
_FONT_SIZE, _BASELINE = 24, 28
_LATIN = (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
_SANS_STYLES = ("", "-Bold", "-Oblique", "-BoldOblique")
_FACES = (
    *(f"DejaVu{family}{style}" for family in ("Sans", "SansMono") for style in _SANS_STYLES),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
)


def load_demo() -> Dataset:
    """Returns the demo, rendering its images into the cache the first time."""
    classes = _letter_table()
    root = cache_folder("demo")
    with locked(root, wait=True):
        if not (root / _FOLDER).exists():
            with atomic(root / _FOLDER) as partial:
                _render(classes.names, partial)
    with np.load(root / _FOLDER / "pixels.npz") as stored:
        pixels, labels, faces = stored["pixels"], stored["labels"], stored["faces"]
    paths = (root / _FOLDER / _file_name(classes.names[label], face) for label, face in zip(labels, faces, strict=True))
    return Dataset(
        name=NAME,
        classes=classes,
        labels=labels,
        split=_split(classes, labels),
        features=pixels.reshape(len(pixels), -1).astype(np.float32) / 255,
        images=tuple(map(str, paths)),
        backbone=PIXELS_BACKBONE,
        **TRAITS,
    )


def _letter_table() -> ClassTable:
    letters: dict[frozenset[str], str] = {}
    for letter in map(chr, _LATIN):
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if marks and base.isascii():
            # Two letters with the same marks in another order would share a vector, so the first stands for both.
            letters.setdefault(frozenset([base, *marks]), letter)
    parts = sorted(set().union(*letters))
    vectors = np.array([[part in key for part in parts] for key in letters], np.float32)
    return ClassTable(tuple(_class_name(letter) for letter in letters.values()), vectors, tuple(map(_part_name, parts)))


def _class_name(letter: str) -> str:
    # Class names must differ by more than case.
    return f"{'capital' if letter.isupper() else 'small'} {letter}"


def _part_name(part: str) -> str:
    if part.isascii():
        return f"letter {_class_name(part)}"
    return unicodedata.name(part).removeprefix("COMBINING ").lower()


def _file_name(class_name: str, face: int) -> str:
    return f"U+{ord(class_name[-1]):04X}-{_FACES[face]}.png"


def _render(class_names: tuple[str, ...], folder: Path) -> None:
    from matplotlib import get_data_path
    from matplotlib.ft2font import FT2Font

    folder.mkdir()
    pixels, labels, faces = [], [], []
    for face, face_name in enumerate(_FACES):
        path = Path(get_data_path(), "fonts", "ttf", f"{face_name}.ttf")
        font = ImageFont.truetype(path, _FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)
        glyphs = FT2Font(str(path)).get_charmap()
        for label, name in enumerate(class_names):
            if ord(name[-1]) in glyphs:
                image = Image.new("L", (IMAGE_SIZE, IMAGE_SIZE))
                ImageDraw.Draw(image).text((IMAGE_SIZE / 2, _BASELINE), name[-1], 255, font, anchor="ms")
                image.save(folder / _file_name(name, face))
                pixels.append(np.asarray(image))
                labels.append(label)
                faces.append(face)
    np.savez(folder / "pixels.npz", pixels=pixels, labels=labels, faces=faces)


def _split(classes: ClassTable, labels: np.ndarray) -> Split:
    """Holds out combinations, keeping each of their letters and marks in at least two seen classes."""
    random = np.random.default_rng(0)
    remaining, unseen = classes.vectors.sum(axis=0), np.zeros(len(classes), bool)
    for label in random.permutation(len(classes)):
        if unseen.sum() < _UNSEEN_COUNT and (remaining[classes.vectors[label] > 0] > 2).all():
            unseen[label] = True
            remaining -= classes.vectors[label]
    tested = np.zeros(len(labels), bool)
    for label in np.flatnonzero(~unseen):
        tested[random.permutation(np.flatnonzero(labels == label))[:_SEEN_TEST_FACES]] = True
    return Split(np.flatnonzero(~unseen[labels] & ~tested), np.flatnonzero(tested), np.flatnonzero(unseen[labels]))
