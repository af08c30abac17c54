"""CN-ZSL's recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfzsl.model_parameters import CNZSLParameters
from tfzsl.recipes.preparation_settings import AS_IN_PAPER
from tfzsl.recipes.settings import GradientSettings, Values

if TYPE_CHECKING:
    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

_STEPS = {"batch_size": 256, "learning_rate": 5e-4, "weight_decay": 1e-4, "coupled_decay": True, "folds": 1}
_PAPER = AS_IN_PAPER | {"epochs": 50, "schedule": "halfway", "patience": None, "by_variance": True}
_TUNED = {"rectified": False, "learning_rate": 1e-4, "epochs": 20, "min_steps_per_epoch": 20, "patience": 4}


@dataclass(frozen=True, kw_only=True)
class CNZSLSettings(CNZSLParameters, GradientSettings):
    recipes = ("tuned", "paper")

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        return _STEPS | (_PAPER if name == "paper" else _TUNED)

    @property
    def reads_unseen_vectors(self) -> bool:
        return False

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import CNZSL

        return prepared.term(CNZSL(prepared.vectors, prepared.feature_width, **self.values_of(CNZSLParameters)))
