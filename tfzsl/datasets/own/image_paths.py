"""Finds the image that a cell of `samples.csv` stands for."""

import os
from functools import cached_property
from pathlib import Path

from tfzsl.formats.images import find_images


class ImagePaths:
    """Paths are relative to the dataset's folder or its `images/`, and may lack their suffix or their folders."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, cell: str) -> list[str]:
        """Returns the files that fit. If none does, the path is returned for the check of the images to name."""
        relative = cell.replace("\\", "/")
        for path in (self._folder / relative, self._folder / "images" / relative):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                return [str(path)]
        key = relative.removeprefix("./")
        return self._by_path.get(key) or self._by_name.get(key) or [str(self._folder / relative)]

    @cached_property
    def _images(self) -> list[Path]:
        # A linked folder is not entered unless it is the start.
        return sorted({*find_images(self._folder), *find_images(self._folder / "images")})

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._images:
            relative = path.relative_to(self._folder).with_suffix("").as_posix()
            for key in {relative, relative.removeprefix("images/")}:
                found.setdefault(key, []).append(str(path))
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._images:
            for key in (path.name, path.stem):
                found.setdefault(key, []).append(str(path))
        return found
