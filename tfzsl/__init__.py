"""Zero-shot recognition in Keras. docs/api.md lists the public names; other modules are internal."""

import importlib
import os
import platform
from typing import TYPE_CHECKING, Any

from tfzsl.version import __version__ as __version__

if TYPE_CHECKING:
    from tfzsl import models
    from tfzsl.classifier.classifier import Classifier
    from tfzsl.data.dataset import Dataset
    from tfzsl.datasets.arrays import from_arrays
    from tfzsl.datasets.loading import load_dataset
    from tfzsl.errors import InputError, TrainingError
    from tfzsl.evaluation.metrics import zero_shot_metrics
    from tfzsl.pipelines.batches import pair_batches
    from tfzsl.workflows.compare import compare
    from tfzsl.workflows.load import load
    from tfzsl.workflows.prepare import prepare
    from tfzsl.workflows.train import train
    from tfzsl.workflows.tuning.tune import tune

__all__ = [
    "Classifier",
    "Dataset",
    "InputError",
    "TrainingError",
    "compare",
    "from_arrays",
    "load",
    "load_dataset",
    "models",
    "pair_batches",
    "prepare",
    "train",
    "tune",
    "zero_shot_metrics",
]

# TensorFlow leaves oneDNN off on processors without AVX-512, where it makes a backbone a third faster.
if platform.machine() in ("x86_64", "AMD64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

# Names load on first use, because TensorFlow takes seconds to import.
_HOMES = {
    "Classifier": "classifier.classifier",
    "Dataset": "data.dataset",
    "InputError": "errors",
    "TrainingError": "errors",
    "compare": "workflows.compare",
    "from_arrays": "datasets.arrays",
    "load": "workflows.load",
    "load_dataset": "datasets.loading",
    "pair_batches": "pipelines.batches",
    "prepare": "workflows.prepare",
    "train": "workflows.train",
    "tune": "workflows.tuning.tune",
    "zero_shot_metrics": "evaluation.metrics",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return importlib.import_module("tfzsl.models")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tfzsl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tfzsl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
