"""Progress and warnings, both on standard error."""

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger("tfzsl")


def progress_bar(description: str, total: int, unit: str, done: int = 0) -> "tqdm":
    """Returns a bar that is hidden when the `tfzsl` logger is set to warnings or above."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 10.0
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=30.0,
        disable=log.level >= logging.WARNING,
    )
