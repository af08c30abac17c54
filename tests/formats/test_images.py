import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, PngImagePlugin

import tfzsl
from tfzsl.formats import images
from tfzsl.formats.images import find_images, read_image
from tfzsl.serving.export.graph_images import decode

GRADIENT = np.stack(np.meshgrid(np.arange(32) * 7, np.arange(24) * 9), axis=-1)
RGB = np.dstack([GRADIENT, np.full((24, 32), 90)]).astype(np.uint8)
GREY = np.dstack([RGB[..., 0]] * 3)
ALPHA = np.tile(np.array([0, 255, 128, 255], np.uint8), (24, 8))


def encoded(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def on_white(colour):
    return colour * (ALPHA[..., None] / 255) + 255 - ALPHA[..., None]


def few_colours(bits, form="PNG", **options):
    image = Image.fromarray(ALPHA % 3 % 2**bits).convert("P")
    image.putpalette(RGB[0, : 2**bits].tobytes())
    return encoded(image, form, bits=bits, **options)


def turned(orientation, form="JPEG"):
    stored = {
        1: RGB,
        2: RGB[:, ::-1],
        3: RGB[::-1, ::-1],
        4: RGB[::-1],
        5: RGB.transpose(1, 0, 2),
        6: np.rot90(RGB),
        7: RGB[::-1, ::-1].transpose(1, 0, 2),
        8: np.rot90(RGB, -1),
    }[orientation]
    exif = Image.Exif()
    exif.endian = "<" if orientation % 2 else ">"
    exif.update({0x010F: "a camera", 0x0112: orientation})
    return encoded(Image.fromarray(stored), form, exif=exif, quality=98, subsampling=0, lossless=True)


def turned_by_xmp(form, text, pixels, **options):
    xmp = f"<x:xmpmeta>\n\u00e9 {text}</x:xmpmeta>".encode()
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp.decode(), zip=True)
    options |= {"xmp": xmp, "pnginfo": chunks, "quality": 98, "subsampling": 0, "lossless": True}
    return encoded(Image.fromarray(pixels), form, **options), RGB, 4


UPRIGHT = Image.Exif()
UPRIGHT[0x0112] = 1
# The file, the pixels that it shows, and how far lossy coding may move them.
CASES = {
    "jpeg": (encoded(Image.fromarray(RGB), "JPEG", quality=95), RGB, 10),
    "progressive jpeg": (encoded(Image.fromarray(RGB), "JPEG", quality=95, progressive=True), RGB, 10),
    "grey jpeg": (encoded(Image.fromarray(GREY[..., 0]), "JPEG", quality=98), GREY, 2),
    "cmyk jpeg": (encoded(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=98), RGB, 3),
    "grey png": (encoded(Image.fromarray(GREY[..., 0]), "PNG"), GREY, 0),
    "16-bit png": (encoded(Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), "PNG"), GREY, 0),
    "alpha png": (encoded(Image.fromarray(np.dstack([RGB, ALPHA])), "PNG"), on_white(RGB), 0.5),
    "grey alpha png": (encoded(Image.fromarray(np.dstack([GREY[..., 0], ALPHA])), "PNG"), on_white(GREY), 0.5),
    "palette png": (
        encoded(Image.fromarray(GREY[..., 0]).convert("P"), "PNG", transparency=0),
        np.where(GREY == 0, 255, GREY),
        0,
    ),
    "1-bit png": (encoded(Image.fromarray(GREY[..., 0] > 99), "PNG"), (GREY > 99) * 255, 0),
    **{f"{bits}-bit palette png": (few_colours(bits), RGB[0, ALPHA % 3 % 2**bits], 0) for bits in (1, 2, 4)},
    "clear 2-bit png": (few_colours(2, transparency=0), np.where(ALPHA[..., None] % 3, RGB[0, ALPHA % 3], 255), 0),
    "webp": (encoded(Image.fromarray(RGB), "WEBP", quality=95), RGB, 12),
    "alpha webp": (encoded(Image.fromarray(np.dstack([RGB, ALPHA])), "WEBP", lossless=True), on_white(RGB), 0.5),
    "bmp": (encoded(Image.fromarray(RGB), "BMP"), RGB, 0),
    "gif": (encoded(Image.fromarray(GREY[..., 0]), "GIF"), GREY, 0),
    "gif with extensions": (encoded(Image.fromarray(GREY[..., 0]), "GIF", comment=b"!" * 300, duration=50), GREY, 0),
    "jpeg xmp": turned_by_xmp("JPEG", 'tiff:Orientation="6"', np.rot90(RGB)),
    "webp xmp": turned_by_xmp("WEBP", "<tiff:Orientation>3</tiff:Orientation>", RGB[::-1, ::-1]),
    "xmp without orientation": turned_by_xmp("JPEG", 'rating="6"', RGB),
    "exif before xmp": turned_by_xmp("JPEG", 'tiff:Orientation="6"', RGB, exif=UPRIGHT),
    "png xmp": turned_by_xmp("PNG", 'tiff:Orientation="6"', RGB),
    "palette bmp": (few_colours(4, form="BMP"), RGB[0, ALPHA % 3], 0),
    "32-bit bmp": (encoded(Image.fromarray(np.dstack([RGB, ALPHA])), "BMP"), RGB, 0),
    **{f"{form} exif {n}": (turned(n, form), RGB, 4) for n in range(1, 9) for form in ("JPEG", "PNG", "WEBP")},
}
DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}


def png(samples, depth, colour_type, chunks):
    """Writes the kinds of PNG that Pillow cannot."""
    bits = (samples[..., None] >> np.arange(depth)[::-1]) & 1
    rows = np.pad(np.packbits(bits.reshape(len(samples), -1), axis=1), ((0, 0), (1, 0)))
    header = struct.pack(">IIBBBBB", *samples.shape[1::-1], depth, colour_type, 0, 0, 0)
    chunks = {b"IHDR": header, **chunks, b"IDAT": zlib.compress(rows.tobytes()), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize(("colour_type", "depth"), [(kind, depth) for kind in DEPTHS for depth in DEPTHS[kind]])
def test_every_kind_of_png_gives_the_pixels_of_the_specification(colour_type, depth, keyed):
    random, chunks = np.random.default_rng(depth), {}
    samples = random.integers(0, 2**depth, (5, 7, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]))
    levels = samples >> 8 if depth == 16 else samples * 255 // (2**depth - 1)
    colour, alpha = (levels[..., :-1], levels[..., -1:]) if colour_type >= 4 else (levels, 255)
    if colour_type == 3:
        palette = random.integers(0, 256, (2**depth, 4))
        chunks = {b"PLTE": bytes(palette[:, :3].ravel().tolist())} | (
            {b"tRNS": bytes(palette[:, 3].tolist())} if keyed else {}
        )
        colour, alpha = palette[samples[..., 0], :3], palette[samples, 3] if keyed else 255
    elif keyed and colour_type < 4:
        chunks = {b"tRNS": samples[1, 1].astype(">u2").tobytes()}
        alpha = 255 * (samples != samples[1, 1]).any(axis=2, keepdims=True)
    expected = np.broadcast_to(colour * alpha / 255 + 255 - alpha, (5, 7, 3))
    data = png(samples, depth, colour_type, chunks)
    np.testing.assert_allclose(read_image(data), expected, atol=0.5)
    np.testing.assert_array_equal(decode(data), read_image(data))


@pytest.mark.parametrize("data", [b"", encoded(Image.fromarray(RGB), "TIFF"), encoded(Image.new("1", (9, 9)), "BMP")])
def test_the_export_fails_on_what_it_cannot_read(data):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Send a JPEG"):
        decode(data)


def off_centre_gif():
    data = encoded(Image.fromarray(GREY[..., 0]), "GIF")
    return data[:6] + struct.pack("<HH", 40, 30) + data[10:]


@pytest.mark.parametrize(
    "data",
    [
        few_colours(2, form="GIF", transparency=0, comment=b"x" * 300, loop=0),
        off_centre_gif(),
        encoded(Image.fromarray(GREY[..., 0].astype(np.uint16) * 16), "PNG"),
    ],
    ids=["clear gif", "small frame", "12-bit png"],
)
def test_the_export_fails_where_its_pixels_would_differ(data):
    with pytest.raises(tf.errors.InvalidArgumentError, match="The model cannot read"):
        decode(data)


def test_a_large_jpeg_can_be_decoded_at_reduced_size():
    data = encoded(Image.fromarray(RGB).resize((320, 240)), "JPEG")
    assert read_image(data, at_least=50).shape == (60, 80, 3)


@pytest.mark.parametrize("case", CASES)
def test_training_and_the_export_decode_to_the_same_right_pixels(case):
    data, expected, tolerance = CASES[case]
    pixels = read_image(data)
    np.testing.assert_allclose(pixels.astype(float), expected, atol=tolerance)
    np.testing.assert_array_equal(decode(data), pixels)


def test_stray_files_are_ignored_and_upper_case_extensions_found(write, tmp_path):
    for name in ("a/1.JPG", "a/2.WebP", "a/.DS_Store", "a/._1.JPG", "a/Thumbs.db", "__MACOSX/a/1.jpg", "a/notes.txt"):
        write(name)
    assert [path.name for path in find_images(tmp_path)] == ["1.JPG", "2.WebP"]


@pytest.mark.parametrize("content", [b"", b"not an image", CASES["jpeg"][0][:-60], b"%!PS-Adobe-3.0 EPSF-3.0\n"])
def test_a_broken_image_is_named(content, write):
    with pytest.raises(tfzsl.InputError, match=r"bad\.jpg: cannot be read"):
        read_image(write("bad.jpg", content))


def test_an_oversized_image_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_IMAGE_PIXELS", 24 * 32 - 1)
    with pytest.raises(tfzsl.InputError, match="limit of 767 pixels"):
        read_image(CASES["bmp"][0])
