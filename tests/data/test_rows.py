import numpy as np

from tfzsl.data import rows


def test_scattered_rows_of_a_large_file_are_read_in_order_and_released_on_the_way(tmp_path, monkeypatch):
    random, releases = np.random.default_rng(0), []
    np.save(tmp_path / "rows.npy", values := random.random((1000, 3)))
    monkeypatch.setattr(rows, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(rows, "release_pages", releases.append)
    chosen = random.permutation(1000)[:300]
    found = rows.Rows(np.load(tmp_path / "rows.npy", mmap_mode="r"), chosen).read(slice(None))
    np.testing.assert_array_equal(found, values[chosen].astype(np.float32))
    assert len(releases) == 3
