"""`tfzsl extract`: writes a dataset of images as a dataset of features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tfzsl.data.dataset import Dataset
from tfzsl.datasets import feature_store as store
from tfzsl.errors import InputError
from tfzsl.files import locked, remove
from tfzsl.recipes.settings import Settings
from tfzsl.workflows import preflight

_XLSA17_FILES = ("features.mat", "att_splits.mat")


def write_feature_dataset(
    dataset: Dataset, given: dict[str, Any], folder: Path, xlsa17: bool, overwrite: bool
) -> tuple[int, ...]:
    """Extracts into `folder`, or continues there, and returns the shape of the features."""
    own_files = (*store.FILES, *_XLSA17_FILES)
    if not (folder / store.KEY_FILE).exists():
        # A kill may leave the backbone alone, since it is saved just before the key.
        for name in set(own_files) - {store.BACKBONE_FILE}:
            if (folder / name).exists():
                raise InputError(
                    f"{folder}: already has {name}, which is not from an extraction. Choose another --out."
                )
    if dataset.images is None:
        raise InputError(f"{dataset.name}: has no images to extract from. Say where they are with --images DIR.")
    dataset = replace(dataset, features=None)
    settings = preflight.name_backbone(Settings(**given), dataset)
    dataset = preflight.checked_dataset(dataset, settings)
    if overwrite:
        with locked(folder):
            for name in own_files:
                remove(folder / name)

    from tfzsl.backbones.extraction import Extraction
    from tfzsl.datasets.xlsa17_writer import write_xlsa17

    dataset = Extraction(dataset, str(settings.backbone), settings.weights, settings.image_size or 0, folder).run()
    if (folder / store.DESCRIPTION_FILE).exists() and not store.describes(folder, dataset):
        raise InputError(
            f"{folder}: holds these features with other classes or another split. "
            "Choose another --out, or pass --overwrite."
        )
    store.describe_features(dataset, folder)
    if xlsa17:
        write_xlsa17(dataset, folder)
    assert dataset.features is not None
    return dataset.features.shape
