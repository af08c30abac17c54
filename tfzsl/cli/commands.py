"""The subcommands that read a dataset. Each imports late, so that bad input is answered before TensorFlow loads."""

import json
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import tfzsl
from tfzsl.cli import printing
from tfzsl.cli.data_flags import DATA_FLAGS
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import Settings, StepSettings

if TYPE_CHECKING:
    from tfzsl.data.dataset import Dataset


def train(options: Namespace) -> None:
    shared, name = _training_arguments(options), overrides.name_of(options.model)
    dataset = _dataset(options, options.model, shared)
    from tfzsl.workflows.run_folder import default_folder

    if options.out is None and options.strategy == "multi-worker":
        raise InputError("--strategy multi-worker: needs --out, a folder that every worker can read.")
    options.out = options.out or default_folder(name, dataset, latest=options.resume or options.overwrite)
    classifier = tfzsl.train(
        options.model,
        dataset,
        options.out,
        unlabelled=options.unlabelled,
        strategy=options.strategy,
        checkpoint_seconds=options.checkpoint_seconds,
        **shared,
    )
    from tfzsl.training.distribution import Cluster

    if Cluster(options.strategy).is_chief:
        printing.print_run(f"{name} on {dataset.name}", classifier.metrics or {}, options.out)
        if options.export:
            show(f"Exported to {classifier.export(options.export)}")


def tune(options: Namespace) -> None:
    shared = _training_arguments(options)
    dataset = _dataset(options, options.model, shared)
    plan = {name: getattr(options, name) for name in ("search", "trials", "minutes", "refit")}
    vary = {name: values for name, *values in options.vary}
    classifier = tfzsl.tune(options.model, dataset, options.out, vary=vary, **plan, **shared)
    from tfzsl.workflows.tuning.trials import JOURNAL, trial_rows

    printing.print_trials(trial_rows(json.loads((options.out / JOURNAL).read_bytes())["trials"]))
    if classifier is not None:
        title = f"{overrides.name_of(options.model)}, best trial, on {dataset.name}"
        printing.print_run(title, classifier.metrics or {}, options.out)
    show(f"The best settings, for --config: {options.out / 'best.toml'}")


def compare(options: Namespace) -> None:
    models = [tuple(each.split("=", 1)) if "=" in each else each for each in options.models]
    reading = {name: value for name in (*DATA_FLAGS, "unseen") if (value := getattr(options, name)) is not None}
    names = {each.name for kind in (Settings, StepSettings) for each in fields(kind)}
    shared = {name: value for name, value in vars(options).items() if name in names}
    tfzsl.compare(
        models, options.data, options.out, seeds=options.seeds, published=options.published, reading=reading, **shared
    )
    for line in (options.out / "table.md").read_text(encoding="utf-8").splitlines():
        show(line)


def inspect(options: Namespace) -> None:
    dataset = _read(options, text_tower=False)
    from tfzsl.data.inspection import describe
    from tfzsl.workflows.image_checks import bad_images

    counts, problems = describe(dataset)
    if dataset.features is None and dataset.images:
        problems += bad_images(dataset.images).values()
    printing.print_inspection(counts, problems)


def extract(options: Namespace) -> None:
    names = ("backbone", "weights", "image_size", "skip_bad_images")
    settings = overrides.checked("prototypes", {name: getattr(options, name) for name in names})
    dataset = _dataset(options, "prototypes", settings)
    from tfzsl.workflows.extract import write_feature_dataset

    shape = write_feature_dataset(dataset, settings, options.out, options.xlsa17, options.overwrite, options.int8)
    show(f"Wrote {shape[0]} rows of {shape[1]} features of {dataset.name} to {options.out}")


def evaluate(options: Namespace) -> None:
    flags = {name: value for name in (*DATA_FLAGS, "unseen") if (value := getattr(options, name)) is not None}
    from tfzsl.workflows.evaluate import evaluate_run

    metrics = evaluate_run(options.run, options.data, flags, options.int8)
    if options.json:
        print(json.dumps(metrics))
    else:
        printing.print_metrics(str(options.run), metrics)


def _dataset(options: Namespace, model: overrides.Model, given: dict[str, Any]) -> "Dataset":
    from tfzsl.workflows import preflight

    preflight.require_classes(model, options.data, options.classes)
    return _read(options, preflight.asks_for_text_tower(model, given))


def _read(options: Namespace, text_tower: bool) -> "Dataset":
    flags = {name: getattr(options, name) for name in (*DATA_FLAGS, "unseen")}
    return tfzsl.load_dataset(options.data, **flags, text_tower=text_tower)


def _training_arguments(options: Namespace) -> dict[str, Any]:
    """Returns what `train` and `tune` share, checked first because that is quicker than reading the data."""
    options.model = overrides.as_model(options.model)
    settings = {each.name for each in fields(overrides.method(options.model))} - {"recipe"}
    given = {name: value for name, value in vars(options).items() if name in settings}
    recipe, given = overrides.gather(options.model, options.recipe, options.config, given)
    return {"recipe": recipe, "resume": options.resume, "overwrite": options.overwrite, **given}
