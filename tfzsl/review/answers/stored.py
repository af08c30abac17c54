"""A review's answers on disk: the log, and the table that follows it."""

from collections.abc import Sequence
from pathlib import Path

from tfzsl import format_versions
from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json, write_json
from tfzsl.progress import log
from tfzsl.review.answers import migration, table
from tfzsl.review.answers.log import LOG, RECORD, Entry, append, is_review, read_log
from tfzsl.review.answers.standing import Standing
from tfzsl.review.answers.table import LABELS


class Answers:
    """Reads a folder, with any edits of its table. Nothing is written before `begin`.

    Attributes:
        classes: The names that an edited label is matched with.
        problem: Why the table is behind the log, if it is. It is then left as the person saved it.
    """

    def __init__(self, folder: Path | None = None, classes: Sequence[str] = ()) -> None:
        self.entries, self.classes, self.problem = list[Entry](), classes, ""
        self._folder, self._size, self._table_digest = folder, 0, None
        self._is_logged = self._is_writing = False
        self._in_table: tuple[dict[str, str], dict[str, str]] | None = None
        if folder and is_review(folder):
            record = read_versioned_json(folder / RECORD, format_versions.REVIEW)
            if record["format_version"] < format_versions.REVIEW:
                self.entries = migration.converted(folder, record)
            elif "table_digest" in record:
                (self.entries, self._size), self._is_logged = read_log(folder), True
                self._table_digest = record["table_digest"]
        self._stored = len(self.entries) if self._is_logged else 0
        self.entries += self._edits() if self._is_logged else []
        self.standing = Standing(self.entries)

    def begin(self) -> None:
        """Starts writing, in today's format. The caller holds the folder's lock."""
        assert self._folder is not None
        if not is_review(self._folder):
            write_json(self._folder / RECORD, {"format_version": format_versions.REVIEW})
        self._is_writing = True
        self._store([])
        if not self._is_logged:
            self._write_table()  # The record comes last, so a migration that is cut short is done again.
        self.add()

    def add(self, *entries: Entry) -> None:
        """They are on disk when this returns, after any edits that were made to the table meanwhile."""
        try:
            edits, self.problem = self._edits(), ""
        except InputError as error:
            edits, self.problem = [], f"{error} Your answers are saved, but {LABELS} will not show them until then."
        if edits or entries:
            self._store([*edits, *entries])
        if self._is_writing and not self.problem:
            self._follow()

    def _store(self, entries: list[Entry]) -> None:
        after = self.entries + entries
        if self._folder and self._is_writing:
            self._size = append(self._folder / LOG, self._size, b"".join(map(Entry.line, after[self._stored :])))
            self._stored = len(after)
        self.entries, self.standing = after, Standing(after)

    def _is_table_as_written(self) -> bool:
        assert self._folder is not None
        path = self._folder / LABELS
        return path.exists() and content_digest(path).hex() == self._table_digest

    def _edits(self) -> list[Entry]:
        if self._folder is None or not (self._folder / LABELS).exists() or self._is_table_as_written():
            return []
        for edit in (edits := table.edits(self._folder, self.entries, self.classes)):
            count, withdrawn = len(edit.labels), list(edit.labels.values()).count(None)
            said = "%s was edited. Labels changed or added: %s. Withdrawn: %s."
            log.warning(said, self._folder / LABELS, f"{count - withdrawn:,}", f"{withdrawn:,}")
        return edits

    def _follow(self) -> None:
        try:
            if self._in_table != (table.listed(self.standing), self.standing.labels) or not self._is_table_as_written():
                self._write_table()
        except OSError as error:  # Windows refuses while a spreadsheet has it open.
            self.problem = f"Your answers are saved, but {LABELS} could not be written ({error.strerror})."

    def _write_table(self) -> None:
        assert self._folder is not None
        table.write_table(self._folder, self.standing)
        self._table_digest = content_digest(self._folder / LABELS).hex()
        write_json(
            self._folder / RECORD, {"format_version": format_versions.REVIEW, "table_digest": self._table_digest}
        )
        self._in_table, self._is_logged = (table.listed(self.standing), self.standing.labels), True
