"""Reads numbers and names from MATLAB files of any version."""

import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from tfzsl.errors import InputError, suggestion
from tfzsl.formats.reading import reading

_HDF5_VERSION = 2


class MatFile:
    """A `.mat` file whose variables are read one at a time.

    Attributes:
        shapes: The shape of each variable as MATLAB shows it, known without reading the data.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shapes: dict[str, tuple[int, ...]]
        with reading(path, "a MATLAB file"), path.open("rb") as file:
            self._is_hdf5 = scipy.io.matlab.matfile_version(file)[0] == _HDF5_VERSION
            if self._is_hdf5:
                with h5py.File(self.path, "r") as variables:
                    self.shapes = {key: getattr(value, "shape", ())[::-1] for key, value in variables.items()}
            else:
                self.shapes = {key: shape for key, shape, _ in scipy.io.whosmat(file)}

    def __contains__(self, key: str) -> bool:
        return key in self.shapes

    def require(self, key: str) -> None:
        if key not in self:
            raise InputError(
                f"{self.path}: has no variable {key!r}, only {', '.join(self.shapes) or 'a header'}."
                f"{suggestion(key, self.shapes)} It may be cut short: download it again, or choose another file."
            )

    def numbers(self, key: str) -> np.ndarray:
        """Returns a numeric variable in MATLAB's orientation."""
        self.require(key)
        with reading(self.path, "a MATLAB file"):
            if self._is_hdf5:
                with h5py.File(self.path, "r") as variables:
                    is_empty = variables[key].attrs.get("MATLAB_empty")
                    value = np.empty((0, 0)) if is_empty else variables[key][()].T
            else:
                value = self._load(key)
        value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
        if value.dtype.kind not in "biuf":
            raise InputError(f"{self.path}: {key!r} does not hold real numbers. Save it as a numeric matrix.")
        return value

    def names(self, key: str) -> list[str]:
        """Returns a cell array of strings, or the rows of a character matrix."""
        self.require(key)
        with reading(self.path, "a MATLAB file"):
            if not self._is_hdf5:
                return ["".join(np.ravel(cell)).strip() for cell in self._load(key).ravel()]
            with h5py.File(self.path, "r") as variables:
                cells = variables[key][()]
                rows = [variables[cell][()] for cell in cells.ravel()] if cells.dtype == object else cells.T
                return [row.astype("<u2").tobytes().decode("utf-16-le").strip("\0 ") for row in rows]

    def _load(self, key: str) -> Any:
        with warnings.catch_warnings(action="ignore"), self.path.open("rb") as file:
            return scipy.io.loadmat(file, variable_names=[key])[key]
