"""Says in plain words how good a classifier is, and which classes need help."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

from tfzsl.data.checks import some
from tfzsl.evaluation.mistakes import Mistakes

_WEAK_BELOW_PERCENT = 50
_FEWEST_SAMPLES_TO_JUDGE = 2


def interval(right: float, count: float) -> tuple[float, float]:
    """Returns the 95% interval of a share, by Clopper and Pearson, which holds for any count."""
    low = betaincinv(right, count - right + 1, 0.025) if right else 0.0
    return float(low), float(betaincinv(right + 1, count - right, 0.975) if right < count else 1.0)


def headline(mistakes: Mistakes, samples: str) -> str:
    """`samples` says what was scored, such as "test photos"."""
    right, count, chance = mistakes.correct.sum(), len(mistakes.labels), 100 / mistakes.choices
    low, high = interval(right, count)
    return (
        f"Right on {right / count:.0%} of {count:,} {samples} ({100 * low:.0f} to {high:.0%}); "
        f"chance is {f'{chance:.0f}' if chance >= 1 else np.format_float_positional(chance, 1, fractional=False)}%."
    )


def by_class(mistakes: Mistakes, names: Sequence[str]) -> dict[str, Any]:
    """Returns `classes` and `confusions`, as in `metrics.json`."""
    accuracy = mistakes.accuracy
    return {
        "classes": {
            names[index]: {"samples": int(mistakes.samples[index]), "accuracy": float(accuracy[index])}
            for index in np.flatnonzero(mistakes.samples).tolist()
        },
        "confusions": [
            {"true": names[pair.true], "predicted": names[pair.predicted], "count": pair.count}
            for pair in mistakes.confusions()
        ],
    }


def weak_classes(mistakes: Mistakes, names: Sequence[str]) -> list[str]:
    """Returns a remark for each kind of class that is mostly answered wrongly."""
    is_weak = (mistakes.accuracy < _WEAK_BELOW_PERCENT) & (mistakes.samples >= _FEWEST_SAMPLES_TO_JUDGE)
    pairs = [pair for pair in mistakes.weakest() if is_weak[pair.true]]
    remarks = []
    for seen, kind, remedy in (
        (True, "with", "Check their labels, and add samples of both classes of each pair."),
        (False, "without", "Give each a few samples with --examples, or describe what sets it apart."),
    ):
        weak = [
            f"{names[pair.true]!r} ({mistakes.correct[pair.true]} of {mistakes.samples[pair.true]} right, "
            f"{pair.count} taken for {names[pair.predicted]!r})"
            for pair in pairs
            if mistakes.as_seen[pair.true] == seen
        ]
        if weak:
            remarks.append(f"Classes {kind} training samples that are mostly missed: {some(weak, shown=3)}. {remedy}")
    return remarks
