"""Each method's settings and recipes, by the name that commands use."""

from tfzsl.training.recipes.closed_form import ESZSLSettings, PrototypesSettings
from tfzsl.training.recipes.iciness import ICINESSSettings
from tfzsl.training.recipes.ssae import SSAESettings
from tfzsl.training.settings import Settings

METHODS: dict[str, type[Settings]] = {
    "ssae": SSAESettings,
    "iciness": ICINESSSettings,
    "eszsl": ESZSLSettings,
    "prototypes": PrototypesSettings,
}
