"""Notices new classes whose numbers are on another scale than the known ones, such as percent for fractions."""

import numpy as np

from tfzsl.data.classes import ClassTable

_ABOVE_EVERY_VALUE = 3
_ABOVE_ITS_COLUMN = 10
_BELOW_EVERY_CLASS = 10
_NAMED_AT_MOST = 5


def scale_warnings(added: ClassTable, known: ClassTable) -> list[str]:
    """Returns a sentence for each of the first few classes that lie far outside the known range."""
    if not len(added) or not len(known):
        return []
    sizes, known_sizes = np.abs(added.vectors), np.abs(known.vectors).astype(np.float64)
    bounds = np.full(sizes.shape[1], _ABOVE_EVERY_VALUE * known_sizes.max())
    if known.attributes:
        # Named attributes may each have a unit of their own.
        largest = known_sizes.max(axis=0)
        bounds = np.where(largest > 0, np.minimum(bounds, _ABOVE_ITS_COLUMN * largest), bounds)
    is_large = (sizes > bounds).any(axis=1)
    is_small = sizes.max(axis=1) < known_sizes.max(axis=1).min() / _BELOW_EVERY_CLASS
    rows, warnings = np.flatnonzero(is_large | is_small), []
    for row in rows[:_NAMED_AT_MOST]:
        if is_large[row]:
            column = int(np.argmax(sizes[row] / bounds))
            what = repr(known.attributes[column]) if known.attributes else f"number {column + 1}"
            found, values = f"{what} is {added.vectors[row, column]:.4g}", known.vectors[:, column]
        else:
            found, values = f"no value is above {sizes[row].max():.4g}", known.vectors
        warnings.append(
            f"Class {added.names[row]!r} seems to be on another scale: {found}, and the training range is "
            f"{values.min():.4g} to {values.max():.4g}. Use the units of training, or it will be ranked wrongly."
        )
    if len(rows) > _NAMED_AT_MOST:
        warnings.append(f"So do {len(rows) - _NAMED_AT_MOST:,} more classes.")
    return warnings
