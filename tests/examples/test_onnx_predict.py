import csv
import io
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from toys import COLOURS, coloured_image

from tfzsl.formats import csv_output
from tfzsl.formats.images import read_image
from tfzsl.pipelines.images import Resize

pytest.importorskip("onnxruntime")
ROOT = Path(__file__).parents[2]
PROGRAM = runpy.run_path(str(ROOT / "examples" / "onnx_predict.py"))
IMAGES = runpy.run_path(str(ROOT / "tests" / "formats" / "test_images.py"))


def every_kind_of_file():
    random, encoded = np.random.default_rng(0), IMAGES["encoded"]
    yield from (content for content, *_ in IMAGES["CASES"].values())
    for kind, bands in {0: 1, 2: 3, 4: 2, 6: 4}.items():
        for depth in IMAGES["DEPTHS"][kind]:
            samples = random.integers(0, 2**depth, (5, 7, bands))
            for chunks in ({}, {b"tRNS": samples[1, 1].astype(">u2").tobytes()})[: 1 + (kind < 4)]:
                yield IMAGES["png"](samples, depth, kind, chunks)
    grey = np.arange(256, dtype=np.uint16).reshape(16, 16)
    for values in (*(grey << shift for shift in range(9)), np.int32(grey) * 16, np.float32(grey / 255)):
        yield encoded(Image.fromarray(values), "TIFF")
    for brightest in (200, 256):
        yield encoded(Image.fromarray(random.integers(0, brightest, (40, 40, 4), np.uint8)), "TIFF")
    yield encoded(Image.fromarray(IMAGES["RGB"]), "HEIF")


def test_every_kind_of_file_gives_the_pixels_that_tfzsl_reads():
    for content in every_kind_of_file():
        np.testing.assert_array_equal(PROGRAM["decoded"](content), read_image(content))


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("shape", [(97, 61, 3), (9, 20, 3)])
def test_resizing_is_tfzsls(method, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = Resize(16, method)(tf.constant(pixels))
    np.testing.assert_allclose(PROGRAM["resized"](Image.fromarray(pixels), 16, method), expected, atol=0.01)


def test_names_stay_text_as_in_tfzsls_tables():
    for cell in ("cat", "=1+1", "'=1", " @a", "007", "1e5", "True", "'quoted", "-"):
        assert PROGRAM["as_text"](cell) == csv_output.as_text(cell)


def test_it_prints_the_table_of_predict_and_names_a_broken_photo(trained, cli, write, tmp_path, capsys):
    folder, random = write("photos/broken.jpg", "not a photo").parent, np.random.default_rng(0)
    write("photos/._red.png")
    for name, colour in COLOURS.items():
        photo = coloured_image(colour, random).convert("RGBA")
        photo.paste((0, 0, 0, 0), (0, 0, 6, photo.height))
        photo.save(folder / f"{name}.png")
    trained("images").save(tmp_path / "run")
    trained("images").export(tmp_path / "export", format="onnx", reject=0.05)
    expected = list(csv.reader(io.StringIO(cli("predict", tmp_path / "run", folder, "--reject", 0.05, "--csv")[1])))
    PROGRAM["main"]([str(tmp_path / "export"), str(folder)])
    out, err = capsys.readouterr()
    header, *rows = csv.reader(io.StringIO(out))
    assert header == expected[0] and len(rows) == 7 and err.count("No answer") == 1 and "broken.jpg" in err
    for row, wanted in zip(rows, expected[1:], strict=True):
        assert row[:2] + row[2::3] == wanted[:2] + wanted[2::3]
        np.testing.assert_allclose(
            np.float32(row[3::3] + row[4::3]), np.float32(wanted[3::3] + wanted[4::3]), atol=5e-3
        )
