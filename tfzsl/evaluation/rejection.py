"""Sets the thresholds under which an input is called unknown, by split conformal prediction.

It is the top score that has to reach one. Seen classes win with higher scores than described ones do, so each kind of
top class has a threshold of its own.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Evidence:
    """What validation samples of listed classes scored.

    Attributes:
        seen: `[samples]`, the score of the best seen class, before the penalty.
        described: `[samples]`, that of the best described class.
        is_seen: bool `[samples]`, whether the true class is a seen one.
        weights: `[samples]`, how much each counts.
    """

    seen: np.ndarray
    described: np.ndarray
    is_seen: np.ndarray
    weights: np.ndarray

    def thresholds(self, rate: float, penalty: float, has_seen: bool, has_described: bool) -> tuple[float, float]:
        """Returns those for a seen and for a described top class, given which kinds of class are listed."""
        is_listed = np.where(self.is_seen, has_seen, has_described)
        seen_wins = self.seen - penalty >= self.described if has_seen and has_described else self.is_seen

        def threshold(values: np.ndarray, wins: np.ndarray, is_own: np.ndarray) -> float:
            # A kind that never won is judged by its own samples, or failing those by all.
            among = next(each for each in (wins & is_listed, is_own, np.ones_like(wins)) if each.any())
            return lower_quantile(values[among], self.weights[among], rate)

        return threshold(self.seen - penalty, seen_wins, self.is_seen), threshold(
            self.described, ~seen_wins, ~self.is_seen
        )


def lower_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Returns the value with at most `share` of the weight below it."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
