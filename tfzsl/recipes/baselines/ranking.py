"""The recipes of DeViSE, SJE and ALE."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from tfzsl.model_parameters import RankingParameters
from tfzsl.recipes.preparation_settings import AS_PUBLISHED
from tfzsl.recipes.settings import GradientSettings, Values

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

# As in the papers, stopping early is all that holds the weights back.
_STEPS = {"optimizer": "sgd", "batch_size": 128, "epochs": 40, "min_steps_per_epoch": 50, "patience": 8, "folds": 1}


@dataclass(frozen=True, kw_only=True)
class RankingSettings(RankingParameters, GradientSettings):
    recipes = ("tuned", "paper")
    model_name: ClassVar[str]
    rates: ClassVar[dict[str, float]]

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        return _STEPS | {"learning_rate": cls.rates[name]} | (AS_PUBLISHED if name == "paper" else {})

    def model_space(self, hp: "HyperParameters") -> Values:
        rate = self.learning_rate
        drawn = hp.Float("learning_rate", rate / 10, rate * 10, sampling="log", default=rate)
        return super().model_space(hp) | {"learning_rate": drawn}

    @property
    def reads_unseen_vectors(self) -> bool:
        return False

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl import models

        return prepared.term(
            getattr(models, self.model_name)(prepared.vectors, prepared.feature_width, margin=self.margin)
        )


class ALESettings(RankingSettings):
    model_name, rates = "ALE", {"tuned": 0.1, "paper": 3.0}


class DeViSESettings(RankingSettings):
    model_name, rates = "DeViSE", {"tuned": 0.03, "paper": 0.3}


class SJESettings(RankingSettings):
    model_name, rates = "SJE", {"tuned": 3.0, "paper": 3.0}
