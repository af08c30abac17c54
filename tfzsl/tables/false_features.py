"""Finds the columns of numbers that tell a sample's class only because of how the table was put together."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.tables.roles import ROWS_TO_RULE_OUT_CHANCE, Role, Roles

# A look at these clears an ordinary feature at little cost.
_FIRST_ROWS = 200


def leave_out_false_features(roles: Roles, columns: Mapping[int, np.ndarray], labels: Sequence[str]) -> None:
    """Gives each counter and each copy of the label its role, unless the user keeps it."""
    numbers = {key: number for number, key in enumerate({name_key(label) for label in set(labels)})}
    numbers = {label: numbers[name_key(label)] for label in set(labels)}
    _, firsts, classes = np.unique([numbers[label] for label in labels], return_index=True, return_inverse=True)
    table, indicators = roles.table, {}
    for column, values in columns.items():
        if column in roles.kept:
            continue
        if _is_counter(values):
            roles[column] = Role.COUNTER
        elif len(values) >= 2 * ROWS_TO_RULE_OUT_CHANCE and abs(np.sign(np.diff(values)).sum()) == len(values) - 1:
            raise InputError(
                f"{table.path}: column {table.key(column)!r} only rises or only falls, so it could be a counter or a "
                "time, or a feature by which the rows are sorted. Pass it to --ignore-columns or to --keep-columns."
            )
        elif len(values) >= 2 * len(firsts) > 2:
            of_class = values[firsts]
            if (values == of_class[classes]).all():
                if len(np.unique(of_class)) == len(firsts):
                    roles[column] = Role.LABEL_COPY
                elif np.count_nonzero(of_class) == 1 == of_class.sum():
                    indicators[column] = of_class.argmax()
    if len(set(indicators.values())) == len(firsts):
        roles.give(Role.LABEL_COPY, indicators)


def _is_counter(values: np.ndarray) -> bool:
    """Whether the values take equal steps, apart from a few gaps or new starts, or are shuffled row numbers."""
    if len(values) < ROWS_TO_RULE_OUT_CHANCE:
        return False
    if np.ptp(values) == len(values) - 1 and not (values % 1).any() and len(np.unique(values)) == len(values):
        return True
    return _has_equal_steps(values[:_FIRST_ROWS]) and _has_equal_steps(values)


def _has_equal_steps(values: np.ndarray) -> bool:
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual and np.isclose(steps, usual, rtol=1e-6, atol=0).mean() >= 0.75)
