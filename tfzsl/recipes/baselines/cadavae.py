"""CADA-VAE's recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfzsl.errors import InputError
from tfzsl.model_parameters import CADAVAEParameters
from tfzsl.recipes.preparation_settings import AS_IN_PAPER
from tfzsl.recipes.settings import GradientSettings, Values

if TYPE_CHECKING:
    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

_PAPER = AS_IN_PAPER | {"feature_length": None, "batch_size": 50, "learning_rate": 1.5e-4, "epochs": 100}
_TUNED = {
    "project": True,
    "feature_length": 24.0,
    "class_length": 8.0,
    "hidden_units": (512,) * 4,
    "batch_size": 128,
    "epochs": 30,
    "min_steps_per_epoch": 50,
    "schedule": "cosine",
}


@dataclass(frozen=True, kw_only=True)
class CADAVAESettings(CADAVAEParameters, GradientSettings):
    recipes = ("tuned", "paper")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden_units) != 4:
            raise InputError("hidden_units: CADA-VAE has four networks. Give four widths, such as 512,512,512,512.")

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        # The loss changes as training goes on, so an early stop would end it before the two sides are aligned.
        return {"patience": None, "folds": 1} | (_PAPER if name == "paper" else _TUNED)

    @property
    def reads_unseen_vectors(self) -> bool:
        return False

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import CADAVAE

        steps = self.epochs * self.epoch_length(len(prepared.samples))
        parameters = self.values_of(CADAVAEParameters)
        return prepared.term(CADAVAE(prepared.vectors, prepared.feature_width, planned_steps=steps, **parameters))
