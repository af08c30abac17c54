import io

import numpy as np
import pytest
from PIL import Image

from tfzsl.errors import InputError
from tfzsl.formats import images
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
    monkeypatch.setattr(images, "_STRIP_PIXELS", 32 * 5)
    is_clear = RGB[..., 1] % 2 == 0
    rgba = np.dstack([RGB // 64 * 64, 255 * ~is_clear]).astype(np.uint8)
    pixels = read_image(encoded(Image.fromarray(rgba).convert(mode), "PNG"))
    np.testing.assert_array_equal(pixels, np.where(is_clear[..., None], 255, rgba[..., :3]))
