"""Zero-shot models, usable with plain `compile` and `fit`."""

from tfzsl.models.base import ZeroShotModel
from tfzsl.models.eszsl import ESZSL
from tfzsl.models.iciness import ICINESS
from tfzsl.models.prototypes import Prototypes
from tfzsl.models.ssae import SSAE

__all__ = ["ESZSL", "ICINESS", "SSAE", "Prototypes", "ZeroShotModel"]
