import functools
import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The toy models are too small for threads to help, and idle ones spin on the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFZSL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Traced graphs outlive their tests, and every later collection would walk through them again."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TFZSL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent: set TFZSL_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def tiny_preset(tmp_path_factory):
    from tiny_siglip import write_preset

    return write_preset(tmp_path_factory.mktemp("presets") / "siglip")


@pytest.fixture
def browser_page():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(scope="session")
def trained(private_cache, tmp_path_factory):
    """Returns a classifier by kind: a model's name for the toy features, `images` or `deep` for the colours."""
    import toys

    import tfzsl

    @functools.cache
    def train(kind):
        if kind in toys.QUICK:
            return tfzsl.train(kind, toys.toy_dataset(), **toys.QUICK[kind])
        data = tfzsl.load_dataset(toys.write_image_data(tmp_path_factory.mktemp(kind)), unseen=toys.UNSEEN_COLOURS)
        if kind == "deep":
            return tfzsl.train("iciness", data, **toys.QUICK_DEEP)
        return tfzsl.train("prototypes", data, backbone="small", image_size=16, folds=1)

    return train


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns its status, standard output and standard error."""
    from tfzsl.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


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
