"""`tfzsl.train`: checks everything that it can, then hands over to TensorFlow."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import fingerprint
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError
from tfzsl.recipes import overrides
from tfzsl.recipes.settings import GradientSettings, Settings
from tfzsl.workflows import preflight, run_folder

if TYPE_CHECKING:
    from tfzsl.serving.classifier import Classifier

PathLike = str | os.PathLike[str]
STRATEGIES = ("single", "mirrored", "multi-worker")


def train(
    model: str,
    data: Dataset | PathLike | None = None,
    out: PathLike | None = None,
    *,
    recipe: str | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    strategy: str = "single",
    checkpoint_seconds: float = 30.0,
    **settings: Any,
) -> "Classifier":
    """Chooses settings on validation classes, refits on all training samples, and scores the test samples once.

    Args:
        model: `ssae`, `iciness`, `eszsl` or `prototypes`.
        data: A dataset or its path. The default is the built-in demo.
        out: The run folder. With None, nothing is written.
        recipe: `tuned`, the default, or `paper`.
        config: A TOML or JSON file of settings.
        resume: Whether to continue the run in `out`.
        overwrite: Whether to replace the run in `out`.
        strategy: `single`, `mirrored`, or `multi-worker` with `TF_CONFIG`.
        checkpoint_seconds: The time between checkpoints.
        **settings: Any setting of the model, such as `seed=1` or `deep=True`.

    Returns:
        The classifier, with its results in `metrics`.

    Example:
        >>> classifier = tfzsl.train("prototypes", "xlsa17/CUB", out="runs/cub")
        >>> classifier.metrics["h"]
    """
    recipe, given = overrides.gather(model, recipe, config, settings)
    folder = None if out is None else Path(out)
    if folder is None and resume:
        raise InputError("resume: needs the folder of the run to continue. Give `out`.")
    if strategy not in STRATEGIES:
        raise InputError(f"strategy: {strategy!r} cannot be used. Give one of {', '.join(STRATEGIES)}.")
    # On several workers only the chief may judge the folder, since it starts writing there at once.
    if folder is not None and strategy != "multi-worker":
        run_folder.check_available(folder, resume, overwrite)
    dataset, resolved = load_and_check(model, data, recipe, given)
    if strategy != "single" and not isinstance(resolved, GradientSettings):
        raise InputError(f"--strategy {strategy}: {model} is solved in one process. Leave the flag out.")
    record = run_folder.describe_run(model, recipe, resolved, dataset, fingerprint(dataset))

    from tfzsl.training.distribution import Cluster
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows.run import fit_and_score

    workspace = Workspace(folder, resume, checkpoint_seconds, Cluster(strategy))
    with workspace.cluster.reporting_lost_workers():
        if folder is None or not workspace.cluster.is_chief:
            return fit_and_score(record, dataset, resolved, workspace)
        with run_folder.claimed(folder, record, resume, overwrite):
            return fit_and_score(record, dataset, resolved, workspace)


def load_and_check(
    model: str, data: Dataset | PathLike | None, recipe: str, given: dict[str, Any]
) -> tuple[Dataset, Settings]:
    """Returns the checked dataset, and the settings for it."""
    dataset = data if isinstance(data, Dataset) else load_dataset(data)
    settings = preflight.name_backbone(overrides.resolve(model, recipe, given, dataset.is_demo), dataset)
    return preflight.checked_dataset(dataset, settings), settings
