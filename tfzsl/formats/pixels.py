"""Brings an opened image of any depth and bands to upright 8-bit RGB."""

import numpy as np
from PIL import Image, ImageFile, ImageOps

# Sensors of these depths store their values in 16 bits as they are, and the file does not say which it was.
_SENSOR_BITS = (8, 10, 12, 14, 16)
DIM_HIGH_BYTE = 64  # No high byte of 14 bits reaches it.
_STRIP_PIXELS = 1_000_000
_BITS_TAG, _EXTRA_BANDS_TAG, _GEOTIFF_TAG = 258, 338, 34735


def rgb_pixels(image: ImageFile.ImageFile) -> np.ndarray:
    """Returns uint8 `[height, width, 3]`, or raises `ValueError` if the values do not say how bright they are."""
    tags, stored_as = dict(getattr(image, "tag_v2", {})), image.tile[0].args if image.format == "PNG" else ""
    if image.format == "PNG":
        _prepare_png(image, stored_as)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return _in_strips(_grey_bytes(image, tags.get(_BITS_TAG) == (12,)))
    if image.format == "TIFF" and image.mode in ("RGBA", "LA") and not _has_alpha(image, tags):
        pixels = _in_strips(image.convert(image.mode[:-1]))
    else:
        pixels = _in_strips(image)
    # Pillow keeps only the high bytes of 16-bit colour.
    if (";16" in str(stored_as) or 16 in tags.get(_BITS_TAG, ())) and 0 < pixels.max() < DIM_HIGH_BYTE:
        raise ValueError("its 16-bit colours use 14 bits at most, and would be nearly black: save it with 8 bits")
    return pixels


def _prepare_png(image: Image.Image, stored_as: object) -> None:
    image.load()
    # Browsers and exported models turn a PNG by its eXIf chunk alone, and not by what its text chunks say.
    for text in ("xmp", "XML:com.adobe.xmp", "Raw profile type exif"):
        image.info.pop(text, None)
    # Pillow brings the pixels to 8 bits, and leaves the colour that stands for transparency as it was.
    if (key := image.info.get("transparency")) and stored_as in ("L;2", "L;4"):
        image.info["transparency"] = key * (85 if stored_as == "L;2" else 17)
    elif key and stored_as == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)


def _has_alpha(image: Image.Image, tags: dict[int, object]) -> bool:
    """Mapping tools call any fourth band alpha. A true one is opaque somewhere."""
    is_declared = tags.get(_EXTRA_BANDS_TAG) in ((1,), (2,)) and _GEOTIFF_TAG not in tags
    return is_declared and image.getchannel("A").getextrema()[1] == 255


def _grey_bytes(image: Image.Image, has_12_bits: bool) -> Image.Image:
    """Scales deep grey by the fewest bits that hold it, and fractions by 255. Pillow would clip both."""
    grey = np.asarray(image)
    low, high = grey.min(), grey.max()
    if image.mode == "F" and low >= 0 and high <= 1:
        return Image.fromarray(np.rint(grey * 255).astype(np.uint8))
    if not (low >= 0 and high < 2**16) or (image.mode == "F" and (grey % 1).any()):
        raise ValueError(f"its values run from {low:g} to {high:g}, so white is unknown: scale them to 0 to 1")
    bits = 12 if has_12_bits else next(bits for bits in _SENSOR_BITS if high < 2**bits)
    scaled = (grey.astype(np.uint16) >> (bits - 8)).astype(np.uint8)
    scaled[grey == image.info.get("transparency", -1)] = 255
    return Image.fromarray(scaled)


def _in_strips(image: Image.Image) -> np.ndarray:
    """Converting a whole image at once would hold several wider copies of it."""
    if (step := max(1, _STRIP_PIXELS // image.width)) >= image.height:
        return _on_white(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, step):
        pixels[top : top + step] = _on_white(image.crop((0, top, image.width, min(top + step, image.height))))
    return pixels


def _on_white(image: Image.Image) -> np.ndarray:
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    rgba = np.asarray(image.convert("RGBA")).astype(np.uint16)
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    return ((colour * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)
