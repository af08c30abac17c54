"""The table of named classes and their vectors."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Self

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
            `{"kind": "sentences" | "words", "source": model name or path}`.
        texts: What was embedded for each class. Not stored.
        identifiers: The name for the key of each identifier in the class file, since labels may use those. Not stored.
        notes: How the class file was read. Not stored.
    """

    names: tuple[str, ...]
    vectors: np.ndarray
    attributes: tuple[str, ...] | None = None
    encoder: dict[str, str] | None = None
    identifiers: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    texts: tuple[tuple[str, ...], ...] | None = None

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: np.ndarray) -> Self:
        """Returns the table of the given classes, in that order."""
        texts = self.texts and tuple(self.texts[i] for i in indices)
        return replace(self, names=tuple(self.names[i] for i in indices), vectors=self.vectors[indices], texts=texts)
