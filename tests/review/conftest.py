import numpy as np
import pytest
from toys import COLOURS, coloured_image


@pytest.fixture
def heap_folder(tmp_path):
    """Four new photos of each colour, each named after it."""
    random = np.random.default_rng(7)
    (folder := tmp_path / "heap").mkdir()
    for name, colour in COLOURS.items():
        for number in range(4):
            coloured_image(colour, random).save(folder / f"{name}-{number}.png")
    return folder


@pytest.fixture(scope="session")
def colour_run(trained, tmp_path_factory):
    trained("images").save(folder := tmp_path_factory.mktemp("review") / "run")
    return folder
