"""The recipes of the closed-form models."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfzsl.options import option
from tfzsl.recipes.preparation_settings import AS_PUBLISHED
from tfzsl.recipes.settings import ClosedFormSettings, Values

if TYPE_CHECKING:
    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared


@dataclass(frozen=True, kw_only=True)
class ESZSLSettings(ClosedFormSettings):
    recipes = ("tuned", "paper")

    feature_ridge: float | None = option(None, "in mean eigenvalues; auto: chosen by validation", above=0)
    class_ridge: float | None = option(None, "in mean eigenvalues; auto: chosen by validation", above=0)

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        return AS_PUBLISHED if name == "paper" else {}

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import ESZSL

        return prepared.unsolved(ESZSL)


@dataclass(frozen=True, kw_only=True)
class PrototypesSettings(ClosedFormSettings):
    kernel_width: float | None = option(None, "in median squared distances; auto: chosen by validation", above=0)
    kernel_ridge: float | None = option(None, "on the kernel's diagonal; auto: chosen by validation", above=0)

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        return {"class_length": None, "folds": 4}

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import Prototypes

        return prepared.unsolved(Prototypes)
