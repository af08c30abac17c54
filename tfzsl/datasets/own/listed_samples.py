"""Reads the samples of one table, or of one table for each part of the split."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tfzsl.data.labelled import LabelledSamples
from tfzsl.data.names import ClassIndex
from tfzsl.datasets.options import Options
from tfzsl.datasets.own.layout import split_parts
from tfzsl.errors import InputError
from tfzsl.formats.images import subfolders
from tfzsl.tables.labels import NoLabels
from tfzsl.tables.listed_photos import PhotoFinder
from tfzsl.tables.sample_table import read_sample_table


def read_listed_samples(
    folder: Path, files: dict[Path, str | None], index: ClassIndex | None, options: Options
) -> LabelledSamples:
    """Takes each table with its part of the split. The first one's columns say what the others' mean."""
    tables, splits, notes = list[LabelledSamples](), list[str | None](), list[str]()
    for path, part in files.items():
        schema = tables[0].schema if tables else options.schema
        try:
            table = read_sample_table(path, options, finder_for(folder, part, options), index or (), schema)
        except NoLabels:
            if part != "test" or not tables:
                raise
            notes.append(f"{path.relative_to(folder)} has no labels, and was passed over.")
            continue
        tables.append(table)
        splits += [part] * len(table.labels) if part else table.splits
        notes += table.notes
    starts = np.cumsum([0, *(len(table.labels) for table in tables)])

    def place(sample: int) -> object:
        number = np.searchsorted(starts, sample, side="right") - 1
        return tables[number].place(sample - starts[number])

    if len(rows := [table.features for table in tables if table.features is not None]) not in (0, len(tables)):
        first = next(iter(files)).name
        raise InputError(f"{folder}: its tables of samples differ in their columns. Give all those of {first}.")
    return replace(
        tables[0],
        labels=[label for table in tables for label in table.labels],
        place=place,
        splits=splits,
        notes=tuple(dict.fromkeys(notes)),
        paths=None if rows else [path for table in tables for path in table.paths or ()],
        features=np.concatenate(rows) if len(rows) > 1 else tables[0].features,
        groups=[name for table in tables for name in table.groups],
    )


def finder_for(folder: Path, part: str | None, options: Options) -> PhotoFinder:
    root = options.images or folder
    return PhotoFinder(*(home for home, its_part in split_parts(subfolders(root)).items() if its_part == part), root)
