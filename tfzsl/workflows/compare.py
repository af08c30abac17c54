"""`tfzsl compare`: trains models by datasets by seeds on equal terms, and sums the runs up."""

import hashlib
import json
import math
import os
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import format_versions, run_layout
from tfzsl.data.dataset import Dataset
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import OwnedFolder, read_versioned_json, write_json
from tfzsl.progress import log
from tfzsl.recipes import overrides
from tfzsl.recipes.code_digest import package_digest
from tfzsl.recipes.settings import Settings, StepSettings, Values
from tfzsl.reporting import comparison
from tfzsl.reporting.published import read_published
from tfzsl.workflows import equal_terms, preflight, run_folder
from tfzsl.workflows.train import train

PathLike = str | os.PathLike[str]
_MARK, _RUNS, _MOST_SEEDS = "comparison.json", "runs", 1000
_COMPARISON = OwnedFolder(
    "a comparison",
    format_versions.COMPARISON,
    _MARK,
    comparison.FILES[-1],
    comparison.FILES[:-1],
    reserved=(run_layout.SETTINGS,),
)


@dataclass(frozen=True, eq=False)
class _Entrant:
    label: str
    model: overrides.Model
    recipe: str
    given: Values


def compare(
    models: Sequence[Any],
    data: Dataset | PathLike | None | Sequence[Dataset | PathLike | None],
    out: PathLike,
    *,
    recipe: str = "tuned",
    seeds: int = 3,
    published: PathLike | None = None,
    reading: Mapping[str, Any] | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Writes `results.csv`, `differences.csv`, `table.md` and `table.tex` in `out`, and returns the first's rows.

    A run in `out` is continued or used again only if its data, its settings and the model's code are the same.

    Args:
        models: Each is a name, a subclass of `ZeroShotModel`, or a pair of one with its own settings: a mapping, or
            the path of a config file such as a search's `best.toml`.
        data: A dataset, its path or a benchmark's split file, or a list of those. None is the built-in demo.
        recipe: `tuned`, or `paper` for each model that has such a recipe.
        seeds: How many seeds to run, from 0.
        published: A CSV file of figures to quote, with the columns `model`, `data`, `t1` and `h`.
        reading: Keywords of `load_dataset`, for every path.
        **settings: Settings for every model that has them, such as `folds=1` or `epochs=2`.
    """
    if recipe not in ("tuned", "paper") or type(seeds) is not int or not 1 <= seeds <= _MOST_SEEDS:
        raise InputError(f"compare: needs the recipe tuned or paper, and from 1 to {_MOST_SEEDS:,} seeds.")
    folder, entrants = Path(out), _entrants(models, recipe, settings)
    _stored_costs(folder)
    datasets = _datasets(data, entrants, reading or {})
    quoted = read_published(Path(published), (reading or {}).get("encoding")) if published else {}
    if quoted and quoted.keys().isdisjoint(datasets):
        raise InputError(f"{published}: no row is about these data. In the column 'data', put {' or '.join(datasets)}.")
    folds = {label: equal_terms.shared_folds(dataset, recipe, settings) for label, dataset in datasets.items()}
    checked = {(label, one): _checked(one, datasets[label], folds[label]) for label in datasets for one in entrants}
    results, failures, code = [], [], package_digest()
    with _COMPARISON.holding(folder):
        _store_costs(folder, _stored_costs(folder))
        for (label, one), (_, identity) in checked.items():
            key = hashlib.sha256(json.dumps([code, identity]).encode()).hexdigest()[:10]
            name = re.sub(r"[^\w.]+", "-", f"{one.label[:40]} {label[:40]}").strip("-")
            try:
                results += _results(one, label, datasets[label], folds[label], seeds, folder, f"{_RUNS}/{name}-{key}")
            except TrainingError as error:
                failures.append(f"{one.label} failed on {label}, and is left out: {error}")
                log.warning("%s", failures[-1])
        if results:
            terms = {(label, one.label): resolved for (label, one), (resolved, _) in checked.items()}
            notes = equal_terms.in_words(datasets, terms, seeds)
            comparison.write_comparison(folder, results, quoted, notes + failures)
    if failures:
        raise TrainingError(f"{failures[0]}{f' The other results are in {folder}.' if results else ''}")
    return [each.row() for each in results]


def _results(
    one: _Entrant, label: str, dataset: Dataset, folds: Values, seeds: int, folder: Path, stem: str
) -> list[comparison.Result]:
    results, costs, split = [], _stored_costs(folder), dataset.split
    counts = tuple(np.unique_counts(dataset.labels[part]).counts for part in (split.test_unseen, split.test_seen))
    for seed in range(seeds):
        run = f"{stem}-seed{seed}"
        if run in costs and (folder / run / run_layout.METRICS).exists():
            log.info("Using the finished run in %s", folder / run)
        else:
            costs[run] = _trained(one, dataset, folder / run, one.given | folds | {"seed": seed})
            _store_costs(folder, costs)
        metrics = read_versioned_json(folder / run / run_layout.METRICS, format_versions.RUN)
        results.append(comparison.Result(one.label, label, seed, one.recipe, run, metrics, costs[run], counts))
    return results


def _trained(one: _Entrant, dataset: Dataset, run: Path, given: Values) -> dict[str, float | None]:
    """Trains a run, and returns its cost."""
    # The first model must not be charged for loading TensorFlow, or for features that the others find in the cache.
    import tfzsl.workflows.run  # noqa: F401
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows import features

    if dataset.features is None and given["seed"] == 0:
        checked = preflight.load_and_check(one.model, dataset, one.recipe, given)
        features.features_and_backbone(*checked, Workspace())
    is_resumed, start = run.exists(), time.perf_counter()
    term = train(one.model, dataset, run, recipe=one.recipe, resume=True, **given).scorer.terms.get("model")
    return {
        "parameters": term.model.count_params() - math.prod(term.model.class_vectors.shape) if term else 0,
        "seconds": None if is_resumed else time.perf_counter() - start,
    }


def _entrants(models: Sequence[Any], recipe: str, shared: Values) -> list[_Entrant]:
    listed = [models] if isinstance(models, str | type) else list(models)
    pairs: list[Any] = [each if isinstance(each, tuple) and len(each) == 2 else (each, {}) for each in listed]
    pairs = [(overrides.as_model(model), own) for model, own in pairs]
    if not pairs or "seed" in shared:
        raise InputError("compare: needs at least one model, and takes `seeds`, a count, in place of `seed`.")
    counts, entrants, unused = Counter(overrides.name_of(model) for model, _ in pairs), [], set(shared)
    for model, own in pairs:
        kind, label = overrides.method(model), overrides.name_of(model)
        config, direct = (None, dict(own)) if isinstance(own, Mapping) else (own, {})
        stored_recipe, given = overrides.gather(model, None, config, direct)
        names = {one.name for one in fields(kind)}
        names -= set() if kind.takes_steps(given | shared) else {one.name for one in fields(StepSettings)}
        given = overrides.checked(model, {name: shared[name] for name in names & shared.keys()}) | given
        unused -= names
        if counts[label] > 1 and own:
            label += f" ({config or ', '.join(f'{name}={value}' for name, value in direct.items())})"
        own_recipe = stored_recipe if stored_recipe != "tuned" else recipe if recipe in kind.recipes else "tuned"
        entrants.append(_Entrant(label, model, own_recipe, given))
    if unused:
        raise InputError(f"{min(unused)}: none of these models has that setting. Leave it out.")
    if repeated := [label for label, count in Counter(one.label for one in entrants).items() if count > 1]:
        raise InputError(f"compare: {repeated[0]} is listed twice. List it once, or give the classes other names.")
    return entrants


def _datasets(data: Any, entrants: list[_Entrant], reading: Mapping[str, Any]) -> dict[str, Dataset]:
    """Returns each dataset by its label: its name, with its split file or its path where that tells more."""
    text_tower = any(preflight.asks_for_text_tower(one.model, one.given) for one in entrants)
    found = []
    for each in list(data) if isinstance(data, list | tuple) else [data]:
        if isinstance(each, Dataset):
            dataset = each
        elif each is not None and Path(each).suffix == ".mat":
            dataset = load_dataset(Path(each).parent, **{**reading, "splits": Path(each).name}, text_tower=text_tower)
        else:
            dataset = load_dataset(each, **reading, text_tower=text_tower)
        if not len(dataset.split.test_unseen):
            raise InputError(f"{dataset.name}: has no test samples of unseen classes to compare on. Pass --unseen.")
        splits = Path(dataset.source.get("splits") or "att_splits").stem.removesuffix("_splits")
        found.append((dataset.name + f" ({splits})" * (splits != "att"), dataset))
    if not found:
        raise InputError("compare: needs at least one dataset.")
    counts = Counter(label for label, _ in found)
    return {label + f" #{place}" * (counts[label] > 1): each for place, (label, each) in enumerate(found, start=1)}


def _checked(one: _Entrant, dataset: Dataset, folds: Values) -> tuple[Settings, list[Any]]:
    """Refuses, before any training, what could not run. Returns the settings, and all that decides the result."""
    try:
        dataset, settings = preflight.load_and_check(one.model, dataset, one.recipe, one.given | folds | {"seed": 0})
    except InputError as error:
        raise InputError(f"{one.label} cannot be compared on {dataset.name}. {error}") from error
    record = run_folder.describe_run(overrides.name_of(one.model), one.recipe, settings, dataset)
    groupings = [None if each is None else each.tolist() for each in (dataset.groups, dataset.validation_classes)]
    return settings, [record | {"data": record["data"]["fingerprint"]}, dataset.backbone, groupings]


def _stored_costs(folder: Path) -> dict[str, Any]:
    """Returns the cost of each finished run. Refuses a folder that has a comparison's files and is not one."""
    stored = read_versioned_json(folder / _MARK, format_versions.COMPARISON) if _COMPARISON.check(folder) else {}
    return dict(stored.get("costs", {}))


def _store_costs(folder: Path, costs: dict[str, Any]) -> None:
    write_json(folder / _MARK, {"format_version": format_versions.COMPARISON, "costs": costs})
