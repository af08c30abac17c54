import keras
import numpy as np
import pytest
from toys import COLOURS, UNSEEN_COLOURS, coloured_image, write_image_data

import tfzsl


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
def colours(private_cache, tmp_path_factory):
    """Its features are few, since a review learns again and again."""
    data = tfzsl.load_dataset(write_image_data(tmp_path_factory.mktemp("colours")), unseen=UNSEEN_COLOURS)
    pixels = keras.Input((16, 16, 3))
    quarters = keras.layers.Flatten()(keras.layers.AveragePooling2D(8)(keras.layers.Rescaling(1 / 128, -1)(pixels)))
    return tfzsl.train("prototypes", data, backbone=keras.Model(pixels, quarters), folds=1)


@pytest.fixture(scope="session")
def colour_run(trained, tmp_path_factory):
    trained("images").save(folder := tmp_path_factory.mktemp("review") / "run")
    return folder
