"""What a search tries, and when it stops."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from tfzsl.errors import InputError
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import Settings, Values

SEARCHES = ("bayesian", "random", "hyperband", "grid", "ablation")
_USUAL_TRIALS, _LARGEST_GRID = 20, 10_000
# These decide the features and the folds, which all trials share.
_SHARED = {one.name for one in fields(Settings)} - {"penalty"} | {"deep"}


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Plan:
    """No trial starts once `trials` or `minutes` is reached. Without `vary`, the model's own ranges are searched."""

    search: str
    vary: dict[str, list[Any] | Range]
    trials: int | None
    minutes: float | None

    @property
    def is_listed(self) -> bool:
        return self.search in ("grid", "ablation")

    @property
    def most_trials(self) -> int:
        return self.trials or (_LARGEST_GRID if self.is_listed else _USUAL_TRIALS)

    def is_spent(self, trials: list[dict[str, Any]]) -> bool:
        seconds = sum(trial["seconds"] for trial in trials)
        return len(trials) >= self.most_trials or (self.minutes is not None and seconds >= 60 * self.minutes)

    def listed(self) -> Iterator[Values]:
        if self.search == "grid":
            return (dict(zip(self.vary, point, strict=True)) for point in itertools.product(*self.vary.values()))
        return iter([{}, *({name: value} for name, values in self.vary.items() for value in values)])

    def record(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self))))


def checked_plan(
    model: overrides.Model,
    search: str | None,
    vary: Mapping[str, Any] | None,
    trials: int | None,
    minutes: float | None,
    given: Values,
) -> Plan:
    varied = dict(_varied(model, name, values) for name, values in (vary or {}).items())
    if fixed := sorted(varied.keys() & given.keys()):
        raise InputError(f"--vary {fixed[0]}: is also given one value. Leave one of the two out.")
    has_lists_alone = bool(varied) and not any(isinstance(each, Range) for each in varied.values())
    plan = Plan(search or ("grid" if has_lists_alone else "bayesian"), varied, trials, minutes)
    if plan.search not in SEARCHES or any(limit is not None and not limit > 0 for limit in (trials, minutes)):
        raise InputError(f"tune: needs a search among {', '.join(SEARCHES)}, and a budget above zero.")
    if plan.is_listed and not has_lists_alone:
        raise InputError(f"--search {search}: needs lists of values, such as --vary whitening 1 3 10, and no range.")
    if plan.search == "grid" and (size := math.prod(map(len, varied.values()))) > _LARGEST_GRID:
        raise InputError(f"--vary: makes {size:,} trials, over the limit of {_LARGEST_GRID:,}. Use --search random.")
    return plan


def _varied(model: overrides.Model, spelling: str, values: Any) -> tuple[str, list[Any] | Range]:
    if isinstance(values, list) and len(values) == 1 and ".." in str(values[0]):
        values = tuple(values[0].split(".."))
    if not (isinstance(values, list) and values or isinstance(values, tuple) and len(values) == 2):
        raise InputError(
            f"--vary {spelling}: give the values to try, or a range such as 0.1..10. "
            "In Python, give a list of values, or a tuple (low, high)."
        )
    name = spelling.replace("-", "_")
    checked = [overrides.checked(model, {name: value}, "--vary: ")[name] for value in values]
    if name in _SHARED:
        raise InputError(f"--vary {name}: all trials share it, so that they can be compared. Use `tfzsl compare`.")
    if isinstance(values, list):
        return name, list(dict.fromkeys(checked))
    if not (all(type(end) in (int, float) for end in checked) and checked[0] < checked[1]):
        raise InputError(f"--vary {name}: a range runs from a number to a higher one. Received: {values}")
    return name, Range(*checked)
