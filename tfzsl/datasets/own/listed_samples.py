"""Reads the samples that one or more tables list, and finds their images."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import numpy as np

from tfzsl.datasets.own.layout import split_parts, subfolders
from tfzsl.datasets.own.sample_table import NoLabels, SampleTable, read_sample_table
from tfzsl.datasets.own.samples import Samples
from tfzsl.errors import InputError
from tfzsl.formats.images import sort_files
from tfzsl.formats.table_options import TableOptions


def read_listed_samples(
    folder: Path, files: dict[Path, str | None], options: TableOptions, saved: dict | None
) -> Samples:
    """Takes each table with its part of the split. The first one's columns say what the others' mean."""
    tables: list[SampleTable] = []
    images, parts, notes = list[str](), list[str | None](), list[str]()
    for path, part in files.items():
        own_folders = [home for home, its_part in split_parts(subfolders(folder)).items() if its_part == part]
        finder = _ImageFinder([*own_folders, folder])
        try:
            schema = tables[0].schema if tables else saved
            table = read_sample_table(path, options, is_image=finder.is_image, schema=schema)
        except NoLabels:
            if part != "test" or not tables:
                raise
            notes.append(f"{path.relative_to(folder)} has no labels, and was passed over.")
            continue
        tables.append(table)
        images += [finder.find(table, sample, cell) for sample, cell in enumerate(table.paths or ())]
        parts += table.splits if table.splits and not part else [part] * len(table.labels)
        notes += table.notes
    first, starts = tables[0], np.cumsum([0, *(len(table.labels) for table in tables)])

    def place(sample: int) -> str:
        number = np.searchsorted(starts, sample, side="right") - 1
        return tables[number].place(sample - starts[number])

    rows = [table.features for table in tables if table.features is not None]
    groups = [np.array(table.group_names)[table.groups] for table in tables if table.groups is not None]
    if len(rows) not in (0, len(tables)) or len(groups) not in (0, len(tables)):
        raise InputError(
            f"{folder}: its tables of samples differ in their columns. Give all those of {first.path.name}."
        )
    return Samples(
        [label for table in tables for label in table.labels],
        place,
        parts,
        tuple(dict.fromkeys(notes)),
        images=None if rows else tuple(images),
        features=np.concatenate(rows) if len(rows) > 1 else first.features,
        feature_names=first.feature_names,
        groups=np.concatenate(groups) if groups else None,
        schema=first.schema,
    )


class _ImageFinder:
    """A cell is a path from one of the folders or its `images/`, and may lack its suffix or its first folders."""

    def __init__(self, folders: list[Path]) -> None:
        self._homes = [home for folder in folders for home in (folder, folder / "images")]
        self._root = folders[-1]

    def is_image(self, cell: str) -> bool:
        return bool(self._fitting(cell))

    def find(self, table: SampleTable, sample: int, cell: str) -> str:
        """If no file fits, the path is returned for the check of the images to name."""
        if len(found := self._fitting(cell)) > 1:
            raise InputError(f"{table.place(sample)}: {cell!r} could be {found[0]} or {found[1]}. Give the whole path.")
        return str(found[0] if found else table.path.parent / cell.replace("\\", "/"))

    def _fitting(self, cell: str) -> list[Path]:
        given = Path(cell.replace("\\", "/"))
        for home in self._homes:
            if os.path.isfile(home / given):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                return [home / given]
        folders = given.parts[:-1]
        found = [path for path in self._by_name.get(given.name, ()) if path.parts[-1 - len(folders) : -1] == folders]
        in_homes = ([path for path in found if path.parent == home / given.parent] for home in self._homes)
        return next(filter(None, in_homes), found)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in sort_files(self._root)[0]:
            for name in (path.name, path.stem):
                found[name].append(path)
        return found
