import shutil
import subprocess
import sys

import numpy as np
import pytest
from toys import write_image_data

import tfzsl
from tfzsl.backbones import cache, features
from tfzsl.backbones.building import build_backbone
from tfzsl.formats.images import find_images, read_image

WRITER = """
import sys, numpy as np
from tfzsl.backbones import cache
for number in range(40):
    cache.write({b"%d" % number: np.full(500, number), sys.argv[1].encode() + b"%d" % number: np.full(500, -number)})
    assert cache.read([b"%d" % number])[b"%d" % number][-1] == number
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFZSL_CACHE", str(tmp_path / "cache"))


def test_an_image_is_extracted_once_even_after_an_interruption(tmp_path, monkeypatch):
    paths, counted, traced = find_images(write_image_data(tmp_path / "colours")), [], features.traced

    def counting(backbone, count):
        def run(pixels):
            counted.append(0 if len(counted) == 1 else len(pixels))
            if not counted[-1]:
                raise KeyboardInterrupt
            return function(pixels)

        function = traced(backbone, count)
        return run

    monkeypatch.setattr(features, "traced", counting)
    backbone = build_backbone("pixels", "none", 8)
    with pytest.raises(KeyboardInterrupt):
        features.cached_features(paths[:50], backbone)
    found = features.cached_features(paths, backbone)
    np.testing.assert_allclose(found.mean(axis=1), [read_image(path).mean() / 255 for path in paths], atol=0.003)
    shutil.copy(paths[-1], paths[0])
    np.testing.assert_array_equal(features.cached_features(paths, backbone)[0], found[-1])
    assert sum(counted) == len(paths)


def test_other_weights_get_other_features(tmp_path):
    paths, backbone = find_images(write_image_data(tmp_path / "colours", 1)), build_backbone("small", "none", 8)
    before = features.cached_features(paths, backbone)
    backbone.weights[0].assign(2 * backbone.weights[0].numpy())
    np.testing.assert_allclose(features.cached_features(paths, backbone), 2 * before, atol=1e-5)


def test_what_was_used_longest_ago_goes_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("TFZSL_CACHE_GB", "0.0003")
    for number in range(100):
        cache.write({b"%d" % number: np.zeros(2000)})
        cache.read([b"0"])
    assert set(cache.read([b"0", b"1", b"50", b"99"])) == {b"0", b"99"}
    assert 200_000 < next((tmp_path / "cache").rglob("*.sqlite")).stat().st_size <= 300_000


def test_two_processes_lose_nothing():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    keys = [prefix + b"%d" % number for prefix in (b"", b"a", b"b") for number in range(40)]
    assert [vector[0] for vector in cache.read(keys).values()] == [*range(40), *range(0, -40, -1), *range(0, -40, -1)]


def test_a_damaged_cache_is_named(write):
    write("cache/vectors/1.sqlite", "not a database" * 100)
    with pytest.raises(tfzsl.InputError, match=r"1\.sqlite: the cache cannot be used .*Delete it"):
        cache.read([b"key"])
