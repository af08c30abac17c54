"""Finds a table's header below its titles and comments."""

from collections import Counter
from collections.abc import Collection, Iterable

from tfzsl.data.classes import name_key
from tfzsl.formats.cells import Row, is_number

# Above a single column, where a title looks like any other row.
_MOST_TITLE_ROWS = 3


def from_header_on(head: list[Row], telling_headings: Collection[str]) -> list[Row]:
    """Drops the rows above the header. A full row with one of `telling_headings` is a header for certain."""
    if not head:
        return head
    margin = _commonest(next(i for i, cell in enumerate(cells) if cell) for _, cells in head)
    width = _commonest(len(cells) - margin for _, cells in head if len(cells) - margin > 1)
    start = _first_full_row(head, margin, width)
    for index, (_, cells) in enumerate(head[: start + 2 if width else _MOST_TITLE_ROWS + 1]):
        is_told = any(name_key(cell) in telling_headings for cell in cells) and len(cells) - margin >= width
        if is_told and (index <= start or not any(map(is_number, cells + head[start][1]))):
            return head[index:]
    return head[start:]


def has_units_row(head: list[Row], telling_headings: Collection[str]) -> bool:
    """Whether the row below the header has neither a name nor a number, unlike the next."""
    if len(head) < 3:
        return False
    (_, header), (_, units), (_, first) = head[:3]
    named = [column for column, heading in enumerate(header) if name_key(heading) in telling_headings]
    if not named or any(any(units[column : column + 1]) for column in named) or any(map(is_number, units)):
        return False
    return any(unit and is_number(cell) for unit, cell in zip(units, first, strict=False))


def _first_full_row(head: list[Row], margin: int, width: int) -> int:
    """Passes over rows of text that span at most half of the table, or stop short of a header below."""
    for index, (_, cells) in enumerate(head):
        span = len(cells) - margin
        is_title = 2 * span <= width or (span != width and _starts_table(head[index + 1 : index + 3], margin + width))
        if not is_title or all(map(is_number, cells)):
            return index
    return 0


def _starts_table(rows: list[Row], width: int) -> bool:
    """Whether two rows are a full header and a row with numbers."""
    has_numbers = [any(map(is_number, cells)) for _, cells in rows]
    return has_numbers == [False, True] and len(rows[0][1]) == width


def _commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)
