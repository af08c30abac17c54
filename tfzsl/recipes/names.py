"""The recipe of `names`: a classifier without a model, which knows classes by their text and their photos."""

from dataclasses import dataclass

from tfzsl.backbones.image_text import DEFAULT_PRESET
from tfzsl.recipes.settings import Settings, Values


@dataclass(frozen=True, kw_only=True)
class NamesSettings(Settings):
    default_backbone = DEFAULT_PRESET

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        # Text alone favours no class for having been seen, so there is nothing to hold back.
        return {"folds": 4} | ({} if given.get("photos", True) else {"penalty": 0.0})
