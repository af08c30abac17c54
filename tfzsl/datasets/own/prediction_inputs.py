"""Sorts the inputs of `tfzsl predict`, and the contents of `--examples`, into images and files of feature rows."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.errors import InputError
from tfzsl.formats.images import (
    FORMAT_NAMES,
    PREVIEW_FOLDER,
    class_files,
    count_by_suffix,
    find_images,
    is_hidden,
    subfolders,
)
from tfzsl.formats.sorted_record import without_guesses
from tfzsl.progress import log
from tfzsl.tables.feature_rows import read_feature_rows
from tfzsl.tables.sample_table import read_sample_table
from tfzsl.tables.table import TABLE_SUFFIXES
from tfzsl.tables.table_file import TableOptions

_ROW_SUFFIXES = (".npy", ".csv", ".tsv", ".xlsx")
Schema = dict[str, Any] | None


@dataclass(frozen=True)
class InputGroup:
    """One file of feature rows, or consecutive images."""

    paths: list[Path]

    @property
    def has_rows(self) -> bool:
        return self.paths[0].suffix.lower() in _ROW_SUFFIXES

    def read(
        self, feature_names: tuple[str, ...] | None, width: int, *, encoding: str | None = None, schema: Schema = None
    ) -> tuple[list[str], np.ndarray | list[Path]]:
        """Returns a name for each input, and the inputs. Rows are named `file:N`, counted from 1."""
        if not self.has_rows:
            return [str(path) for path in self.paths], self.paths
        rows = read_feature_rows(self.paths[0], feature_names, width, encoding, schema)
        return [f"{self.paths[0]}:{number}" for number in range(1, len(rows) + 1)], rows


def find_examples(
    folder: Path, columns: tuple[tuple[str, ...] | None, int] | None, encoding: str | None, schema: Schema = None
) -> dict[str, np.ndarray | list[Path]]:
    """Returns each class folder's images or, given the names and number of `columns`, the rows of its files."""
    examples: dict[str, Any] = {}
    if folder.is_file() and folder.suffix.lower() in TABLE_SUFFIXES:
        return _listed_examples(folder, encoding, schema if columns else None)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give --examples class folders, or a table of path and label.")
    entries = sorted(path for path in folder.iterdir() if not is_hidden(path.name))
    homes = [path for path in subfolders(folder) if not PREVIEW_FOLDER.fullmatch(path.name)]
    passed_over = sorted(set(entries) - set(homes))
    for home in homes:
        images, others = class_files(home)
        visible = [path for path in others if not is_hidden(path.name)]
        tables = [path for path in visible if columns and path.suffix.lower() in _ROW_SUFFIXES]
        passed_over += [path for path in others if path not in tables] + (images if tables else [])
        if columns and tables:
            rows = [read_feature_rows(path, *columns, encoding, schema) for path in tables]
            examples[home.name] = np.concatenate(rows)
        elif images:
            examples[home.name] = images
        else:
            log.warning("%s: holds no examples, so it is passed over.", home)
        inner = {path.relative_to(home).parts[0] for path in images if path.parent != home}
        if len(inner) > 1 and home.name.lower() in ("images", "train", "test"):
            raise InputError(f"{home}: holds class folders itself. Give --examples that folder.")
        if len(homes) == 1 and home.name.lower() in ("images", "photos", "media"):
            raise InputError(f"{home}: is no class. Give --examples class folders, or a table of path and label.")
    listed = {name: found for name, found in examples.items() if isinstance(found, list)}
    labelled = set(without_guesses([image for found in listed.values() for image in found], folder))
    examples |= {name: [image for image in found if image in labelled] for name, found in listed.items()}
    if not (examples := {name: found for name, found in examples.items() if len(found)}):
        raise InputError(f"{folder}: has no class folders with examples. Put {FORMAT_NAMES} files in <class name>/.")
    if passed_over:
        log.warning("%s: files passed over, as no examples of a class: %s.", folder, count_by_suffix(passed_over))
    return examples


def _listed_examples(path: Path, encoding: str | None, schema: Schema) -> dict[str, np.ndarray | list[Path]]:
    table, rows = read_sample_table(path.absolute(), TableOptions(encoding), schema=schema), defaultdict(list)
    for note in table.notes[1:]:
        log.warning("%s", note)
    for row, label in enumerate(table.labels):
        rows[label].append(row)
    if table.paths is None and schema and table.features is not None:
        return {label: table.features[found] for label, found in rows.items()}
    if not table.paths:
        raise InputError(f"{path}: gives no photo a label. Give it the columns 'path' and 'label', and fill them in.")
    return {label: [Path(table.paths[row]) for row in found] for label, found in rows.items()}


def find_inputs(paths: list[Path]) -> list[InputGroup]:
    """Keeps the order given. A folder stands for the images below it."""
    groups: list[InputGroup] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Give an image, a folder of them, a .npy or a .csv.")
        group = InputGroup(find_images(path) if path.is_dir() else [path])
        if not group.paths:
            raise InputError(f"{path}: holds no images. Give a folder with {FORMAT_NAMES} files.")
        if groups and not group.has_rows and not groups[-1].has_rows:
            groups[-1].paths.extend(group.paths)
        else:
            groups.append(group)
    return groups


def as_paths(inputs: Any) -> list[Path]:
    """Returns the paths that were given, or none if the inputs are of another kind."""
    inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(map(Path, inputs)) if all(isinstance(each, str | os.PathLike) for each in inputs) else []


def find_photos(folder: Path, out: Path) -> list[Path]:
    """Returns the absolute paths of the images below a folder, without those in the folder that a command writes."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give a folder of photos.")
    written = out.resolve()
    found = find_images(folder.resolve())
    if not (paths := [path for path in found if not path.parent.resolve().is_relative_to(written)]):
        raise InputError(f"{folder}: holds no photos outside --out {out}. Give a folder with {FORMAT_NAMES} files.")
    return paths
