"""`tfzsl tune`: searches settings on validation folds with keras-tuner, then trains the best."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import read_versioned_json, write_json, write_text
from tfzsl.progress import log
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import ModelSettings, Settings
from tfzsl.workflows import preflight, replacing, run_folder
from tfzsl.workflows.search import run_search

if TYPE_CHECKING:
    from tfzsl.serving.exportable import ExportableClassifier

SEARCHES = ("bayesian", "random", "hyperband")
JOURNAL, BEST_CONFIG, TRIAL_LOGS = "search.json", "best.toml", "trials"
_SEARCH = replacing.Contents(
    JOURNAL,
    layout.METRICS,
    (f"{TRIAL_LOGS}/{run_folder.EVENT_FILES}", BEST_CONFIG, layout.SETTINGS, *run_folder.RUN.others),
    (f"{TRIAL_LOGS}/{run_folder.EVENT_FILES}", *run_folder.RUN.progress),
)


@dataclass(frozen=True)
class Budget:
    """No trial starts once either limit is reached."""

    trials: int
    minutes: float | None

    def is_spent(self, trials: list[dict[str, Any]]) -> bool:
        seconds = sum(trial["seconds"] for trial in trials)
        return len(trials) >= self.trials or (self.minutes is not None and seconds >= 60 * self.minutes)


def tune(
    model: str,
    data: Dataset | str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    *,
    search: str = "bayesian",
    trials: int = 20,
    minutes: float | None = None,
    recipe: str | None = None,
    config: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> "ExportableClassifier":
    """Searches, writes the best settings to `out/best.toml`, and trains them as the run in `out`.

    Args:
        search: `bayesian`, `random` or `hyperband`.
        trials: The most trials. The first is the recipe itself.
        minutes: The time after which no new trial starts.
        **settings: Settings to hold fixed, among them `folds` and `objective`. Other arguments are as for `train`.
    """
    if not isinstance(model, str):
        raise InputError("tune: searches the built-in models, whose ranges it knows. Give a model's name.")
    recipe, given = overrides.gather(model, recipe, config, settings)
    if not overrides.method(model).has_model:
        raise InputError(f"tune: {model} has no model, so it has no settings to search. Use `tfzsl train`.")
    folder = Path(out)
    if search not in SEARCHES or trials < 1 or (minutes is not None and not minutes > 0):
        raise InputError(f"tune: needs a search among {', '.join(SEARCHES)}, and a budget above zero.")
    _check_available(folder, resume, overwrite)
    loaded = preflight.as_dataset(data, model, given)
    started = replacing.working_folder(folder, _SEARCH, overwrite, resume) / JOURNAL
    earlier = run_folder.begun_settings(started, format_versions.SEARCH, model) if resume else {}
    # Its finished trials had the defaults of their day, so the rest get them too.
    today = asdict(preflight.settings_for(model, recipe, given, loaded))
    outdated = {name: value for name, value in earlier.items() if today[name] != value}
    dataset, base = preflight.load_and_check(model, loaded, recipe, outdated | given)
    assert isinstance(base, ModelSettings)
    if not base.validate:
        raise InputError("tune: compares settings on validation folds. Leave out --no-validate.")
    if search == "hyperband" and not base.takes_steps(vars(base)):
        raise InputError(f"--search hyperband: shares out epochs, and {model} has none. Use bayesian or random.")
    record = run_folder.describe_run(model, recipe, base, dataset)
    record["format_version"] = format_versions.SEARCH
    record["settings"]["search"] = search
    # Every trial must face the same folds, whatever defaults its other settings bring along.
    given |= {"folds": base.folds}
    if search == "hyperband":
        given.pop("epochs", None)  # It is the ceiling on each trial's share, which `base` keeps.

    def settings_for(drawn: dict[str, Any]) -> Settings:
        return preflight.settings_for(model, recipe, outdated | drawn | given, loaded)

    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows.run import fit_and_score

    with replacing.writing(folder, _SEARCH, overwrite, resume, _check_available) as work:
        journal = _open_journal(work, record, dataset)
        if not journal["ended"]:
            run_trial = _trial_runner(dataset, base, settings_for, journal, work)
            run_search(
                model, search, base, run_trial, lambda: Budget(trials, minutes).is_spent(journal["trials"]), trials
            )
        best = overrides.checked(model, outdated | _best(journal["trials"], work) | given)
        write_text(work / BEST_CONFIG, overrides.config_text(model, recipe, best))
        write_json(work / JOURNAL, journal | {"ended": True})
        best = run_folder.begun_settings(work / layout.SETTINGS, format_versions.RUN, model) | best
        final = preflight.settings_for(model, recipe, best, loaded)
        record = run_folder.describe_run(model, recipe, final, dataset)
        run_folder.begin(work, record, dataset)
        return fit_and_score(record, dataset, final, Workspace(work, resume=True))


def _check_available(folder: Path, resume: bool, overwrite: bool) -> None:
    run_folder.check_available(folder, resume, overwrite)
    if (folder / JOURNAL).exists():
        run_folder.require_own(folder / JOURNAL, format_versions.SEARCH)
        if not (resume or overwrite):
            raise InputError(f"{folder}: holds an unfinished search. Continue it with --resume, or pass --overwrite.")
    elif taken := [name for name in (BEST_CONFIG, TRIAL_LOGS) if (folder / name).exists()]:
        raise InputError(f"{folder}: is not a search, and already has {taken[0]}. Choose another --out.")
    elif resume and (folder / layout.SETTINGS).exists() and not (folder / replacing.STAGING / JOURNAL).exists():
        raise InputError(f"{folder}: holds a training run, not a search. Choose another --out.")


def _open_journal(folder: Path, record: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    if (folder / JOURNAL).exists():
        run_folder.require_same(folder / JOURNAL, format_versions.SEARCH, record, dataset)
        return read_versioned_json(folder / JOURNAL, format_versions.SEARCH)
    journal = record | {"trials": [], "ended": False}
    write_json(folder / JOURNAL, journal)
    return journal


def _trial_runner(
    dataset: Dataset,
    base: Settings,
    settings_for: Callable[[dict[str, Any]], Settings],
    journal: dict[str, Any],
    folder: Path,
) -> Callable[[dict[str, Any]], float | None]:
    """Returns a function from drawn settings to their figure, or None if they fail. It never repeats a trial."""
    from tfzsl.data.folds import training_samples
    from tfzsl.reporting import boards
    from tfzsl.training import cross_validation, protocol, sources
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows import features

    dataset, backbone = features.features_and_backbone(dataset, base, Workspace())
    folds = protocol.folds_for(sources.weighted(training_samples(dataset), base)[0], base)

    def run_trial(drawn: dict[str, Any]) -> float | None:
        trials, began = journal["trials"], time.monotonic()
        try:
            settings = settings_for(drawn)
        except InputError:
            return None  # The draw contradicts a setting that the user fixed.
        identity = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
        for trial in trials:
            # An earlier release had fewer settings, and so other identities.
            if trial["identity"] == identity or trial["drawn"] == json.loads(json.dumps(drawn)):
                return trial["figure"]
        trial = {"number": len(trials) + 1, "identity": identity, "drawn": drawn, "figure": None}
        try:
            selection = protocol.select(folds, settings, backbone, Workspace())
            figures = cross_validation.figures_of(selection.results, settings)
        except (TrainingError, ArithmeticError, ValueError, MemoryError) as error:
            trial["error"] = str(error)
            log.warning("Trial %d failed: %s", trial["number"], error)
        else:
            trial |= {"figure": cross_validation.objective(figures, settings), "validation": figures}
            logged = {f"validation/{name}": value for name, value in figures.items()}
            boards.log_hparams(folder / TRIAL_LOGS / f"{trial['number']:03}", asdict(settings), logged)
            log.info("Trial %d: %.2f with %s", trial["number"], trial["figure"], drawn or "the recipe")
        trials.append(trial | {"seconds": time.monotonic() - began})
        write_json(folder / JOURNAL, journal)
        return trial["figure"]

    return run_trial


def _best(trials: list[dict[str, Any]], folder: Path) -> dict[str, Any]:
    finished = [trial for trial in trials if trial["figure"] is not None]
    if not finished:
        raise TrainingError(
            f"All {len(trials)} trials failed; {folder / JOURNAL} has each cause. The first: {trials[0]['error']}"
        )
    best = max(finished, key=lambda trial: trial["figure"])
    log.info(
        "Best of %d trials (%d failed): number %d, %.2f",
        len(trials),
        len(trials) - len(finished),
        best["number"],
        best["figure"],
    )
    return dict(best["drawn"])
