import functools
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFZSL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TFZSL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent: set TFZSL_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def trained(private_cache, tmp_path_factory):
    """Returns a classifier by kind: a model's name for the toy features, `pictures` or `deep` for the colours."""
    import toys

    import tfzsl

    @functools.cache
    def train(kind):
        if kind in toys.QUICK:
            return tfzsl.train(kind, toys.toy_dataset(), **toys.QUICK[kind])
        data = tfzsl.load_dataset(toys.write_picture_data(tmp_path_factory.mktemp(kind)), unseen=["cyan"])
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
