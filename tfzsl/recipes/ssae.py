"""SSAE's settings and recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.model_parameters import SSAEParameters
from tfzsl.recipes.settings import GradientSettings
from tfzsl.recipes.unprepared import UNPREPARED

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network

_TUNED = {
    "hidden_units": 1024,
    "classification_weight": 30.0,
    "zero_start": True,
    "class_noise": 0.3,
    "feature_length": 8.0,
    "class_length": 8.0,
    "batch_size": 256,
    "learning_rate": 4.5e-4,
    "epochs": 12,
    "class_power": 1.0,
    "patience": 2,
    "folds": 1,
    "steps_per_execution": 20,
}
_PAPER_STATED = {
    "hidden_units": 1800,
    "optimizer": "adam",
    "learning_rate": 1e-4,
    "schedule": "constant",
    "batch_size": 64,
    "temperature": 125.0,
    "prototype_weight": 1.0,
    "reconstruction_weight": 1.0,
    "classification_weight": 1.0,
    "class_noise": 0.0,
    "penalty": 0.0,
}
_PAPER_FILLED_IN = {
    **UNPREPARED,
    "feature_length": None,
    "class_length": 1.0,
    "negative_slope": 0.2,
    "zero_start": False,
    "epochs": 12,
    "patience": None,
    "folds": 1,
    "steps_per_execution": 20,
    "xla": True,
}


@dataclass(frozen=True, kw_only=True)
class SSAESettings(SSAEParameters, GradientSettings):
    recipes = ("tuned", "paper")

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        return _PAPER_STATED | _PAPER_FILLED_IN if name == "paper" else dict(_TUNED)

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        return super().search_space(hp) | {
            "temperature": hp.Float("temperature", 5.0, 250.0, sampling="log", default=125.0),
            "classification_weight": hp.Float("classification_weight", 1.0, 100.0, sampling="log", default=30.0),
            "class_noise": hp.Float("class_noise", 0.0, 0.8, default=0.3),
            "learning_rate": hp.Float("learning_rate", 1e-4, 1e-3, sampling="log", default=4.5e-4),
        }

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import SSAE

        return prepared.network(SSAE(prepared.vectors, prepared.feature_width, **self.values_of(SSAEParameters)))
