"""Runs a search's trials, and keeps them in its journal."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import write_json
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings, Values
from tfzsl.workflows.replacing import found, remove_files
from tfzsl.workflows.run_folder import EVENT_FILES

JOURNAL, TRIAL_LOGS, TRIAL_TABLE = "search.json", "trials", "trials.csv"


def trial_runner(
    dataset: Dataset, base: Settings, settings_for: Callable[[Values], Settings], journal: dict[str, Any], folder: Path
) -> Callable[[Values], float | None]:
    """Returns a function from drawn settings to their figure, or None if they fail. It never repeats a trial."""
    from tfzsl.data.folds import training_samples
    from tfzsl.reporting import boards
    from tfzsl.training import cross_validation, protocol, sources
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows import features

    dataset, backbone = features.features_and_backbone(dataset, base, Workspace())
    folds = protocol.folds_for(sources.weighted(training_samples(dataset), base)[0], base)
    figure_of: dict[Settings, float | None] = {}
    for done in journal["trials"]:
        with suppress(InputError):
            figure_of.setdefault(settings_for(done["drawn"]), done["figure"])

    def run_trial(drawn: Values) -> float | None:
        trials, began = journal["trials"], time.monotonic()
        try:
            settings = settings_for(drawn)
        except InputError:
            return None  # The draw contradicts a setting that the user fixed.
        if settings in figure_of:
            return figure_of[settings]
        trial: dict[str, Any] = {"number": len(trials) + 1, "drawn": drawn, "figure": None}
        logs = folder / TRIAL_LOGS / f"{trial['number']:03}"
        remove_files(folder, found(logs, [EVENT_FILES]))  # The curves of an attempt that was killed.
        try:
            selection = protocol.select(folds, settings, backbone, Workspace(trial_logs=logs))
            figures = cross_validation.figures_of(selection.results, settings)
        except (TrainingError, ArithmeticError, ValueError, MemoryError) as error:
            trial["error"] = str(error)
            log.warning("Trial %d failed: %s", trial["number"], error)
        else:
            figure = cross_validation.objective(figures, settings)
            trial |= {"figure": figure, "validation": figures, "chosen": selection.chosen}
            boards.log_hparams(logs, journal["model"], dataset.name, asdict(settings), figures | {"objective": figure})
            log.info("Trial %d: %.2f with %s", trial["number"], figure, drawn or "the recipe")
        trials.append(trial | {"seconds": time.monotonic() - began})
        write_json(folder / JOURNAL, journal)
        return figure_of.setdefault(settings, trial["figure"])

    return run_trial


def best_drawn(trials: list[dict[str, Any]], folder: Path) -> Values:
    finished = [trial for trial in trials if trial["figure"] is not None]
    if not finished:
        raise TrainingError(
            f"All {len(trials)} trials failed; {folder / JOURNAL} has each cause. The first: {trials[0]['error']}"
        )
    best, failed = max(finished, key=lambda trial: trial["figure"]), len(trials) - len(finished)
    log.info("Best of %d trials (%d failed): number %d, %.2f", len(trials), failed, best["number"], best["figure"])
    return dict(best["drawn"])


def trial_rows(trials: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns a table of the validation figures. A setting that a trial did not draw is as in the recipe."""
    return [
        {
            "trial": trial["number"],
            "settings": " ".join(f"{name}={_spelt(value)}" for name, value in trial["drawn"].items()) or "the recipe",
            **{name: trial.get("validation", {}).get(name) for name in ("t1", "u", "s", "h")},
            "objective": trial["figure"],
            "error": trial.get("error"),
        }
        for trial in trials
    ]


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) or "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value).lower()
