"""Declares a setting once, for its flag, its config key, its checks and its help."""

from dataclasses import field
from typing import Any


def option(
    default: Any,
    description: str,
    *,
    choices: tuple[str, ...] = (),
    unset: str = "auto",
    flag: bool = True,
    **bounds: float,
) -> Any:
    """Declares a setting.

    Args:
        unset: The word that stands for None.
        flag: False for a detail of a recipe, which is set in a config file or in Python.
        bounds: `at_least`, `above` and `at_most`.
    """
    rules = {"help": description, "choices": choices, "unset": unset, "flag": flag, **bounds}
    return field(default=default, metadata=rules)
