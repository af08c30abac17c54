"""`tfzsl tune`: searches settings on validation folds, then trains the best."""

import itertools
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import format_versions
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder, found, locked, read_versioned_json, remove, write_json, write_text
from tfzsl.formats.csv_output import write_csv
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import ModelSettings, Settings
from tfzsl.workflows import preflight, replacing, run_folder
from tfzsl.workflows.tuning.oracle import run_search
from tfzsl.workflows.tuning.plan import Plan, checked_plan
from tfzsl.workflows.tuning.trials import JOURNAL, TRIAL_LOGS, TRIAL_TABLE, best_drawn, trial_rows, trial_runner

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

BEST_CONFIG, _TRIAL_EVENTS = "best.toml", f"{TRIAL_LOGS}/{run_folder.EVENT_FILES}"
_SEARCH = OwnedFolder(
    "a search",
    format_versions.SEARCH,
    JOURNAL,
    layout.METRICS,
    (_TRIAL_EVENTS, TRIAL_TABLE, BEST_CONFIG, layout.SETTINGS, *run_folder.RUN.others),
    (_TRIAL_EVENTS, *run_folder.RUN.progress),
    run_folder.RECORD_KEYS,
)


def tune(
    model: str | type,
    data: Dataset | str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    *,
    search: str | None = None,
    vary: Mapping[str, Any] | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    refit: bool = True,
    recipe: str | None = None,
    config: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> "Classifier | None":
    """Searches, writes the best settings to `out/best.toml`, and trains them as the run in `out`.

    Args:
        search: `bayesian`, `random`, `hyperband`, `grid`, or `ablation`, which changes one setting of the recipe at a
            time. The default is `grid` if `vary` has lists alone, and otherwise `bayesian`.
        vary: The settings to search, in place of the model's own ranges: for each a list, or a range (low, high).
        trials: The most trials: by default 20, or a whole grid. With `resume`, a finished search goes on to this many.
        minutes: The time after which no new trial starts.
        refit: Whether to train the best settings. If not, None is returned.
        **settings: Settings to hold fixed, among them `folds` and `objective`. Other arguments are as for `train`.
    """
    model = overrides.as_model(model)
    name, (recipe, given) = overrides.name_of(model), overrides.gather(model, recipe, config, settings)
    if not overrides.method(model).has_model:
        raise InputError(f"tune: {name} has no model, so it has no settings to search. Use `tfzsl train`.")
    folder, plan = Path(out), checked_plan(model, search, vary, trials, minutes, given)
    _check_available(folder, resume, overwrite)
    loaded = preflight.as_dataset(data, model, given)
    started = replacing.working_folder(folder, _SEARCH, overwrite, resume) / JOURNAL
    earlier = run_folder.begun_settings(started, format_versions.SEARCH, model) if resume else {}
    # The remaining trials start from the same settings as the finished ones.
    today = asdict(preflight.settings_for(model, recipe, given, loaded))
    outdated = {name: value for name, value in earlier.items() if today[name] != value}
    dataset, base = preflight.load_and_check(model, loaded, recipe, outdated | given)
    assert isinstance(base, ModelSettings)
    if not base.validate:
        raise InputError("tune: compares settings on validation folds. Leave out --no-validate.")
    if plan.search == "hyperband" and not base.takes_steps(vars(base)):
        raise InputError(f"--search hyperband: shares out epochs, and {name} has none. Use bayesian or random.")
    record = run_folder.describe_run(name, recipe, base, dataset)
    record["format_version"] = format_versions.SEARCH
    record["settings"]["search"] = plan.search
    # Every trial must face the same folds, whatever defaults its other settings bring along.
    given |= {"folds": base.folds}
    if plan.search == "hyperband":
        given.pop("epochs", None)  # It is the ceiling on each trial's share, which `base` keeps.

    def settings_for(drawn: dict[str, Any]) -> Settings:
        return preflight.settings_for(model, recipe, outdated | overrides.checked(model, drawn) | given, loaded)

    for drawn in plan.listed() if plan.is_listed else ():
        settings_for(drawn)  # A listed value that cannot be used is refused now.
    if resume and (folder / JOURNAL).exists():
        run_folder.require_same(started, format_versions.SEARCH, record, dataset)
        _reopen(folder, plan)

    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows.run import fit_and_score

    with replacing.writing(folder, _SEARCH, overwrite, resume, _check_available) as work:
        journal = _open_journal(work, record, dataset)
        if not journal["ended"]:
            run_trial, done = trial_runner(dataset, base, settings_for, journal, work), journal["trials"]
            if plan.is_listed:
                for drawn in itertools.takewhile(lambda _: not plan.is_spent(done), plan.listed()):
                    run_trial(drawn)
            else:
                run_search(model, plan, base, run_trial, lambda: plan.is_spent(done))
            journal["plan"] = plan.record()
        best = overrides.checked(model, outdated | best_drawn(journal["trials"], work) | given)
        write_csv(work / TRIAL_TABLE, rows := trial_rows(journal["trials"]), list(rows[0]))
        write_text(work / BEST_CONFIG, overrides.config_text(model, recipe, best))
        write_json(work / JOURNAL, journal | {"ended": True})
        if not refit:
            return None
        best = run_folder.begun_settings(work / layout.SETTINGS, format_versions.RUN, model) | best
        final = preflight.settings_for(model, recipe, best, loaded)
        record = run_folder.describe_run(name, recipe, final, dataset)
        run_folder.begin(work, record, dataset)
        return fit_and_score(record, dataset, final, Workspace(work, resume=True))


def _check_available(folder: Path, resume: bool, overwrite: bool) -> None:
    run_folder.check_available(folder, resume, overwrite)
    # A search may replace a run, so the names of a run's files have been judged above.
    if replace(_SEARCH, end=BEST_CONFIG, others=(TRIAL_LOGS, TRIAL_TABLE)).check(folder):
        if not (resume or overwrite):
            raise InputError(f"{folder}: holds a search. Continue it with --resume, or pass --overwrite.")
    elif resume and (folder / layout.SETTINGS).exists() and not (folder / replacing.STAGING / JOURNAL).exists():
        raise InputError(f"{folder}: holds a training run, not a search. Choose another --out.")


def _open_journal(folder: Path, record: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    if (folder / JOURNAL).exists():
        run_folder.require_same(folder / JOURNAL, format_versions.SEARCH, record, dataset)
        return read_versioned_json(folder / JOURNAL, format_versions.SEARCH)
    journal = record | {"trials": [], "ended": False}
    write_json(folder / JOURNAL, journal)
    return journal


def _reopen(folder: Path, plan: Plan) -> None:
    """Lets an ended search go on beside its run, which is replaced only once the new one is whole."""
    with locked(folder):
        replacing.settle(folder, _SEARCH.end)
        journal, staging = read_versioned_json(folder / JOURNAL, format_versions.SEARCH), folder / replacing.STAGING
        is_asked = (plan.trials or plan.minutes or plan.vary) and journal.get("plan") != plan.record()
        if journal["ended"] and is_asked and not plan.is_spent(journal["trials"]) and not (staging / JOURNAL).exists():
            remove(staging)
            for path in found(folder, [_TRIAL_EVENTS]):
                (copy := staging / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            write_json(staging / JOURNAL, journal | {"ended": False})
