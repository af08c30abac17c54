import io

import numpy as np
import pytest
from PIL import Image

from tfzsl.errors import InputError
from tfzsl.formats import images
from tfzsl.formats.images import read_image

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize((40, 32))
JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"optimize": True, "subsampling": 0}]


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("end", [b"", b"\xff", bytes(99), b"\0\0a trailer \xff\x19\0\0"])
def test_a_jpeg_that_lacks_only_its_end_mark_is_read(options, end):
    whole = saved(PHOTO, "JPEG", **options)
    np.testing.assert_array_equal(read_image(whole[:-2] + end), Image.open(io.BytesIO(whole)))


@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_is_cut_anywhere_is_refused(options):
    whole = saved(PHOTO, "JPEG", **options)
    for length in range(whole.index(b"\xff\xda"), len(whole) - 4):
        with pytest.raises(InputError, match="cannot be read"):
            read_image(whole[:length])


def test_an_end_mark_does_not_make_half_a_jpeg_whole_and_grey_does_not_make_it_cut():
    with pytest.raises(InputError, match="cut short"):
        read_image(saved(PHOTO, "JPEG")[:-150] + b"\xff\xd9")
    grey = saved(Image.new("RGB", (40, 32), (128, 128, 128)), "JPEG", progressive=True)
    assert (read_image(grey + b"a video \xff\xc2 follows") == 128).all()


def test_half_a_heic_file_of_tiles_is_refused():
    whole = saved(PHOTO.resize((256, 256)), "HEIF", tile_size=64)
    assert read_image(whole).shape == (256, 256, 3)
    with pytest.raises(InputError, match="cut short"):
        read_image(whole[: len(whole) * 3 // 4])


def test_a_jpeg_above_the_limit_of_other_images_is_decoded_smaller(monkeypatch):
    jpeg, png = saved(PHOTO, "JPEG"), saved(PHOTO, "PNG")
    monkeypatch.setattr(images, "MAX_IMAGE_PIXELS", 500)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500)
    assert read_image(jpeg).shape == (8, 10, 3)
    monkeypatch.setattr(images, "MAX_JPEG_PIXELS", 1000)
    for content in (jpeg, png):
        with pytest.raises(InputError, match="limit of 500 pixels, or 1,000 for a JPEG"):
            read_image(content)
