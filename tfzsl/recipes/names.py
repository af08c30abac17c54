"""The recipe of `names`: a backbone's image-text score alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.backbones.image_text import DEFAULT_PRESET
from tfzsl.recipes.settings import Settings

if TYPE_CHECKING:
    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network


@dataclass(frozen=True, kw_only=True)
class NamesSettings(Settings):
    learns = False
    default_backbone = DEFAULT_PRESET

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        # It favours no class for having been seen, so there is nothing to hold back.
        return {"penalty": 0.0, "folds": 4}

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models.names import Names

        return prepared.network(Names(prepared.vectors[:1]))
