"""`tfzsl extract`: writes a dataset of images as a dataset of features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tfzsl import format_versions
from tfzsl.data.dataset import Dataset
from tfzsl.datasets import feature_store as store
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder, found, locked, read_versioned_json
from tfzsl.recipes.settings import ModelSettings
from tfzsl.settings_migration import features_record
from tfzsl.workflows import preflight, replacing

_XLSA17_FILES = ("features.mat", "att_splits.mat")
_OTHER_FILES = (store.BACKBONE_FILE, store.GROWING_FILE, store.FEATURES_FILE, store.ARRAYS_FILE)
_FEATURES = OwnedFolder(
    "from an extraction",
    format_versions.FEATURES,
    store.KEY_FILE,
    store.DESCRIPTION_FILE,
    _OTHER_FILES,
    _OTHER_FILES[1:],
    ("key",),
)
# With these beside it, an extraction would hide the dataset that they make up.
_DATASET_SIGNS = ("classes", "samples", "images", "train", "test", "res101", "imagelabels")


def write_feature_dataset(
    dataset: Dataset, given: dict[str, Any], folder: Path, xlsa17: bool, overwrite: bool, int8: bool = False
) -> tuple[int, ...]:
    """Extracts into `folder`, or continues there, and returns the shape of the features."""

    def check(*_: Any) -> None:
        _check_available(folder, dataset, xlsa17)

    if (folder / store.KEY_FILE).exists():
        with locked(folder):  # After a kill, the description that tells our files from others' may be set aside.
            replacing.settle(folder, store.DESCRIPTION_FILE)
    check()
    if dataset.images is None:
        raise InputError(f"{dataset.name}: has no images to extract from. Say where they are with --images DIR.")
    dataset = replace(dataset, features=None)
    settings = preflight.name_backbone(ModelSettings(**given), dataset)
    dataset = preflight.checked_dataset(preflight.with_run_classes(dataset, settings), settings)
    if xlsa17 and not dataset.classes.vectors.size:
        raise InputError("--xlsa17: that layout needs attributes, and these classes have only text. Leave it out.")

    from tfzsl.backbones.extraction import Extraction
    from tfzsl.datasets.xlsa17_writer import write_xlsa17

    had_xlsa17 = _has_xlsa17(folder)
    contents = replace(_FEATURES, others=_OTHER_FILES + _XLSA17_FILES * (xlsa17 or had_xlsa17))
    described = (str(settings.backbone), settings.weights, settings.image_size or 0)
    # A killed --overwrite goes on when the same command is repeated.
    was_begun = overwrite and Extraction(dataset, *described, folder / replacing.STAGING, int8).was_begun()
    with replacing.writing(folder, contents, overwrite, was_begun, check) as work:
        stored = Extraction(dataset, *described, work, int8).run()
        if (work / store.DESCRIPTION_FILE).exists() and not (overwrite or store.describes(work, stored)):
            raise InputError(
                f"{folder}: holds these features with other classes or another split. "
                "Choose another --out, or pass --overwrite."
            )
        store.describe_features(stored, work, xlsa17 or (had_xlsa17 and not overwrite))
        if xlsa17:
            write_xlsa17(stored, work)
        assert stored.features is not None
        shape = stored.features.shape
        del stored  # Its features are mapped, and Windows refuses to move or remove a mapped file.
    return shape


def _check_available(folder: Path, dataset: Dataset, xlsa17: bool) -> None:
    ours = _FEATURES.check(folder)
    if xlsa17 and not (ours and _has_xlsa17(folder)) and (taken := found(folder, _XLSA17_FILES)):
        raise InputError(f"{taken[0]}: is not from an extraction. Choose another --out.")
    is_source = str(folder.resolve()) == dataset.source.get("path")
    if not ours and (is_source or any(path.stem.lower() in _DATASET_SIGNS for path in folder.glob("*"))):
        raise InputError(
            f"{folder}: holds a dataset, which would read as features from then on. Choose a new folder for --out."
        )


def _has_xlsa17(folder: Path) -> bool:
    """Whether an extraction wrote the MATLAB files here."""
    try:
        description = read_versioned_json(folder / store.DESCRIPTION_FILE, format_versions.FEATURES)
    except InputError:
        return False
    return bool(features_record(description, folder)["has_xlsa17"])
