"""The table of named classes and their vectors."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

# Joins a column's heading and one of its words into an attribute's name, as in "colour=red".
WORD_SIGN = "="


def name_key(name: str) -> str:
    """Returns a form in which names that differ in case, spaces, underscores or Unicode form are equal."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Named classes, each with one vector.

    Attributes:
        names: One distinct name for each class.
        vectors: float32 `[classes, width]`, as read. Models scale them later.
        attributes: The name of each column of `vectors`, if the columns have names.
        encoder: How text became the vectors, so that new classes get the same treatment:
            `{"kind": "sentences" | "words" | "tower", "source": model name or path}`. A backbone's text tower also
            has a `prompt` and a `width`. A vector is then the attributes, the embedded name and the embedded
            descriptions, with zeros for what a class lacks.
        texts: What was embedded for each class. Not stored.
        identifiers: The name for the key of each identifier in the class file, since labels may use those. Not stored.
        notes: How the class file was read. Not stored.
        descriptions: Each class's descriptions, for a text tower.
        schema: How the class file's columns became `vectors`, as JSON values. Later files are read by it.
        awaits_tower: Whether `vectors` has the attributes alone, if any, and a text tower is to add the rest.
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

    @property
    def text_width(self) -> int:
        """The width of a text tower's vectors, or 0 without one."""
        return int((self.encoder or {}).get("width", 0))

    @property
    def attribute_width(self) -> int:
        return int(self.vectors.shape[1] - 2 * self.text_width)

    def without_text(self) -> Self:
        """Returns the table as a text tower takes it. Vectors that another encoder made from text are dropped."""
        width = self.attribute_width if self.text_width or not self.encoder else 0
        return replace(self, vectors=self.vectors[:, :width], encoder=None, texts=None, awaits_tower=True)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: np.ndarray) -> Self:
        """Returns the table of the given classes, in that order."""
        names = tuple(self.names[i] for i in indices)
        texts, descriptions = (each and tuple(each[i] for i in indices) for each in (self.texts, self.descriptions))
        return replace(self, names=names, vectors=self.vectors[indices], texts=texts, descriptions=descriptions)


def stored_classes(stored: dict[str, Any], vectors: np.ndarray) -> ClassTable:
    """Returns the table of a classifier's or a feature dataset's JSON. Format 1 lacks the keys for text towers."""
    attributes, descriptions = stored["attributes"], stored.get("descriptions")
    return ClassTable(
        tuple(stored["class_names"]),
        vectors,
        attributes and tuple(attributes),
        stored["encoder"],
        descriptions=descriptions and tuple(map(tuple, descriptions)),
        schema=stored.get("schema"),
        awaits_tower=stored.get("awaits_tower", False),
    )
