"""What a user states about their tables, in place of the rules of docs/tables.md."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """Each field is a flag of the same name. A column is given by its heading, or by its number if there is no header.

    Attributes:
        encoding: That of text files which are not Unicode.
        sheet: The sheet to read, of a workbook.
        name_column: The column of the class table that holds the names.
        label_column: The column of the sample table that holds each sample's class.
        group_column: The column of the sample table whose equal cells stay on one side of every split.
        ignore_columns: Columns of either table to leave out.
        keep_columns: Columns of either table that are attributes or features, although a rule would leave them out
            or refuse them, as it does a counter.
    """

    encoding: str | None = None
    sheet: str | None = None
    name_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    ignore_columns: Sequence[str] = ()
    keep_columns: Sequence[str] = ()
