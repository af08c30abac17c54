"""The names in a run folder. This imports nothing heavy, so a wrong path is answered at once."""

from pathlib import Path

from tfzsl.errors import InputError

SETTINGS = "settings.json"
METRICS = "metrics.json"
REPORT = "report.html"
CLASSIFIER = "classifier"
CHECKPOINTS = "checkpoints"
LOGS = "logs"
# Where the files are that a classifier was made with. It stands outside `classifier/`, which holds no path.
LOCATIONS = "locations.json"
DESCRIPTION = "classifier.json"
# Those of every format, in the order of writing.
CLASSIFIER_FILES = (
    "class_vectors.npy",
    "training_digests.npy",
    "network.keras",
    "classes.npz",
    "statistics.npz",
    "examples.npz",
    "weights.npz",
    "terms.keras",
    "backbone.keras",
    DESCRIPTION,
)


def require_classifier(run: Path) -> Path:
    """Returns the folder of a run's classifier. That folder itself, or a copy of it, stands for its run."""
    if any((run / CLASSIFIER / name).exists() for name in CLASSIFIER_FILES):
        return run / CLASSIFIER
    if (run / DESCRIPTION).exists():
        return run
    if (run / SETTINGS).exists():
        raise InputError(f"{run}: this run has not finished. Continue it by repeating its command with --resume.")
    cause = "holds no classifier" if run.exists() else "no such folder"
    raise InputError(f"{run}: {cause}. Give the folder that `tfzsl train` wrote.")
