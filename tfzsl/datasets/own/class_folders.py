"""Reads the classes of photos from the names of their folders or files, which may also give the split."""

import re
from pathlib import Path
from typing import NamedTuple

from tfzsl.data.checks import some
from tfzsl.data.labelled import LabelledSamples
from tfzsl.data.names import ClassIndex
from tfzsl.datasets.originals import COPY_MARK
from tfzsl.datasets.own.layout import other_tables, split_parts
from tfzsl.errors import InputError
from tfzsl.formats.images import (
    FORMAT_NAMES,
    PREVIEW_FOLDER,
    class_files,
    count_by_suffix,
    find_images,
    subfolders,
    walk,
)
from tfzsl.formats.sorted_record import without_guesses

_MAX_DEPTH = 5
# As in "fox_12" and "fox-a9f", but not in "red_fox12".
_NUMBERED_WORD = r"[\W_]+(?![^\W\d_]{3,}\d+$)[^\W_]*\d[^\W_]*"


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
    known = index or ()
    inner = [path for path in inner if not PREVIEW_FOLDER.fullmatch(path.name) or path.name in known] or inner
    parts, found = split_parts(inner), []
    for path in inner:
        spellings = (*(sign.join((*above[-1:], path.name)) for sign in " /"), path.name)
        label = next((name for name in spellings if name in known), None)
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


def read_class_folders(folder: Path, class_folders: list[ClassFolder], has_table: bool) -> LabelledSamples:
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
    every_image, _, skipped = walk(folder)
    spare = [str(path.relative_to(folder)) for path in set(skipped) - {home.path for home in class_folders}]
    unread = {place for place in {path.parent for path in every_image} if place.resolve() not in read}
    loose = [path for path in every_image if path.parent in unread]
    labelled = set(without_guesses([image for image, _, _ in samples], folder))
    samples = [sample for sample in samples if sample[0] in labelled]
    if len(names := {home.label for _, home, _ in samples}) < (1 if has_table else 2):
        found = f"images only of the one class {names.pop()!r}" if names else "no images in folders named after classes"
        tables = some([path.name for path in other_tables(folder)])
        raise InputError(
            f"{folder}: has {found}."
            + f" Files passed over: {count_by_suffix(others + loose)}." * bool(others or loose)
            + f" None of its tables ({tables}) has both photos and labels." * bool(tables)
            + f" Put {FORMAT_NAMES} files in a folder for each class, or give a table of samples as the data. If file "
            "names start with the class, pass --labels-in-names."
        )
    notes = [f"Folders without images in a known format: {some(empty)}."] if empty else []
    notes += [f"Recycle bins, snapshots, previews and sorted copies were skipped: {some(sorted(spare))}."] * bool(spare)
    for what, paths in (("Masks, hidden files and other files", others), ("Images outside any class folder", loose)):
        if paths:
            notes.append(f"{what} were passed over: {count_by_suffix(paths)}, such as {paths[0].relative_to(folder)}.")
    files, homes, parts = zip(*samples, strict=True)
    labels, given = [home.label for home in homes], parts if all(parts) else ()
    return LabelledSamples(labels, lambda sample: homes[sample].path, given, tuple(notes), list(map(str, files)))


def read_labels_in_names(folder: Path, index: ClassIndex | None) -> LabelledSamples:
    images = without_guesses(find_images(folder), folder)
    # The name of an augmented copy has its original's suffix before the mark.
    stems = [re.sub(rf"(_\w{{3,4}})?{re.escape(COPY_MARK)}.*", "", path.stem) for path in images]
    labels = [_label_in(stem, index) for stem in stems]
    finer = {
        re.sub(rf"{_NUMBERED_WORD}\W*$", "", stem): stem
        for stem in stems
        if "." not in stem and re.search(_NUMBERED_WORD, stem)
    }
    if not index and len(set(labels)) < len(finer) <= len(stems) / 2:
        start, stem = max(finer.items(), key=lambda item: item[0] not in labels)
        raise InputError(
            f"{folder}: the class of {stem!r} could be {_label_in(stem, None)!r} or {start!r}. Pass --classes, a file "
            "that lists the classes."
        )
    above = [image.relative_to(folder).parents[:-1] for image in images]
    named = split_parts(sorted(set().union(*above)))
    parts = [next((named[each] for each in folders if each in named), None) for folders in above]
    # A test photo that has only a number for a name has no label.
    trained = {label for label, part in zip(labels, parts, strict=True) if part != "test"}
    kept = [i for i, stem in enumerate(stems) if parts[i] != "test" or labels[i] in trained or not stem.isdigit()]
    notes = (f"Test photos with no label were left out: {len(stems) - len(kept):,}.",) * (len(kept) < len(stems))
    files = [str(images[i]) for i in kept]
    return LabelledSamples([labels[i] for i in kept], files.__getitem__, [parts[i] for i in kept], notes, files)


def _label_in(stem: str, index: ClassIndex | None) -> str:
    """Returns the longest start that is a class, or else what comes before a dot or before a word with a digit."""
    ends = [match.start() for match in re.finditer(r"[\W_]|(?<=\D)\d|$", stem)]
    if known := next((stem[:end] for end in reversed(ends) if index and stem[:end] in index), None):
        return known
    start = stem.partition(".")[0] if "." in stem else re.split(_NUMBERED_WORD, stem)[0]
    return re.sub(r"(?<=[^\W\d])\d+$", "", start) if start == stem else start
