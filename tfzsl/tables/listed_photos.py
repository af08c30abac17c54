"""Finds the photos that a table names, wherever they lay when it was written."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from tfzsl.errors import InputError
from tfzsl.formats.images import IMAGE_SUFFIXES, walk
from tfzsl.tables.roles import Role, Roles

_SUFFIX = re.compile(rf"(?<=.)({'|'.join(map(re.escape, IMAGE_SUFFIXES))})([?#][^/]*=.*)?$", re.IGNORECASE)
_ROWS_TO_TRY = 500


def is_photo_name(cell: str) -> bool:
    return bool(_SUFFIX.search(cell))


class PhotoFinder:
    """Searches below the last of `folders`. Of photos that fit equally well, one in an earlier folder is taken."""

    def __init__(self, *folders: Path) -> None:
        self.root, self._folders = folders[-1], folders
        self._homes = [home for folder in folders for home in (folder, folder / "images")]

    def fitting(self, cell: str) -> tuple[Path, ...]:
        """Returns the photos that share the longest ending with a path or a link. Its suffix may be missing."""
        for home in self._homes:
            if os.path.isfile(path := home / cell.replace("\\", "/")):  # noqa: PTH113 (is_file raises on a long name)
                return (path,)
        photos, folder_names = self._by_ending
        link = re.sub(r"\?\w+=", "/", unquote(_SUFFIX.sub(r"\1", cell)))
        parts = _parts(cell) if _parts(cell)[-1:] in photos else _parts(link)
        start = next((start for start in range(len(parts)) if parts[start:] in photos), None)
        # A photo that is missing from its own folder is not its namesake in another.
        if start is None or (start and parts[start - 1] in folder_names):
            return ()
        found = photos[parts[start:]]
        in_homes = ([path for path in found if path.parents[len(parts) - start - 1] == home] for home in self._homes)
        below = [path for path in found if path.is_relative_to(self._folders[0])]
        return tuple(next(filter(None, in_homes), below or found))

    def photos(self, roles: Roles) -> dict[int, str]:
        """Returns the photo of each row that has one, or for a missing photo a path for a later check to name."""
        table, (column,) = roles.table, roles.of(Role.PATH)
        cells = {row: cell for row, cell in enumerate(table.cells(column)) if cell}
        uses = Counter(cells.values())
        found = {cell: self.fitting(cell) for cell in uses}
        doubtful = sorted((cell, row) for row, cell in cells.items() if len(found[cell]) * uses[cell] > 1)
        tried = [row for _, row in doubtful[:_ROWS_TO_TRY]]
        if tried and (whole := self._with_folders(cells, roles, tried)) != cells:
            cells, found = whole, {cell: self.fitting(cell) for cell in whole.values()}
        claims, photos = Counter(found.values()), {}
        for row, cell in cells.items():
            if len(fits := found[cell]) > 1:
                raise InputError(
                    f"{table.place(row, column)}: {cell!r} could be {fits[0]} or {fits[1]}. Give the whole path, or "
                    "add a column with each photo's folder."
                )
            is_its_own = fits and (claims[fits] == 1 or self._is_ending(cell, fits[0]))
            photos[row] = str(fits[0] if is_its_own else table.path.parent / cell.replace("\\", "/"))
        return photos

    def _with_folders(self, cells: dict[int, str], roles: Roles, tried: list[int]) -> dict[int, str]:
        """Puts a column before the names, and then another, for as long as that tells more photos apart."""

        def joined(folders: list[str], rows: Iterable[int]) -> dict[int, str]:
            return {row: f"{folders[row]}/{cells[row]}" if folders[row] else cells[row] for row in rows}

        def told_apart(folders: list[str]) -> float:
            return sum(1 / len(fits) for fits in {*map(self.fitting, joined(folders, tried).values())} if fits)

        others = roles.of(*set(Role) - {Role.PATH, Role.IGNORED, Role.EMPTY})
        columns = {-1: [""] * len(roles.table.rows)} | {column: roles.table.cells(column) for column in others}
        while (best := max(columns, key=lambda column: round(told_apart(columns[column]), 6))) >= 0:
            cells = joined(columns.pop(best), cells)
            roles[best] = roles[best] if roles[best] in (Role.LABEL, Role.SPLIT, Role.GROUP) else Role.FOLDER
        return cells

    @staticmethod
    def _is_ending(cell: str, photo: Path) -> bool:
        folders = _parts(cell)[:-1]
        return _parts(str(photo))[-1 - len(folders) : -1] == folders

    @cached_property
    def _by_ending(self) -> tuple[dict[tuple[str, ...], list[Path]], set[str]]:
        photos, folder_names = defaultdict(list), set[str]()
        for path in walk(self.root)[0]:
            *folders, name = _parts(str(path.relative_to(self.root)))
            folder_names.update(folders)
            for start in range(len(folders) + 1):
                for last in (name, name.rpartition(".")[0]):
                    photos[*folders[start:], last].append(path)
        return photos, folder_names


def _parts(path: str) -> tuple[str, ...]:
    """Windows and macOS ignore case, and differ in how they store accents."""
    return tuple(part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold()) if part.strip("."))
