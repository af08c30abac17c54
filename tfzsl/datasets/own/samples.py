"""What every layout of a user's data comes to: labelled samples, which may have a split and groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.data.splitting import NO_SPLIT
from tfzsl.datasets.options import Options
from tfzsl.datasets.own.layout import split_parts, subfolders
from tfzsl.errors import InputError
from tfzsl.formats.labels import NoLabels
from tfzsl.formats.listed_photos import PhotoFinder
from tfzsl.formats.sample_table import SampleTable, read_sample_table


@dataclass(frozen=True, eq=False)
class Samples:
    """The attributes that are not described here are those of `Dataset`.

    Attributes:
        labels: Each sample's class, as the data spells it.
        place: Returns where a sample's label is written, for messages.
        parts: "train", "valid", "test" or None for each sample.
    """

    labels: Sequence[str]
    place: Callable[[int], object]
    parts: Sequence[str | None]
    notes: tuple[str, ...]
    images: tuple[str, ...] | None = None
    features: np.ndarray | None = None
    feature_names: tuple[str, ...] | None = None
    groups: np.ndarray | None = None
    schema: dict[str, Any] | None = None

    def dataset(self, name: str, classes: ClassTable, index: ClassIndex) -> Dataset:
        """Returns the samples as those of the given classes, not yet split."""
        rows: dict[str, int] = {}
        for sample, label in enumerate(self.labels):
            if label not in rows:
                rows[label] = index.row(label, self.place(sample))
        labels = np.fromiter(map(rows.__getitem__, self.labels), np.int64)
        shared = ("images", "features", "feature_names", "groups", "schema", "notes")
        return Dataset(name, classes, labels, NO_SPLIT, **{key: getattr(self, key) for key in shared})

    def test_samples(self) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """Returns which samples the layout sets apart for the test, if it has two parts or more, and a note."""
        present = set(self.parts) - {None}
        if len(present) < 2:
            return None, ()
        tested = "test" if "test" in present else "valid"
        note = {
            "test": "The validation samples are training samples, since validation holds out whole classes.",
            "valid": "There are no labelled test samples, so the validation samples are the test set.",
        }[tested]
        return np.array(self.parts) == tested, (note,) if "valid" in present else ()


def read_listed_samples(
    folder: Path, files: dict[Path, str | None], index: ClassIndex | None, options: Options
) -> Samples:
    """Takes each table with its part of the split. The first one's columns say what the others' mean."""
    tables, parts, notes = list[SampleTable](), list[str | None](), list[str]()

    def is_class(label: str) -> bool:
        return index is not None and index.find(label) is not None

    for path, part in files.items():
        try:
            schema = tables[0].schema if tables else options.schema
            tables.append(
                table := read_sample_table(path, options, finder_for(folder, part, options), is_class, schema)
            )
        except NoLabels:
            if part != "test" or not tables:
                raise
            notes.append(f"{path.relative_to(folder)} has no labels, and was passed over.")
            continue
        parts += [part] * len(table.labels) if part else table.splits
        notes += table.notes
    first, starts = tables[0], np.cumsum([0, *(len(table.labels) for table in tables)])

    def place(sample: int) -> str:
        number = np.searchsorted(starts, sample, side="right") - 1
        return f"{tables[number].path}, row {tables[number].rows[sample - starts[number]]}"

    if len(rows := [table.features for table in tables if table.features is not None]) not in (0, len(tables)):
        raise InputError(
            f"{folder}: its tables of samples differ in their columns. Give all those of {first.path.name}."
        )
    return Samples(
        [label for table in tables for label in table.labels],
        place,
        parts,
        tuple(dict.fromkeys(notes)),
        images=None if rows else tuple(path for table in tables for path in table.paths or ()),
        features=np.concatenate(rows) if len(rows) > 1 else first.features,
        feature_names=first.feature_names,
        groups=group_names([name for table in tables for name in table.groups]),
        schema=first.schema,
    )


def finder_for(folder: Path, part: str | None, options: Options) -> PhotoFinder:
    root = options.images or folder
    return PhotoFinder(*(home for home, its_part in split_parts(subfolders(root)).items() if its_part == part), root)


def group_names(names: list[str]) -> np.ndarray | None:
    """A sample with no group is alone in one."""
    return np.array([name or f" {sample}" for sample, name in enumerate(names)]) if any(names) else None
