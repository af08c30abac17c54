"""Reads folders named after classes, which may be inside train, validation and test folders."""

import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfzsl.data.checks import some
from tfzsl.data.classes import name_key
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.formats.images import FORMAT_NAMES, IMAGE_SUFFIXES, count_by_suffix, is_hidden, sort_files

_PARTS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class FolderImages(NamedTuple):
    """`is_tested` marks the test images, and is None where the folders give no split."""

    images: tuple[str, ...]
    labels: np.ndarray
    is_tested: np.ndarray | None
    notes: tuple[str, ...]


def read_class_folders(folder: Path, index: ClassIndex) -> FolderImages:
    root = _images_folder(folder)
    parts = _split_folders(root, index)
    notes = _unread_folders(folder, [root]) if root != folder else []
    tested: list[Path] = []
    if parts:
        notes += _unread_folders(root, parts)
        tested, split_notes = _test_folders(parts)
        notes += split_notes
    images: list[str] = []
    labels: list[int] = []
    is_tested: list[bool] = []
    passed_over: list[Path] = []
    empty: list[str] = []
    loose = _loose_images(root) if parts else []
    for part in parts or [root]:
        loose += _loose_images(home := _images_folder(part) if parts else part)
        for class_folder in _subfolders(home):
            found, others = sort_files(class_folder)
            if found:
                labels += [index.row(class_folder.name, class_folder)] * len(found)
                images += map(str, found)
                is_tested += [part in tested] * len(found)
            else:
                empty.append(class_folder.relative_to(root).as_posix())
            passed_over += others
    if not images:
        others_found = f" Files passed over: {count_by_suffix(passed_over + loose)}." if passed_over or loose else ""
        raise InputError(
            f"{root}: has no images in folders named after classes.{others_found} Put {FORMAT_NAMES} files in "
            "images/<class name>/, or add a samples.csv."
        )
    if empty:
        notes.append(f"Folders without images in a known format: {some(empty)}.")
    for what, paths in (
        ("Files in class folders that are hidden or not images", passed_over),
        ("Images outside any class folder", loose),
    ):
        if paths:
            notes.append(f"{what} were passed over: {count_by_suffix(paths)}, such as {paths[0].relative_to(root)}.")
    return FolderImages(
        tuple(images), np.array(labels, np.int64), np.array(is_tested) if tested else None, tuple(notes)
    )


def class_folder_names(folder: Path, known: ClassIndex | None = None) -> list[str]:
    """Returns the names of the class folders that hold images, apart from those of `known` classes."""
    root, known = _images_folder(folder), known or ClassIndex((), folder)
    # With no table to ask, a folder named "train" is a class unless it holds folders.
    parts = [part for part in _split_folders(root, known) if _subfolders(part)]
    found = [path for part in parts or [root] for path in _subfolders(_images_folder(part) if parts else part)]
    names = {name_key(path.name): path.name for path in found if known.find(path.name) is None and sort_files(path)[0]}
    return sorted(unicodedata.normalize("NFC", name) for name in names.values())


def _images_folder(folder: Path) -> Path:
    return next((path for path in _subfolders(folder) if path.name.lower() == "images"), folder)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def _loose_images(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and not is_hidden(path.name))
    return sorted(path for path in files if not path.is_dir())


def _split_folders(root: Path, index: ClassIndex) -> list[Path]:
    """Returns the train, validation and test folders, if the class folders are inside those."""
    named = [path for path in _subfolders(root) if path.name.lower() in _PARTS]
    # A folder named "train" may also hold a class of that name.
    parts = [path for path in named if index.find(path.name) is None or _has_class_folders(path, index)]
    if _has_class_folders(root, index):
        return parts if any(_has_class_folders(part, index) for part in parts) else []
    return parts


def _has_class_folders(folder: Path, index: ClassIndex) -> bool:
    return any(index.find(path.name) is not None for path in _subfolders(_images_folder(folder)))


def _test_folders(parts: list[Path]) -> tuple[list[Path], list[str]]:
    """Returns the folders of the test set. Validation images train if there is a test set besides them."""
    by_role = {role: [part for part in parts if _PARTS[part.name.lower()] == role] for role in _PARTS.values()}
    # A test folder without class folders has no labels.
    tests = [part for part in by_role["test"] if _subfolders(_images_folder(part))]
    validation = " and ".join(f"{part.name}/" for part in by_role["validation"])
    if not by_role["train"] and not (tests and validation):
        return [], []
    if not validation:
        return tests, []
    if tests:
        return tests, [f"The images of {validation} are training images, since validation holds out whole classes."]
    return by_role["validation"], [f"There is no test/ of class folders, so {validation} is the test set."]


def _unread_folders(folder: Path, read: list[Path]) -> list[str]:
    counts = {
        path.name: len(sort_files(path)[0])
        for path in _subfolders(folder)
        if path not in read and _may_hold_samples(path, read)
    }
    unread = [f"{name}/ ({count:,})" for name, count in counts.items() if count]
    return [f"Images beside {read[0].name}/ were passed over: {some(unread)}."] if unread else []


def _may_hold_samples(folder: Path, read: list[Path]) -> bool:
    """Beside `images/` there may be anything, such as runs, but a train or test folder would be missed."""
    return read[0].name.lower() != "images" or folder.name.lower() in _PARTS
