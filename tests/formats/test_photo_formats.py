import io

import numpy as np
import pytest
from PIL import Image

from tfzsl.errors import InputError
from tfzsl.formats.images import read_image

RGB = np.dstack([*np.meshgrid(np.arange(32) * 7, np.arange(16) * 9), np.full((16, 32), 90)]).astype(np.uint8)


def encoded(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["HEIF", "AVIF", "MPO"])
def test_phone_photos_are_read_upright(form):
    exif = Image.Exif()
    exif[0x0112] = 6
    second = {"save_all": True, "append_images": [Image.new("RGB", (16, 32))]} if form == "MPO" else {}
    data = encoded(Image.fromarray(np.rot90(RGB)), form, exif=exif.tobytes(), quality=98, **second)
    np.testing.assert_allclose(read_image(data).astype(float), RGB, atol=14)
    with pytest.raises(InputError, match="cannot be read as an image"):
        read_image(data[: len(data) // 3])


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_strips_join_to_the_whole_image(monkeypatch, mode):
    monkeypatch.setattr("tfzsl.formats.pixels._STRIP_PIXELS", 32 * 5)
    is_clear = RGB[..., 1] % 2 == 0
    rgba = np.dstack([RGB // 64 * 64, 255 * ~is_clear]).astype(np.uint8)
    pixels = read_image(encoded(Image.fromarray(rgba).convert(mode), "PNG"))
    np.testing.assert_array_equal(pixels, np.where(is_clear[..., None], 255, rgba[..., :3]))


GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        *((form, GREY.astype(np.uint16) << bits - 8) for bits in (8, 10, 12, 14, 16) for form in ("TIFF", "PNG")),
        ("TIFF", GREY.astype(np.int32) * 16),
        ("TIFF", GREY.astype(np.float32) / 255),
        ("TIFF", GREY.astype(np.float32)),
    ],
)
def test_deep_grey_keeps_its_brightness(form, stored):
    np.testing.assert_array_equal(read_image(encoded(Image.fromarray(stored), form)), np.dstack([GREY] * 3))


@pytest.mark.parametrize("values", [(-0.5, 0.5), (0.1, 3.5), (0, np.nan), (0, 70_000)])
def test_values_with_no_known_white_are_refused_by_name(write, values):
    with pytest.raises(InputError, match="scan.tif: .*white is unknown"):
        read_image(write("scan.tif", encoded(Image.fromarray(np.array([values], np.float32)), "TIFF")))


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_12_bit_colour_is_refused_and_16_bit_colour_is_read(suffix):
    import cv2

    def stored(factor):
        return cv2.imencode(suffix, RGB[..., ::-1].astype(np.uint16) * factor)[1].tobytes()

    np.testing.assert_array_equal(read_image(stored(257)), RGB)
    with pytest.raises(InputError, match="nearly black"):
        read_image(stored(16))


@pytest.mark.parametrize(
    ("band", "tags", "second_pixel"),
    [
        ((255, 0), {34735: (1, 1, 0, 0)}, [20, 50, 110]),
        ((90, 8), {}, [20, 50, 110]),
        ((255, 0), {}, [255, 255, 255]),
    ],
)
def test_a_tiffs_fourth_band_is_transparency_only_if_it_looks_so(band, tags, second_pixel):
    bands = np.array([[[20, 50, 110, value] for value in band]], np.uint8)
    pixels = read_image(encoded(Image.fromarray(bands), "TIFF", tiffinfo=tags))
    assert pixels.tolist() == [[[20, 50, 110], second_pixel]]
