import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from toys import write_image_data

import tfzsl
from tfzsl.backbones import cache, features
from tfzsl.backbones.building import build_backbone
from tfzsl.formats.images import find_images, read_image
from tfzsl.pipelines.images import image_batches

WRITER = """
import sys, numpy as np
from tfzsl.backbones import cache
for number in range(40):
    cache.write({b"%d" % number: np.full(500, number), sys.argv[1].encode() + b"%d" % number: np.full(500, -number)})
    assert cache.read([b"%d" % number], 500)[b"%d" % number][-1] == number
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFZSL_CACHE", str(tmp_path / "cache"))


def test_an_image_is_extracted_once_even_after_an_interruption(tmp_path, monkeypatch):
    paths, counted = find_images(write_image_data(tmp_path / "colours")), []

    def counting(*arguments):
        for pixels in image_batches(*arguments):
            counted.append(0 if len(counted) == 1 else len(pixels))
            if not counted[-1]:
                raise KeyboardInterrupt
            yield pixels

    monkeypatch.setattr(features, "image_batches", counting)
    backbone = build_backbone("pixels", "none", 8)
    with pytest.raises(KeyboardInterrupt):
        features.Extractor(backbone).features(paths[:50])
    found = features.Extractor(backbone).features(paths)
    np.testing.assert_allclose(found.mean(axis=1), [read_image(path).mean() / 255 for path in paths], atol=0.003)
    shutil.copy(paths[-1], paths[0])
    np.testing.assert_array_equal(features.Extractor(backbone).features(paths)[0], found[-1])
    assert sum(counted) == len(paths)


def test_other_weights_get_other_features(tmp_path):
    paths, backbone = find_images(write_image_data(tmp_path / "colours", 1)), build_backbone("small", "none", 8)
    before = features.Extractor(backbone).features(paths)
    backbone.weights[0].assign(2 * backbone.weights[0].numpy())
    np.testing.assert_allclose(features.Extractor(backbone).features(paths), 2 * before, atol=1e-5)


def test_what_was_used_longest_ago_goes_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("TFZSL_CACHE_GB", "0.0003")
    for number in range(100):
        cache.write({b"%d" % number: np.zeros(2000)})
        cache.read([b"0"], 2000)
    assert set(cache.read([b"0", b"1", b"50", b"99"], 2000)) == {b"0", b"99"}
    assert 200_000 < next((tmp_path / "cache").rglob("*.sqlite")).stat().st_size <= 300_000


def test_two_processes_lose_nothing():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    keys = [prefix + b"%d" % number for prefix in (b"", b"a", b"b") for number in range(40)]
    firsts = [vector[0] for vector in cache.read(keys, 500).values()]
    assert firsts == [*range(40), *range(0, -40, -1), *range(0, -40, -1)]


@pytest.mark.parametrize("damaged", [np.full(64, np.nan), np.zeros(3)])
def test_a_damaged_vector_is_extracted_again(damaged, tmp_path):
    paths, backbone = find_images(write_image_data(tmp_path / "colours", 1)), build_backbone("pixels", "none", 8)
    whole = features.Extractor(backbone).features(paths)
    with closing(sqlite3.connect(tmp_path / "cache" / "vectors" / "1.sqlite")) as database, database:
        assert database.execute("UPDATE vectors SET vector = ?", [damaged.astype("<f4").tobytes()]).rowcount == 7
    np.testing.assert_array_equal(features.Extractor(backbone).features(paths), whole)


def test_a_damaged_cache_is_named(write):
    write("cache/vectors/1.sqlite", "not a database" * 100)
    with pytest.raises(tfzsl.InputError, match=r"1\.sqlite: the cache cannot be used .*Delete it"):
        cache.read([b"key"], 1)
