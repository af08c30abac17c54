"""A review's answers: a journal of every step, which undo needs, and a plain table of the labels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tfzsl import format_versions
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json, write_json
from tfzsl.formats.csv_output import write_csv
from tfzsl.formats.label_lists import read_label_list

JOURNAL, LABELS = "review.json", "labels.csv"
# How a photo came to be answered. `reused`: a question came to a photo that a random check had already labelled.
How = Literal["asked", "random", "reused", "picked"]
# `none`: of no listed class. `withdrawn`: its row was deleted from the table.
Verdict = Literal["class", "none", "skipped", "withdrawn"]


class Step(NamedTuple):
    """One action. `photos` has the path of each by its key, and `heap` is the identity of the heap at the time."""

    how: How
    verdict: Verdict
    label: str | None
    photos: dict[str, str]
    heap: str


@dataclass
class Answers:
    """The steps so far. With no `folder`, nothing is written."""

    folder: Path | None = None
    steps: list[Step] = field(default_factory=list)
    _table_digest: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Answers":
        if not (folder / JOURNAL).exists():
            return cls(folder)
        stored = read_versioned_json(folder / JOURNAL, format_versions.REVIEW)
        try:
            return cls(folder, [Step(**step) for step in stored["steps"]], stored["labels_digest"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / JOURNAL}: damaged ({error}). Restore it from a copy.") from error

    def begin(self) -> None:
        """Marks the folder as a review's, before anything else is written there."""
        self._write_journal([])

    def latest(self) -> dict[str, Step]:
        """Returns the step that counts for each photo, by its key. A skip does not take an answer back."""
        found: dict[str, Step] = {}
        for step in self.steps:
            found |= {key: step for key in step.photos if step.verdict != "skipped" or key not in found}
        return {key: step for key, step in found.items() if step.verdict != "withdrawn"}

    def edited_table(self) -> dict[Path, str] | None:
        """Returns the table's labels, if it is not as it was written."""
        if self.folder is None or not (self.folder / LABELS).exists():
            return None
        is_as_written = content_digest(self.folder / LABELS).hex() == self._table_digest
        return None if is_as_written else read_label_list(self.folder / LABELS, None)

    def write(self, steps: list[Step], labels: dict[Path, str]) -> None:
        """The table goes first. After a kill between the two it reads as edited, so the answer is kept."""
        if self.folder is not None:
            rows = ({"path": str(path), "label": label} for path, label in labels.items())
            write_csv(self.folder / LABELS, rows, ("path", "label"))
            self._table_digest = content_digest(self.folder / LABELS).hex()
            self._write_journal(steps)
        self.steps = steps

    def _write_journal(self, steps: list[Step]) -> None:
        assert self.folder is not None
        journal: dict[str, Any] = {"format_version": format_versions.REVIEW, "labels_digest": self._table_digest}
        write_json(self.folder / JOURNAL, journal | {"steps": [step._asdict() for step in steps]})
