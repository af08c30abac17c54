"""Atomic checkpoints, one file for each fit of a run."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import keras
import numpy as np

from tfzsl import format_versions
from tfzsl.errors import InputError
from tfzsl.files import atomic


@dataclass
class FitState:
    """How far a fit has come. With the variables it is all that resuming needs: batches follow from `step`.

    Attributes:
        step: Steps taken.
        finished: Whether the fit has ended.
        best_epoch: The epoch with the best validation figure, counted from 1.
        best_figure: That figure.
        best: What validation measured at that epoch.
    """

    step: int = 0
    finished: bool = False
    best_epoch: int = 0
    best_figure: float = -1.0
    best: dict[str, np.ndarray] = field(default_factory=dict)


def save(path: Path, state: FitState, variables: Sequence[keras.Variable]) -> None:
    scalars = {"format_version": format_versions.CHECKPOINT, **asdict(state), "best": list(state.best)}
    arrays = {f"variable_{index}": keras.ops.convert_to_numpy(variable) for index, variable in enumerate(variables)}
    with atomic(path) as partial:
        np.savez(partial, allow_pickle=False, state=json.dumps(scalars), **state.best, **arrays)


def restore(path: Path, weights: Sequence[keras.Variable], optimizer_variables: Sequence[keras.Variable]) -> FitState:
    """Assigns the stored variables. A finished fit has kept its weights alone."""
    try:
        with np.load(path) as stored:
            scalars = json.loads(str(stored["state"]))
            if scalars.pop("format_version") > format_versions.CHECKPOINT:
                raise ValueError("a later release of tfzsl wrote it")
            state = FitState(**{**scalars, "best": {name: stored[name] for name in scalars["best"]}})
            for index, variable in enumerate([*weights, *([] if state.finished else optimizer_variables)]):
                variable.assign(stored[f"variable_{index}"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be restored ({error}). Delete it to repeat that fit, then resume.") from error
    return state
