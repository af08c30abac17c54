"""The options of `load_dataset`, and the classes that they describe."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfzsl.class_vectors.class_tables import classes_from_words, read_class_table
from tfzsl.data.classes import ClassTable
from tfzsl.data.dataset import Dataset
from tfzsl.data.names import ClassIndex
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, check_encoding, existing, read_lines
from tfzsl.tables.table_file import TableOptions

_OF_CLASS_TABLE = ("sheet", "text_encoder", "name_column", "ignore_columns", "keep_columns")
OF_CLASSES = ("classes", "word_vectors", *_OF_CLASS_TABLE)
NUMBERED_NOTE = "The split file has no class names, so classes are named by their numbers."


@dataclass(frozen=True)
class Options(TableOptions):
    """The keywords of `load_dataset`, with paths that exist and are absolute. `table` is a path that is a file."""

    table: Path | None = None
    features: Path | None = None
    splits: Path | None = None
    images: Path | None = None
    classes: Path | None = None
    unseen: list[str] | None = None
    word_vectors: Path | None = None
    text_encoder: str | None = None
    copies: str | None = None
    labels_in_names: bool = False
    text_tower: bool = False
    known: ClassTable | None = None
    schema: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.images and not self.images.is_dir():
            raise InputError(f"{self.images}: is a file. Give --images the folder that holds it or that it unpacks to.")
        if self.copies not in (None, "near", "exact"):
            raise InputError(f"--copies: {self.copies!r} cannot be used. Give near or exact.")
        if self.text_tower and (flag := self._flag(("word_vectors", "text_encoder"))):
            raise InputError(f"{flag}: this backbone embeds the names and descriptions itself. Leave it out.")

    def given(self) -> dict[str, Any]:
        """Returns those that the user gave, as JSON values."""
        values = {key: value for key, value in vars(self).items() if key not in ("table", "known", "schema")}
        given = {key: value for key, value in values.items() if value or value == []}
        return {key: str(value) if isinstance(value, Path) else value for key, value in given.items()}

    def allow(self, what: str, *allowed: str) -> None:
        if flag := self._flag(key for key in self.given() if key not in (*allowed, "encoding", "text_tower")):
            raise InputError(f"{flag} does not apply to {what}. Leave it out.")

    def read_classes(self, path: Path) -> ClassTable:
        vectors: dict[str, Any] = {"word_vectors": self.word_vectors, "text_encoder": self.text_encoder}
        return read_class_table(path, self, for_tower=self.text_tower, **vectors)

    def classes_for(self, names: Sequence[str]) -> ClassTable | None:
        """Returns the table of `classes`, or else the word vectors of the names, if either was given."""
        if self.classes:
            return self.read_classes(self.classes)
        if flag := self._flag(_OF_CLASS_TABLE):
            raise InputError(f"{flag} applies to a class table. Pass one with --classes.")
        return classes_from_words(tuple(names), self.word_vectors) if self.word_vectors else None

    def for_benchmark(self, names: Sequence[str], place: object) -> tuple[ClassTable | None, tuple[str, ...]]:
        """Returns `classes_for` a benchmark, and its names. Classes that it only numbers take theirs by position."""
        is_numbered = all(name.isdecimal() for name in names)
        remedy = f"Pass --classes, a file with the {len(names):,} names in the order of their numbers."
        if is_numbered and not self.classes and (self.word_vectors or self.text_tower):
            raise InputError(f"{place}: its classes have numbers and no names, so there are no words to read. {remedy}")
        table = self.classes_for(names)
        if not (is_numbered and table and set(ClassIndex.of(table, "").match(names)) == {None}):
            return table, tuple(names)
        if len(table) != len(names):
            raise InputError(f"{self.classes}: has {len(table):,} classes, and {place} only numbers its own. {remedy}")
        by_number = dict(zip(sorted(names, key=int), table.names, strict=True))
        return table, tuple(by_number[name] for name in names)

    def with_given_vectors(self, benchmark: Dataset) -> Dataset:
        """Swaps a benchmark's class vectors for those that the options give. Its classes stay the same."""
        table, names = self.for_benchmark(benchmark.classes.names, benchmark.name)
        if names != benchmark.classes.names:
            notes = tuple(note for note in benchmark.notes if note != NUMBERED_NOTE)
            benchmark = replace(benchmark, classes=replace(benchmark.classes, names=names), notes=notes)
            table = table if table and (table.vectors.size or table.descriptions) else None
        if table is None:
            return benchmark
        rows = ClassIndex.of(table, self.classes).rows(names, benchmark.name)
        return replace(benchmark, classes=replace(table.take(rows), names=names))

    def _flag(self, keys: Iterable[str]) -> str | None:
        return next((f"--{key.replace('_', '-')}" for key in keys if key in self.given()), None)


def unseen_names(unseen: PathLike | Iterable[str], encoding: str | None) -> list[str]:
    """Takes names, and files that list them."""
    given = [str(name) for name in ([unseen] if isinstance(unseen, str | os.PathLike) else unseen)]
    is_file = isinstance(unseen, os.PathLike) or (len(given) == 1 and os.path.isfile(given[0]))  # noqa: PTH113
    names = []
    for name in given:
        lines = read_lines(existing(name), encoding) if is_file or name.lower().endswith((".txt", ".csv")) else [name]
        if not lines:
            raise InputError(f"{name}: is empty. List the unseen classes in it, one a line.")
        names += lines
    return names
