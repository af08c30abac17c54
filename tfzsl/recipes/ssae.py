"""SSAE's settings and recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.model_parameters import SSAEParameters
from tfzsl.options import option
from tfzsl.recipes.settings import GradientSettings
from tfzsl.recipes.unprepared import UNPREPARED

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network

_TUNED = {
    "deviation": None,
    "project": True,
    "feature_length": 8.0,
    "class_length": 8.0,
    "hidden_units": 1024,
    "classification_weight": 10.0,
    "prototype_length": 3.5,
    "unseen_in_softmax": False,
    "zero_start": True,
    "class_noise": 0.3,
    "batch_size": 256,
    "learning_rate": 1e-3,
    "schedule": "cosine",
    "epochs": 10,
    "min_steps_per_epoch": 40,
    "patience": None,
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
    # Adam moves each weight by about its rate, so long class vectors are what lets the stated 1e-4 get anywhere.
    "feature_length": 60.0,
    "class_length": 130.0,
    "negative_slope": 0.8,
    "zero_start": True,
    # Longer training raises T1 a little, and teaches the softmax that unseen classes never win.
    "epochs": 4,
    "steps_per_epoch": 70,
    "patience": None,
    "folds": 1,
    "steps_per_execution": 20,
    "xla": True,
}


@dataclass(frozen=True, kw_only=True)
class SSAESettings(SSAEParameters, GradientSettings):
    recipes = ("tuned", "paper")

    unseen_in_softmax: bool = option(True, "put the unseen classes' vectors in the softmax, as the paper does")

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        if name != "paper":
            return dict(_TUNED)
        # SGD's steps grow with the inputs, and it would diverge on long ones.
        short = {"feature_length": None, "class_length": 1.0} if given.get("optimizer") == "sgd" else {}
        return _PAPER_STATED | _PAPER_FILLED_IN | short

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        return super().search_space(hp) | {
            "temperature": hp.Float("temperature", 5.0, 250.0, sampling="log", default=125.0),
            "classification_weight": hp.Float("classification_weight", 1.0, 100.0, sampling="log", default=10.0),
            "class_noise": hp.Float("class_noise", 0.0, 0.8, default=0.3),
            "learning_rate": hp.Float("learning_rate", 2e-4, 3e-3, sampling="log", default=1e-3),
        }

    @property
    def reads_unseen_vectors(self) -> bool:
        return self.unseen_in_softmax

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import SSAE

        return prepared.network(SSAE(prepared.vectors, prepared.feature_width, **self.values_of(SSAEParameters)))
