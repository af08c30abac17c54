import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from toys import write_image_data

import tfzsl
from tfzsl.backbones import backbone as backbone_module
from tfzsl.backbones import cache, features, job
from tfzsl.backbones.building import build_backbone
from tfzsl.data.fingerprint import content_digest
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


def saved(backbone, path):
    """Returns a function that opens the file, as loading a classifier does."""
    backbone.save(path)
    return lambda: backbone_module.BackboneFile(path, content_digest(path).hex(), backbone.record, backbone.width)


def test_a_file_is_read_only_for_a_photo_that_is_not_cached(tmp_path, monkeypatch):
    paths, backbone = find_images(write_image_data(tmp_path / "colours", 1)), build_backbone("small", "none", 8)
    opened, reads, read = saved(backbone, tmp_path / "backbone.keras"), [], backbone_module.read_backbone
    monkeypatch.setattr(backbone_module, "read_backbone", lambda path: reads.append(path) or read(path))
    first = features.Extractor(opened()).features(paths[:6])
    np.testing.assert_array_equal(features.Extractor(opened()).features(paths[:6]), first)
    assert len(reads) == 1
    backbone.weights[0].assign(2 * backbone.weights[0].numpy())
    saved(backbone, tmp_path / "backbone.keras")
    np.testing.assert_allclose(features.Extractor(opened()).features(paths[:6]), 2 * first, atol=1e-5)


def test_an_unread_file_outlives_its_folder_and_is_not_taken_for_another(tmp_path):
    paths, backbone = find_images(write_image_data(tmp_path / "colours", 1)), build_backbone("small", "none", 8)
    opened = saved(backbone, path := tmp_path / "backbone.keras")
    overwritten = features.Extractor(opened())
    path.write_bytes(content := path.read_bytes() + b" ")
    with pytest.raises(tfzsl.InputError, match="has changed since"):
        overwritten.features(paths)
    path.write_bytes(content[:-1])
    deleted = features.Extractor(opened())
    path.unlink()
    np.testing.assert_allclose(deleted.features(paths), next(features.Extractor(backbone).computed(paths)), atol=1e-5)


def test_a_few_photos_need_no_cache(tmp_path, write):
    write("cache", "a file, where the folder should be")
    paths = find_images(write_image_data(tmp_path / "colours", 1))
    found = features.Extractor(build_backbone("pixels", "none", 8)).features(paths)
    np.testing.assert_allclose(found.mean(axis=1), [read_image(path).mean() / 255 for path in paths], atol=0.003)


def test_a_long_job_says_how_long_from_its_own_pace(monkeypatch, caplog):
    monkeypatch.setattr(job, "monotonic", iter([100, 104, 108, 108]).__next__)
    with caplog.at_level("INFO", "tfzsl"), job.counting("name", 2000, 76) as counted:
        counted.add_cached(100)
        for _ in range(5):
            counted.add_extracted(8)
    assert caplog.text.count("Reading the other 1,800 images takes about 15 minutes") == 1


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
