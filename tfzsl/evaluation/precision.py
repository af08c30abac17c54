"""Finds the probability above which random checks prove that a stated share of a heap's guesses is right."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, pdtr

from tfzsl.errors import InputError

_RISK = 0.05
# Probabilities may be too high, so the search never starts below this share of the checks.
_LATEST_START = 0.25
# More checks are worth asking for if they would settle this much more of the heap, and are at most this many times
# the fewest that prove anything.
_WORTHWHILE_GAIN, _MOST_EFFORT = 0.1, 10


class Proof(NamedTuple):
    """What random checks prove, at 95% confidence.

    Attributes:
        threshold: The least probability that is accepted. Infinite if none is.
        accepted: How many of the unanswered photos reach it.
        more_checks: How many further checks would accept clearly more, if they fare as these did. None if no bearable
            number would, or if all is accepted.
        then_accepted: About how many of the photos that are unanswered now would reach the threshold then.
    """

    precision: float
    threshold: float
    accepted: int
    unanswered: int
    checks: int
    more_checks: int | None
    then_accepted: int

    @property
    def lacks_checks(self) -> bool:
        """Whether nothing is accepted for want of checks, and not because they went badly."""
        return not self.accepted and (bool(self.more_checks) or self.checks < _fewest_checks(self.precision))

    def in_words(self) -> str:
        checks = "1 random check proves" if self.checks == 1 else f"{self.checks:,} random checks prove"
        photos = f"{f'{self.accepted:,}' if self.accepted else 'none'} of the {self.unanswered:,} unanswered photos"
        found = f"{checks} {100 * self.precision:g}% precision for {photos}."
        if self.more_checks:
            more = "1 more check" if self.more_checks == 1 else f"{self.more_checks:,} more checks"
            return f"{found} About {more} would settle {self.then_accepted:,}, if the guesses hold up."
        if self.accepted == self.unanswered:
            return found
        if self.lacks_checks:
            lacking = _fewest_checks(self.precision) - self.checks
            return f"{found} Even with no error that takes about {lacking:,} more checks."
        return f"{found} More checks alone are unlikely to prove more: label the doubtful photos."


class _Above(NamedTuple):
    """What lies above each of some falling thresholds. `expected` is the errors that the probabilities foretell."""

    checks: np.ndarray
    errors: np.ndarray
    expected: np.ndarray
    unanswered: np.ndarray


def check_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise InputError(f"--precision: {precision!r} cannot be proved. Give a share above 0 and below 1, as in 0.95.")


def prove(precision: float, unanswered: np.ndarray, checked: np.ndarray, is_right: np.ndarray) -> Proof:
    """Leave photos that are called unknown out of all three arrays, since they are never accepted.

    Args:
        unanswered: The probability of the best class, for each photo that nobody has answered.
        checked: The same for each random check, by a classifier that lacks the check's label.
        is_right: For each check, whether that class was the answer. A skipped check counts as wrong.
    """
    check_precision(precision)
    values, step_of = np.unique(-np.asarray(checked, float), return_inverse=True)
    thresholds, left = -values, np.sort(np.asarray(unanswered, float))
    thresholds[-1:] = 0
    weights = (None, ~np.asarray(is_right, bool), 1 - np.asarray(checked, float))
    checks, errors, expected = (np.cumsum(np.bincount(step_of, each)) for each in weights)
    above = _Above(checks, errors, expected, len(left) - np.searchsorted(left, thresholds))
    step = _last_proved(precision, above)
    threshold, accepted = (np.inf, 0) if step is None else (float(thresholds[step]), int(above.unanswered[step]))
    more, then = _forecast(precision, above, len(left), accepted)
    return Proof(precision, threshold, accepted, len(left), len(checked), more, then)


def _last_proved(precision: float, above: _Above) -> int | None:
    """Returns the place of the lowest threshold that is proved.

    The thresholds are tried in an order that does not depend on the errors, and the first failure ends the search, so
    the confidence holds for all at once. One is tried wherever the checks can first bear one error more, from the
    one that is likeliest to pass.
    """
    if not len(above.checks):
        return None
    bearable = _bearable_errors(precision, above.checks, above.unanswered)
    tried = np.union1d(np.flatnonzero(np.diff(np.maximum.accumulate(bearable), prepend=-1)), [len(bearable) - 1])
    if len(starts := tried[above.checks[tried] <= _LATEST_START * above.checks[-1]][::-1]):
        tried = tried[tried >= starts[pdtr(bearable[starts], above.expected[starts]).argmax()]]
    passed = tried[np.logical_and.accumulate(above.errors[tried] <= bearable[tried])]
    return int(passed[-1]) if len(passed) else None


def _bearable_errors(precision: float, checks: np.ndarray, unanswered: np.ndarray) -> np.ndarray:
    """Returns the most errors among the checks that would be unlikely if the other photos held one too many, or -1.

    The test is hypergeometric. On a large heap it gives the Clopper-Pearson bound, and on a small one it also allows
    for the luck of the few photos that are left.
    """
    too_many = np.floor((1 - precision) * unanswered + 1e-9) + 1
    low, high = np.full(len(checks), -1), np.where(unanswered > 0, np.ceil((1 - precision) * checks), 0).astype(int)
    drawn, total = checks[:, None], (checks + unanswered)[:, None]
    while (is_open := high - low > 1).any():
        middle = (low + high) // 2
        found, wrong = np.arange(middle.max() + 1), np.minimum((middle + too_many)[:, None], total)
        ways = _log_ways(wrong, found) + _log_ways(total - wrong, drawn - found) - _log_ways(total, drawn)
        holds = np.exp(ways).sum(axis=1, where=found <= middle[:, None]) <= _RISK
        low, high = np.where(is_open & holds, middle, low), np.where(is_open & ~holds, middle, high)
    return low


def _log_ways(count: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.asarray(gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1))


def _fewest_checks(precision: float) -> int:
    return math.ceil(math.log(_RISK) / math.log(precision))


def _forecast(precision: float, above: _Above, unanswered: int, accepted: int) -> tuple[int | None, int]:
    """Tries ever more checks, whose errors are as frequent and as confident as those so far."""
    done, most = int(above.checks.max(initial=0)), min(unanswered // 2, _MOST_EFFORT * _fewest_checks(precision))
    if accepted == unanswered or not most:
        return None, accepted
    goal = min(accepted + _WORTHWHILE_GAIN * unanswered, unanswered)
    for more in np.unique(np.geomspace(1, most, 80).astype(int)).tolist():
        total = done + more
        checks = np.unique(np.linspace(1, total, 100).round())
        errors, expected = (
            np.interp(checks / total * done, [0, *above.checks], [0, *counts]) * total / max(done, 1)
            for counts in (above.errors, above.expected)
        )
        left = np.round(checks / total * (unanswered - more))
        step = _last_proved(precision, _Above(checks, errors.round(), expected, left))
        if step is not None and (then := round(checks[step] / total * unanswered)) >= goal:
            return more, then
    return None, accepted
