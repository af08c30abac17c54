"""Declares a setting once, for its flag, its config key, its checks and its help."""

from dataclasses import field
from typing import Any


def option(
    default: Any, description: str, *, choices: tuple[str, ...] = (), unset: str = "auto", **bounds: float
) -> Any:
    """Declares a setting. `unset` is the word that stands for None. `bounds` are `at_least`, `above` and `at_most`."""
    return field(default=default, metadata={"help": description, "choices": choices, "unset": unset, **bounds})
