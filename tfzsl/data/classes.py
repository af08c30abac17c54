"""The table of named classes and their vectors."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tfzsl.settings_migration import class_record

# Joins a column's heading and one of its words into an attribute's name, as in "colour=red".
WORD_SIGN = "="


def name_key(name: str) -> str:
    """Returns a form in which names that differ in case, spaces, underscores or Unicode form are equal."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


class Source(NamedTuple):
    """One kind of description: its `[classes, width]` vectors, and bool `[classes]` for the classes that have it."""

    vectors: Any
    present: Any

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        """Readers leave zeros where a class has nothing, and refuse a real vector of zeros."""
        return cls(vectors, vectors.any(axis=1))

    def take(self, indices: np.ndarray | slice) -> Self:
        return type(self)(self.vectors[indices], self.present[indices])


# "attributes" is a table's own vectors, whatever made them. A text tower adds "name" and "description".
Sources = dict[str, Source]


def sources_at(sources: Sources, indices: np.ndarray | slice) -> Sources:
    return {name: source.take(indices) for name, source in sources.items()}


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Named classes, and what describes them.

    Attributes:
        names: One distinct name for each class.
        vectors: float32 `[classes, width]`, as read. Models scale them later.
        attributes: The name of each column of `vectors`, if the columns have names.
        encoder: How text became `vectors`, so that new classes get the same treatment:
            `{"kind": "sentences" | "words", "source": model name or path}`.
        identifiers: The name for the key of each identifier in the class file, since labels may use those. Not stored.
        notes: How the class file was read. Not stored.
        texts: What `encoder` embedded for each class. Not stored.
        descriptions: Each class's descriptions, for a text tower.
        schema: How the class file's columns became `vectors`, as JSON values. Later files are read by it.
        awaits_tower: Whether a text tower is still to embed the names and descriptions. `vectors` may then be empty.
        tower: The text tower that has done so: its `source`, `prompt`, `width` and `digest`.
        tower_sources: What it made of the names and descriptions.
    """

    names: tuple[str, ...]
    vectors: np.ndarray
    attributes: tuple[str, ...] | None = None
    encoder: dict[str, Any] | None = None
    identifiers: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    texts: tuple[tuple[str, ...], ...] | None = None
    descriptions: tuple[tuple[str, ...], ...] | None = None
    schema: dict[str, Any] | None = None
    awaits_tower: bool = False
    tower: dict[str, Any] | None = None
    tower_sources: Sources = field(default_factory=dict)

    @property
    def sources(self) -> Sources:
        return {"attributes": Source.of(self.vectors), **self.tower_sources}

    @property
    def is_described(self) -> np.ndarray:
        """bool `[classes]`. A class that came from examples alone has no source."""
        return np.any([source.present for source in self.sources.values()], axis=0)

    def with_sources(self, sources: Sources) -> Self:
        embedded = {name: source for name, source in sources.items() if name != "attributes"}
        return replace(self, vectors=sources["attributes"].vectors, tower_sources=embedded, texts=None)

    def without_text(self) -> Self:
        """Returns the table as a text tower takes it. Vectors that another encoder made from text are dropped."""
        vectors = self.vectors[:, :0] if self.encoder else self.vectors
        return replace(self, vectors=vectors, encoder=None, texts=None, awaits_tower=True, tower=None, tower_sources={})

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: np.ndarray) -> Self:
        """Returns the table of the given classes, in that order."""
        names = tuple(self.names[i] for i in indices)
        texts, descriptions = (each and tuple(each[i] for i in indices) for each in (self.texts, self.descriptions))
        taken = self.with_sources(sources_at(self.sources, indices))
        return replace(taken, names=names, texts=texts, descriptions=descriptions)


def stored_classes(stored: dict[str, Any], vectors: np.ndarray) -> ClassTable:
    """Returns the table of a classifier's or a feature dataset's JSON."""
    stored = class_record(stored)
    attributes, descriptions = stored["attributes"], stored["descriptions"]
    return ClassTable(
        tuple(stored["class_names"]),
        vectors,
        attributes and tuple(attributes),
        stored["encoder"],
        descriptions=descriptions and tuple(map(tuple, descriptions)),
        schema=stored["schema"],
        awaits_tower=stored["awaits_tower"],
    )
