"""Asks keras-tuner which settings to try."""

import tempfile
from collections.abc import Callable
from typing import Any

from tfzsl.recipes import overrides
from tfzsl.recipes.settings import ModelSettings, Values
from tfzsl.workflows.tuning.plan import Plan, Range

# The oracle may propose settings that were already tried, which cost nothing and do not count.
_PROPOSALS_PER_TRIAL = 20


def run_search(
    model: overrides.Model,
    plan: Plan,
    base: ModelSettings,
    run_trial: Callable[[Values], float | None],
    is_spent: Callable[[], bool],
) -> None:
    """Drives a seeded oracle from its start. On resuming it proposes the same trials, which the journal answers.

    keras-tuner's own files are written in place, so a kill could damage them. They go to a temporary folder.
    """
    import keras_tuner

    def draw(hp: keras_tuner.HyperParameters) -> Values:
        return {name: _drawn(hp, name, values) for name, values in plan.vary.items()} or base.search_space(hp)

    search, trials = plan.search, plan.most_trials
    draw(space := keras_tuner.HyperParameters())
    proposals = trials * _PROPOSALS_PER_TRIAL
    common = {"objective": keras_tuner.Objective("figure", "max"), "hyperparameters": space, "seed": base.seed + 1}
    common["max_consecutive_failed_trials"] = proposals
    first = {"epochs": base.epochs} if search == "hyperband" else {}
    if search == "hyperband":
        oracle = keras_tuner.oracles.HyperbandOracle(max_epochs=first["epochs"], hyperband_iterations=trials, **common)
    elif search == "bayesian":
        oracle = keras_tuner.oracles.BayesianOptimizationOracle(max_trials=proposals, num_initial_points=5, **common)
    else:
        oracle = keras_tuner.oracles.RandomSearchOracle(max_trials=proposals, **common)
    run_trial(first)
    with tempfile.TemporaryDirectory() as scratch:
        keras_tuner.Tuner(oracle, lambda _: None, directory=scratch)  # Gives the oracle its folder.
        oracle.verbose = 0
        while not is_spent() and (trial := oracle.create_trial("tfzsl")).status == "RUNNING":
            drawn = overrides.checked(model, draw(trial.hyperparameters))
            figure = run_trial(drawn | _epoch_share(trial.hyperparameters.values))
            if figure is not None:
                oracle.update_trial(trial.trial_id, {"figure": figure})
            trial.status = "FAILED" if figure is None else "COMPLETED"
            oracle.end_trial(trial)


def _drawn(hp: Any, name: str, values: list[Any] | Range) -> Any:
    if not isinstance(values, Range):
        return values[hp.Choice(name, list(range(len(values))), ordered=False)]
    sampling = "log" if 0 < 10 * values.low <= values.high else "linear"
    return (hp.Int if isinstance(values.low, int) else hp.Float)(name, *values, sampling=sampling)


def _epoch_share(values: dict[str, Any]) -> dict[str, int]:
    """Hyperband's allowance. A promoted trial trains again from the start, with more epochs."""
    return {"epochs": values["tuner/epochs"]} if "tuner/epochs" in values else {}
