"""Small datasets whose classes follow from their vectors, so that any working model beats chance."""

import json

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import tfzsl
from tfzsl.classifier.keras_model import ScoreModel

# Settings that make each model train in a moment.
QUICK = {
    "eszsl": {"folds": 1},
    "prototypes": {"folds": 1},
    "ssae": {
        "hidden_units": 32,
        "epochs": 3,
        "steps_per_epoch": 10,
        "batch_size": 32,
        "learning_rate": 1e-2,
        "folds": 1,
        "deviation": False,
    },
    "iciness": {"fusion_units": (32,), "epochs": 2, "folds": 1, "deviation": False},
}
QUICK_DEEP = {
    "deep": True,
    "backbone": "small",
    "image_size": 16,
    "fusion_units": (16, 16),
    "epochs": 1,
    "steps_per_epoch": 4,
    "batch_size": 8,
}
COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0), "cyan": (0, 1, 1)}
COLOURS |= {"white": (1, 1, 1), "orange": (1, 0.5, 0)}
# Two of them, so that T1 is not 100 whatever the model says.
UNSEEN_COLOURS = ["cyan", "orange"]


def flags(settings):
    def flag(name, value):
        name = name.replace("_", "-")
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"

    return [flag(name, value) for name, value in settings.items()]


def weights_of(classifier):
    """Returns the weights of every term and of the backbone, as one vector."""
    parts = filter(None, [ScoreModel.of(classifier.scorer), classifier.input_format.backbone])
    return np.concatenate([np.ravel(weight) for part in parts for weight in part.get_weights()])


def saved_contents(classifier, folder):
    """Returns all that saving writes, by name. Keras files hold a date and layer numbers, so their weights stand in."""
    classifier.save(folder)
    contents = json.loads((folder / "classifier" / "classifier.json").read_text())
    for name in contents.pop("files"):
        if name.endswith(".npz"):
            with np.load(folder / "classifier" / name) as arrays:
                contents |= {f"{name}/{key}": value for key, value in arrays.items()}
    return contents | {"weights": weights_of(tfzsl.load(folder))}


def skip_without_download(preset, file="model.safetensors"):
    """Skips only if the weights cannot be fetched, so that a fault in building the model still fails."""
    try:
        huggingface_hub.hf_hub_download(preset.removeprefix("hf://"), file)
    except OSError as error:
        pytest.skip(f"{preset} cannot be downloaded: {error}")


def toy_arrays(classes=24, per_class=15, width=12, attributes=5, noise=0.3, seed=0):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(classes, attributes))
    labels = np.repeat(np.arange(classes), per_class)
    features = (vectors @ random.normal(size=(attributes, width)))[labels]
    features += noise * random.normal(size=features.shape)
    return features.astype(np.float32), labels, vectors.astype(np.float32)


def toy_dataset(unseen=6, **options):
    features, labels, vectors = toy_arrays(**options)
    names = [f"class {index}" for index in range(len(vectors))]
    attributes = [f"a{index}" for index in range(vectors.shape[1])]
    return tfzsl.from_arrays(features, labels, vectors, names, attributes=attributes, unseen=names[:unseen] or None)


def write_table_data(folder):
    """Writes the toy data as classes.csv and samples.csv, and returns the arguments that read it."""
    features, labels, vectors = toy_arrays()
    folder.mkdir(parents=True)
    for name, first, prefix, rows, keys in (
        ("classes.csv", "name", "a", vectors, range(len(vectors))),
        ("samples.csv", "label", "f", features, labels),
    ):
        header = ",".join([first, *(f"{prefix}{index}" for index in range(rows.shape[1]))])
        lines = [",".join([f"class {key}", *map(str, row)]) for key, row in zip(keys, rows, strict=True)]
        (folder / name).write_text("\n".join([header, *lines]) + "\n")
    return ["--data", str(folder), "--unseen", *(f"class {index}" for index in range(6))]


def coloured_image(colour, random):
    pixels = 40 + 170 * np.array(colour) + random.normal(0, 15, (20, 28, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_image_data(folder, per_class=8):
    """Writes folders of noisy colour patches, described by their red, green and blue."""
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (folder / "images" / name).mkdir(parents=True)
        for number in range(per_class):
            coloured_image(colour, random).save(folder / "images" / name / f"{number}.{'png' if number % 2 else 'jpg'}")
    rows = [",".join([name, *map(str, colour)]) for name, colour in COLOURS.items()]
    (folder / "classes.csv").write_text("\n".join(["name,r,g,b", *rows]) + "\n")
    return folder
