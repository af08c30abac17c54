"""Refuses new classes whose numbers are on another scale than the known ones, such as percent for fractions."""

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.errors import InputError

_FACTOR = 10
_CLASSES_TO_SHOW_A_RANGE = 5


def check_scale(added: ClassTable, known: ClassTable, place: object) -> None:
    """Raises `InputError` for a class far outside the known range. Rows of zeros have no attributes, and pass."""
    given = known.vectors[known.vectors.any(axis=1)].astype(np.float64)
    if not len(given) or not added.vectors.size:
        return
    sizes, known_sizes = np.abs(added.vectors), np.abs(given)
    smallest, largest = known_sizes.min(axis=0), known_sizes.max(axis=0)
    is_given, shows_range = sizes > 0, len(given) >= _CLASSES_TO_SHOW_A_RANGE
    is_off = sizes > _FACTOR * largest.max()
    # One value may be a record. Most of a class's values at three times the record are in another unit.
    is_high = (sizes > 3 * largest.max()) & shows_range
    is_off |= is_high & (2 * is_high.sum(axis=1) > is_given.sum(axis=1))[:, None]
    is_off |= is_given & (_FACTOR * sizes.max(axis=1) < known_sizes.max(axis=1).min())[:, None]
    if known.attributes:  # Each may have a unit of its own.
        # An attribute that the known classes happen to lack is judged by the others, and a fraction is never high.
        usual = np.quantile(largest[largest > 0], 0.25, method="lower")
        is_off |= (largest > 0) & (sizes > np.maximum(_FACTOR * np.maximum(largest, usual), 1))
        is_narrow = (smallest > 1) & (largest < _FACTOR * smallest) & shows_range
        is_off |= is_given & is_narrow & (sizes <= 1) & (2 * _FACTOR * sizes < smallest)
    if is_off.any():
        row, column = np.argwhere(is_off)[0]
        what = repr(known.attributes[column]) if known.attributes else f"number {column + 1}"
        raise InputError(
            f"{place}: class {added.names[row]!r} is on another scale than training's: {what} is "
            f"{added.vectors[row, column]:.4g}, and the known classes range from {given[:, column].min():.4g} to "
            f"{given[:, column].max():.4g}. Use the units of training. If the value is right, add the class to the "
            "class table and train again."
        )
