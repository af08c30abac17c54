"""Each method's settings and recipes, by the name that commands use."""

from tfzsl.recipes.baselines.cadavae import CADAVAESettings
from tfzsl.recipes.baselines.cnzsl import CNZSLSettings
from tfzsl.recipes.baselines.ranking import ALESettings, DeViSESettings, SJESettings
from tfzsl.recipes.closed_form import ESZSLSettings, PrototypesSettings
from tfzsl.recipes.iciness import ICINESSSettings
from tfzsl.recipes.names import NamesSettings
from tfzsl.recipes.settings import Settings
from tfzsl.recipes.ssae import SSAESettings

METHODS: dict[str, type[Settings]] = {
    "ssae": SSAESettings,
    "iciness": ICINESSSettings,
    "eszsl": ESZSLSettings,
    "prototypes": PrototypesSettings,
    "names": NamesSettings,
    "ale": ALESettings,
    "devise": DeViSESettings,
    "sje": SJESettings,
    "cnzsl": CNZSLSettings,
    "cadavae": CADAVAESettings,
}
