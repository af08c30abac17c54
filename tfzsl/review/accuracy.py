"""How much of the heap is right, from random checks."""

from typing import NamedTuple

from tfzsl.evaluation.summary import interval

_FEWEST_CHECKS = 5


class Accuracy(NamedTuple):
    """A share of the whole heap, its 95% interval, and the number of checks behind it."""

    share: float
    low: float
    high: float
    checks: int


def heap_accuracy(photos: int, unanswered: int, right: int, wrong: int, skipped: int, picked: int) -> Accuracy | None:
    """Answered photos count as right, and the checks stand for the rest. None if the checks are too few.

    Args:
        right, wrong, skipped: The checks. A skipped one may be either, and widens the interval.
        picked: The photos that were chosen by hand since the first check. The checks stand for those too, and any
            number of the errors may have left with them.
    """
    if not unanswered:
        return Accuracy(1.0, 1.0, 1.0, right + wrong)
    if right + wrong < _FEWEST_CHECKS:
        return None
    checks, drawn_from = right + wrong + skipped, unanswered + picked
    fewest = max(interval(wrong, checks)[0] * drawn_from - picked, 0)
    most = min(interval(wrong + skipped, checks)[1] * drawn_from, unanswered)
    errors = (wrong / (right + wrong) * unanswered, most, fewest)
    share, low, high = (1 - count / photos for count in errors)
    return Accuracy(share, low, high, right + wrong)
