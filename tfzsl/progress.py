"""Progress and warnings, both on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger("tfzsl")


def progress_bar(description: str, total: int, unit: str, done: int = 0, is_hidden: bool = False) -> "tqdm":
    """Returns a bar that is also hidden when the `tfzsl` logger is set to warnings or above."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 10.0
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=30.0,
        disable=is_hidden or log.level >= logging.WARNING,
    )


@contextmanager
def clear_of_bars() -> Iterator[None]:
    """What is printed meanwhile goes out at once, and on a terminal does not run into a bar."""
    from tqdm import tqdm

    with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():
        yield
        sys.stdout.flush()
