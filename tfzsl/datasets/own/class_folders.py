"""Reads folders named after classes, which may be inside train, validation and test folders."""

from pathlib import Path
from typing import NamedTuple

from tfzsl.data.checks import some
from tfzsl.data.names import ClassIndex
from tfzsl.datasets.own.layout import split_parts, subfolders
from tfzsl.datasets.own.samples import Samples
from tfzsl.errors import InputError
from tfzsl.formats.images import FORMAT_NAMES, class_files, count_by_suffix, sort_files

_MAX_DEPTH = 5


class ClassFolder(NamedTuple):
    path: Path
    label: str
    part: str | None
    is_known: bool


def find_class_folders(folder: Path, index: ClassIndex | None, above: tuple[str, ...] = ()) -> list[ClassFolder]:
    """Returns the first folder on each path that names a class. Without an `index`, any folder does but a container.

    Containers are `images`, the parts of a split, and the only folder of an unpacked archive.
    """
    inner = subfolders(folder) if len(above) < _MAX_DEPTH else []
    inner = [path for path in inner if path.name.lower() == "images"] or inner
    parts, found = split_parts(inner), []
    for path in inner:
        spellings = (*(sign.join((*above[-1:], path.name)) for sign in " /"), path.name)
        label = next((name for name in spellings if index and index.find(name) is not None), None)
        is_wrapper = len(inner) == 1 and above[-1:] in ((), (path.name,))
        is_container = path in parts or path.name.lower() == "images"
        may_hold_classes = is_container or (not label and (index or is_wrapper))
        below = find_class_folders(path, index, (*above, path.name)) if may_hold_classes else []
        # With no table to ask, "train" or "crash test" among other folders of images is a class.
        is_among_classes = not (index or below) and 0 < len(parts) < len(inner)
        may_be_class = is_among_classes and split_parts([path]).get(path, "train") == "train"
        if any(each.is_known for each in below) or (is_container and not label and not may_be_class):
            found += [each._replace(part=parts.get(path, each.part)) for each in below]
        else:
            found.append(ClassFolder(path, label or path.name, None, bool(label or not index)))
    return [each for each in found if each.part] or found


def read_class_folders(folder: Path, class_folders: list[ClassFolder], has_table: bool) -> Samples:
    samples: list[tuple[Path, ClassFolder, str | None]] = []
    others: list[Path] = []
    empty: list[str] = []
    for home in class_folders:
        images, passed_over = class_files(home.path)
        tops = [home.path / image.parts[len(home.path.parts)] for image in images]
        inner_parts = split_parts(sorted(set(tops) - set(images)))
        if not has_table and len(set(tops) - inner_parts.keys()) > 1 and set(tops).isdisjoint(images):
            raise InputError(
                f"{home.path}: holds folders of images, and either level could name the classes. Give --classes "
                f"a list of names such as {home.label!r}, or {tops[0].name!r}, or {f'{home.label} {tops[0].name}'!r}."
            )
        samples += [(image, home, home.part or inner_parts.get(top)) for image, top in zip(images, tops, strict=True)]
        others += passed_over
        empty += [] if images else [home.path.relative_to(folder).as_posix()]
    # Folders are compared by where they really are, since a class folder may be a link to another in the dataset.
    read = {place.resolve() for place in {path.parent for path in (*others, *(image for image, _, _ in samples))}}
    every_image = sort_files(folder)[0]
    unread = {place for place in {path.parent for path in every_image} if place.resolve() not in read}
    loose = [path for path in every_image if path.parent in unread]
    if not samples:
        passed = f" Files passed over: {count_by_suffix(others + loose)}." if others or loose else ""
        raise InputError(
            f"{folder}: has no images in folders named after classes.{passed} Put {FORMAT_NAMES} files in "
            "images/<class name>/, or add a samples.csv."
        )
    notes = [f"Folders without images in a known format: {some(empty)}."] if empty else []
    for what, paths in (("Masks, hidden files and other files", others), ("Images outside any class folder", loose)):
        if paths:
            notes.append(f"{what} were passed over: {count_by_suffix(paths)}, such as {paths[0].relative_to(folder)}.")
    files, homes, parts = zip(*samples, strict=True)
    labels, given = [home.label for home in homes], parts if all(parts) else ()
    return Samples(labels, lambda sample: homes[sample].path, given, tuple(notes), tuple(map(str, files)))
