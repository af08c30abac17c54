"""Times functions side by side."""

import statistics
import time
from collections.abc import Callable


def median_seconds(*functions: Callable[[], object], repeats: int, warm_up: bool = True) -> list[float]:
    """Returns each function's median time. They take turns, so a slow spell of the machine touches them all."""
    for function in functions if warm_up else ():
        function()
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(repeats):
        for function, own in zip(functions, times, strict=True):
            began = time.perf_counter()
            function()
            own.append(time.perf_counter() - began)
    return [statistics.median(own) for own in times]
