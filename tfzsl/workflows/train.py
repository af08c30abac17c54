"""`tfzsl.train`: checks everything that it can, then hands over to TensorFlow."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tfzsl import format_versions, run_layout
from tfzsl.data.dataset import Dataset
from tfzsl.errors import InputError
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import ModelSettings
from tfzsl.workflows import own_arguments, preflight, replacing, run_folder

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier

PathLike = str | os.PathLike[str]
STRATEGIES = ("single", "mirrored", "multi-worker")


def train(
    model: str | type,
    data: Dataset | PathLike | None = None,
    out: PathLike | None = None,
    *,
    classes: PathLike | Sequence[str] | None = None,
    unlabelled: Any = None,
    recipe: str | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    strategy: str = "single",
    checkpoint_seconds: float = 30.0,
    callbacks: Sequence[Any] | None = None,
    **settings: Any,
) -> "Classifier":
    """Chooses settings on validation classes, refits on all training samples, and scores the test samples once.

    Args:
        model: `ssae`, `iciness`, `prototypes`, `names`, a baseline's name, or your own subclass of `ZeroShotModel`.
        data: A dataset or its path. The default is the built-in demo.
        out: The run folder. With None, nothing is written.
        classes: A class table, for a path as `data`. `names` needs no `data`, and also takes a list of names.
        unlabelled: Samples without labels to adapt to, in any form that `Classifier.predict` takes.
        recipe: `tuned`, the default, or `paper`.
        config: A TOML or JSON file of settings.
        resume: Whether to continue the run in `out`.
        overwrite: Whether to replace the run in `out`.
        strategy: `single`, `mirrored`, or `multi-worker` with `TF_CONFIG`.
        checkpoint_seconds: The time between checkpoints.
        callbacks: Keras callbacks, for each validation fold's `fit` and then the refit's.
        **settings: Any setting of the model, such as `seed=1` or `deep=True`. `optimizer` may be a Keras optimizer,
            and `backbone` a Keras model that takes RGB pixels from 0 to 255.

    Returns:
        The classifier, with its results in `metrics`.

    Example:
        >>> classifier = tfzsl.train("prototypes", "xlsa17/CUB", out="runs/cub")
        >>> classifier.metrics["h"]
    """
    model = overrides.as_model(model)
    objects = own_arguments.take_objects(settings) | ({"callbacks": callbacks} if callbacks else {})
    recipe, given = overrides.gather(model, recipe, config, settings)
    folder = None if out is None else Path(out)
    if folder is None and resume:
        raise InputError("resume: needs the folder of the run to continue. Give `out`.")
    if strategy not in STRATEGIES:
        raise InputError(f"strategy: {strategy!r} cannot be used. Give one of {', '.join(STRATEGIES)}.")
    # On several workers only the chief may judge the folder, since it starts writing there at once.
    if folder is not None and strategy != "multi-worker":
        run_folder.check_available(folder, resume, overwrite)
    begun = {}
    if folder is not None and resume:
        started = replacing.working_folder(folder, run_folder.RUN, overwrite, resume) / run_layout.SETTINGS
        begun = run_folder.begun_settings(started, format_versions.RUN, model)
    own = own_arguments.checked_parts(objects, overrides.method(model), given) if objects else None
    given |= own_arguments.backbone_settings(own) if own else {}
    loaded = preflight.as_dataset(data, model, given, classes)
    dataset, resolved = preflight.load_and_check(model, loaded, recipe, given, begun, needs_model=False)
    name = overrides.name_of(model)
    if strategy != "single" and not resolved.takes_steps(vars(resolved)):
        raise InputError(f"--strategy {strategy}: {name} is solved in one process. Leave the flag out.")
    if own and own.optimizer is not None:
        resolved = replace(cast(ModelSettings, resolved), optimizer=type(own.optimizer).__name__)
    preflight.check_unlabelled(unlabelled, resolved, dataset)
    record = run_folder.describe_run(name, recipe, resolved, dataset)
    record |= own.record() if own else {}

    from tfzsl.training.distribution import Cluster
    from tfzsl.training.own_parts import OwnParts
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows.run import fit_and_score

    workspace = Workspace(folder, resume, checkpoint_seconds, Cluster(strategy), own or OwnParts())
    with workspace.cluster.reporting_lost_workers():
        if folder is None or not workspace.cluster.is_chief:
            work = folder and replacing.working_folder(folder, run_folder.RUN, overwrite, resume)
            return fit_and_score(record, dataset, resolved, replace(workspace, folder=work), unlabelled)
        with replacing.writing(folder, run_folder.RUN, overwrite, resume, run_folder.check_available) as work:
            run_folder.begin(work, record, dataset)
            return fit_and_score(record, dataset, resolved, replace(workspace, folder=work), unlabelled)
