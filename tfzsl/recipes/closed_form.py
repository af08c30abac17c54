"""The recipes of the closed-form models. Settings left at auto are searched on the validation folds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.options import option
from tfzsl.recipes.settings import Settings

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network


@dataclass(frozen=True, kw_only=True)
class ESZSLSettings(Settings):
    feature_ridge: float | None = option(None, "in mean eigenvalues; auto: chosen by validation", above=0)
    class_ridge: float | None = option(None, "in mean eigenvalues; auto: chosen by validation", above=0)

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        # The yardstick stays as the field knows it, and its own ridge does the work of whitening.
        return {"deviation": None, "whitening": None, "centre": False, "class_power": 1.0, "centre_classes": False}

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        return {
            "power": hp.Choice("power", ["auto", "0.75", "1"], default="auto"),
            "class_power": hp.Choice("class_power", [0.5, 0.75, 1.0], default=1.0),
            "centre": hp.Boolean("centre"),
            "centre_classes": hp.Boolean("centre_classes"),
        }

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import ESZSL

        return prepared.network(ESZSL(prepared.vectors))


@dataclass(frozen=True, kw_only=True)
class PrototypesSettings(Settings):
    kernel_width: float | None = option(None, "in median squared distances; auto: chosen by validation", above=0)
    kernel_ridge: float | None = option(None, "on the kernel's diagonal; auto: chosen by validation", above=0)

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        return {"deviation": None, "class_length": None, "folds": 4}

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import Prototypes

        return prepared.network(Prototypes(prepared.vectors))
