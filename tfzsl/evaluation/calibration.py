"""What turns a classifier's scores into answers: the seen-class penalty, the temperature and the thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfzsl.errors import InputError
from tfzsl.evaluation.rejection import Evidence

QUANTILES = np.linspace(0, 1, 201)
NEEDS_VALIDATION = (
    "this classifier was trained with --no-validate, or by an earlier release. Train it again, with validation."
)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Everything here comes from validation.

    Attributes:
        penalty: Subtracted from every seen class's score.
        temperature: Divides the scores before the softmax that gives probabilities, if there are any.
        evidence: The top scores of samples of listed classes, which give the thresholds of `--reject`.
        example_quantiles: The `QUANTILES` of the scores with which classes from examples won, by their number.
        class_quantiles: The same for each listed class that has only examples, by its name.
    """

    penalty: float = 0.0
    temperature: float | None = None
    evidence: Evidence | None = None
    example_quantiles: dict[int, np.ndarray] = field(default_factory=dict)
    class_quantiles: dict[str, np.ndarray] = field(default_factory=dict)

    def thresholds(
        self, rate: float, names: Sequence[str], seen: np.ndarray, is_listed: np.ndarray, with_added: bool = False
    ) -> np.ndarray:
        """Returns the least score of each class as the top one, and last that of a described class that is added."""
        if isinstance(rate, bool) or not isinstance(rate, float | int | np.floating) or not 0 < rate < 1:
            raise InputError(f"--reject: {rate!r} cannot be used. Give a share between 0 and 1, such as 0.05.")
        if self.evidence is None:
            raise InputError(f"--reject: {NEEDS_VALIDATION}")
        own = {name: np.interp(rate, QUANTILES, quantiles) for name, quantiles in self.class_quantiles.items()}
        thresholds = np.array([own.get(name, np.nan) for name in names])
        by_kind = np.isnan(thresholds)
        kinds = bool((by_kind & is_listed & seen).any()), bool((by_kind & ~seen).any()) or with_added
        for_seen, described = self.evidence.thresholds(rate, self.penalty, *kinds)
        thresholds = np.where(by_kind, np.where(seen, for_seen, described), thresholds)
        return np.append(thresholds, described).astype(np.float32)


def at_count(table: dict[int, np.ndarray], count: int) -> np.ndarray:
    """Interpolates between numbers of examples. A mean's noise falls as 1 / count, and the values follow that."""
    counts = sorted(table)
    place = float(np.interp(-1 / count, -1 / np.array(counts), range(len(counts))))
    return (1 - place % 1) * table[counts[int(place)]] + place % 1 * table[counts[int(np.ceil(place))]]
