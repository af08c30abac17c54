"""Zero-shot models, usable with plain `compile` and `fit`."""

from tfzsl.models.base import ZeroShotModel
from tfzsl.models.baselines.cadavae import CADAVAE
from tfzsl.models.baselines.cnzsl import CNZSL
from tfzsl.models.baselines.ranking import ALE, SJE, DeViSE
from tfzsl.models.eszsl import ESZSL
from tfzsl.models.iciness import ICINESS
from tfzsl.models.prototypes import Prototypes
from tfzsl.models.ssae import SSAE

__all__ = ["ALE", "CADAVAE", "CNZSL", "ESZSL", "ICINESS", "SJE", "SSAE", "DeViSE", "Prototypes", "ZeroShotModel"]
