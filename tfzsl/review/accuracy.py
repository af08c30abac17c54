"""How much of the heap is right, from its random checks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from tfzsl.review.answers.standing import Standing, renamed
from tfzsl.review.checks import Blind, drawn
from tfzsl.review.heap import Heap

FEWEST_CHECKS = 5
_TAIL = 0.025
# A few checks can fit their doubts by luck. So a fit counts only beyond two standard errors, squared here, and the
# checks never count as more than twice their number.
_BY_LUCK, _MOST_GAIN = 4, 2


class Accuracy(NamedTuple):
    """A share of the whole heap, its 95% interval, and the number of checks behind it."""

    share: float
    low: float
    high: float
    checks: int


def heap_accuracy(heap: Heap, standing: Standing, blind: Blind) -> Accuracy | None:
    """Answered photos count as right. None if the checks are too few.

    The sample stands for all the photos that no question came to. Of the errors that it foretells among those, the
    ones that were found by hand are taken off. A skipped photo may be right or wrong, and widens the interval.
    """

    def among(keys: set[str]) -> np.ndarray:
        return np.isin(np.arange(len(heap)), [heap.places[key] for key in keys if key in heap.places])

    is_answered, is_asked, is_drawn = among(standing.answered), among(standing.asked), np.zeros(len(heap), bool)
    is_drawn[drawn(heap, standing)] = True
    checks = int(np.sum(is_drawn & among(set(standing.checks) - standing.skipped)))
    if is_answered.all():
        return Accuracy(1.0, 1.0, 1.0, checks)
    if checks < FEWEST_CHECKS:
        return None
    sample, rest = is_drawn & ~is_asked, ~is_drawn & ~is_asked
    shown, doubts = np.where(blind.is_unknown, np.array(None), blind.names), 1 - blind.probabilities[:, 0]
    for key, given in standing.given.items():
        if isinstance(given, str) and key in heap.places:
            shown[heap.places[key]], doubts[heap.places[key]] = renamed(given, standing.renames), 0
    doubts[np.equal(shown, np.array(None))] = 1
    is_wrong = is_answered & (shown != np.array([standing.labels.get(key) for key in heap.keys], object))
    others = int(rest.sum())

    def share_right(if_skipped: np.ndarray | float, foretell: Callable[[float, float], float]) -> float:
        errors = np.where(is_answered, is_wrong, if_skipped)
        foretold = foretell(*_error_rate(errors[sample], doubts[sample], doubts[rest]))
        left = np.clip(foretold - is_wrong[rest].sum(), 0, np.sum(rest & ~is_answered))
        return float(1 - (left + errors[~rest & ~is_answered].sum()) / len(heap))

    share = share_right(doubts, lambda rate, _: rate * others)
    low = share_right(1.0, lambda rate, size: _most(rate * size, size, others))
    high = share_right(0.0, lambda rate, size: others - _most((1 - rate) * size, size, others))
    return Accuracy(min(max(share, low), high), low, high, checks)


def _error_rate(errors: np.ndarray, doubts: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """Returns the share of errors among the others, and the size of a plain sample that would tell as much.

    This is prediction-powered inference: a sample that is more doubtful than the others overstates their errors. The
    doubts count only as far as they foretell the sample's own errors.
    """
    if not (len(errors) and len(others)):
        return (float(others.mean()) if len(others) else 0.0), 0
    evidence = len(errors) * np.corrcoef(doubts, errors)[0, 1] ** 2 if errors.var() and doubts.var() else 0
    if evidence <= _BY_LUCK:
        return float(errors.mean()), len(errors)
    weight = np.clip(np.cov(doubts, errors)[0, 1] / max(doubts.var(), others.var()), 0, 1) * (1 - _BY_LUCK / evidence)
    gain = np.clip(errors.var() / max((errors - weight * doubts).var(), 1e-9), 1, _MOST_GAIN)
    return float(np.clip(errors.mean() + weight * (others.mean() - doubts.mean()), 0, 1)), gain * len(errors)


def _most(found: float, size: float, others: int) -> int:
    """The most of a kind that `others` may hold, if a random sample of `size` held `found`.

    This is the hypergeometric bound, as a quantile of a beta-binomial. For many others it is Clopper and Pearson's.
    """
    if found >= size:
        return others
    counts = np.arange(others + 1)
    ways = betaln(counts + found + 1, others - counts + size - found) - betaln(counts + 1, others - counts + 1)
    shares = np.cumsum(np.exp(ways - ways.max()))
    return int(np.searchsorted(shares, (1 - _TAIL) * shares[-1]))
