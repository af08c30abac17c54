import numpy as np
import pytest
import scipy.io


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes below the test's folder, and returns the path."""

    def write_file(name, content=b""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def benchmark(tmp_path):
    """Writes a six-sample xlsa17 folder. Keywords replace its variables, and None leaves one out."""

    def write_benchmark(save=scipy.io.savemat, **changes):
        def column(*values):
            return np.array(values, object if isinstance(values[0], str) else np.uint8).reshape(-1, 1)

        files = ("dog/1.jpg", "dog/2.jpg", "cat/1.jpg", "cat/2.jpg", "fox/1.jpg", "fox/2.jpg")
        samples = {
            "features": np.array([[1.0, 2, 3, 4, 5, 6], [10, 20, 30, 40, 50, 60]]),
            "labels": column(1, 1, 2, 2, 3, 3),
            "image_files": column(*(f"/authors/own/images//{name}" for name in files)),
        }
        splits = {
            "att": np.array([[1.0, 0, 0.6], [0, 1, 0.8]]),
            "allclasses_names": column("dog", "cat", "fox"),
            "trainval_loc": column(1, 3),
            "test_seen_loc": column(2, 4),
            "test_unseen_loc": column(5, 6),
        }
        folder = tmp_path / "PETS"
        folder.mkdir(exist_ok=True)
        for name, variables in (("res101.mat", samples), ("att_splits.mat", splits)):
            changed = {key: changes.get(key, value) for key, value in variables.items()}
            save(folder / name, {key: value for key, value in changed.items() if value is not None})
        return folder

    return write_benchmark
