"""Decodes training images once, keeps them small, and varies them anew for each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from tfzsl import limits
from tfzsl.formats.images import read_image
from tfzsl.pipelines.images import Resize


@dataclass(frozen=True)
class TrainingImages:
    """Training images and their augmentation: mirroring, the largest rotation in degrees and the smallest crop."""

    paths: Sequence[str]
    resize: Resize
    flip: bool
    rotation: float
    crop: float
    _kept: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def varied(self, index: int, chance: np.ndarray) -> np.ndarray:
        """Returns uint8 `[size, size, 3]`. `chance` holds five values from 0 to 1, which decide everything."""
        mirrored = self.flip and chance[0] < 0.5
        degrees, side = (2 * chance[1] - 1) * self.rotation, 1 - (1 - self.crop) * chance[2]
        return augment(self._resized(int(index)), mirrored, degrees, side, 2 * chance[3:] - 1)

    def _resized(self, index: int) -> np.ndarray:
        if (pixels := self._kept.get(index)) is None:
            size, method = self.resize.size, Image.Resampling[self.resize.interpolation.upper()]
            image = Image.fromarray(read_image(self.paths[index], at_least=2 * size))
            pixels = np.asarray(image.resize((size, size), method))
            # Each pass reads every image, so replacing the oldest would keep none until its next turn.
            if (len(self._kept) + 1) * pixels.nbytes <= limits.KEPT_IMAGE_BYTES:
                self._kept[index] = pixels
        return pixels


def augment(pixels: np.ndarray, mirrored: bool, degrees: float, side: float, place: Sequence[float]) -> np.ndarray:
    """Mirrors, turns and crops a square image in one transform. What lies outside the image is its reflection.

    `side` is the crop's share of the image's side. `place`, two values from -1 to 1, moves it from edge to edge.
    """
    import cv2  # Late, since only fine-tuning needs it.

    size, centre = len(pixels), (len(pixels) - 1) / 2
    cos, sin = side * math.cos(math.radians(degrees)), side * math.sin(math.radians(degrees))
    # The matrix maps an output position to the input position that it reads.
    rows = zip([(-cos, sin) if mirrored else (cos, -sin), (sin, cos)], place, strict=True)
    matrix = np.array([(x, y, centre * (1 - x - y + shift * (1 - side))) for (x, y), shift in rows], np.float64)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)
