"""SSAE's settings and recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfzsl.model_parameters import SSAEParameters
from tfzsl.options import option
from tfzsl.recipes.preparation_settings import AS_IN_PAPER
from tfzsl.recipes.settings import GradientSettings, Values

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

_TUNED = {
    "project": True,
    "feature_length": 8.0,
    "class_length": 8.0,
    "hidden_units": 1024,
    "zero_start": True,
    "classification_weight": 10.0,
    "prototype_length": 3.5,
    "unseen_in_softmax": False,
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
# The network's own defaults are the paper's.
_PAPER_STATED = {"optimizer": "adam", "learning_rate": 1e-4, "schedule": "constant", "batch_size": 64, "penalty": 0.0}
# The paper sums its squared errors, which swamps the classification branch, and mentions no centring.
_PAPER_DEPARTURES = {"mean_errors": True, "centre": True}
_PAPER_FILLED_IN = {
    **AS_IN_PAPER,
    "feature_length": None,
    "class_length": 1.0,
    "objective": "t1",
    "epochs": 16,
    "steps_per_epoch": 300,
    "patience": 3,
    "steps_per_execution": 20,
    "xla": True,
}


@dataclass(frozen=True, kw_only=True)
class SSAESettings(SSAEParameters, GradientSettings):
    recipes = ("tuned", "paper")

    unseen_in_softmax: bool = option(True, "put the unseen classes' vectors in the softmax, as the paper does")

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        return _PAPER_STATED | _PAPER_FILLED_IN | _PAPER_DEPARTURES if name == "paper" else dict(_TUNED)

    def model_space(self, hp: "HyperParameters") -> Values:
        return super().model_space(hp) | {
            "temperature": hp.Float("temperature", 5.0, 250.0, sampling="log", default=125.0),
            "classification_weight": hp.Float("classification_weight", 1.0, 100.0, sampling="log", default=10.0),
            "class_noise": hp.Float("class_noise", 0.0, 0.8, default=0.3),
            "learning_rate": hp.Float("learning_rate", 2e-4, 3e-3, sampling="log", default=1e-3),
        }

    @property
    def reads_unseen_vectors(self) -> bool:
        return self.unseen_in_softmax

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import SSAE

        return prepared.term(SSAE(prepared.vectors, prepared.feature_width, **self.values_of(SSAEParameters)))
