"""Recognises the format of a dataset and reads it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tfzsl.data.checks import check_dataset
from tfzsl.data.dataset import Dataset


def load_dataset(path: Any = None, *, features: Any = None, splits: Any = None, images: Any = None, **_: Any) -> Dataset:
    from tfzsl.data.xlsa17 import read_xlsa17

    folder = Path(path).resolve()
    source = {"path": str(folder)}
    if (folder / "images.txt").exists():
        images, splits = folder, Path(splits).resolve()
        folder = splits if splits.is_dir() else splits.parent
    dataset = read_xlsa17(
        folder, features and folder / features, splits and folder / splits, images and Path(images).resolve()
    )
    if images and source["path"] == str(folder):
        source["images"] = str(Path(images).resolve())
    elif images:
        dataset.source.pop("features")
    dataset = replace(dataset, source=source | dataset.source)
    check_dataset(dataset)
    return dataset
