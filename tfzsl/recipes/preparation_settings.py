"""The settings of the preparation, and the values that switch it off for the `paper` recipes."""

from dataclasses import dataclass
from typing import Any

from tfzsl.options import option

UNPREPARED_FEATURES: dict[str, Any] = {
    "deviation": False,
    "standardise": False,
    "power": 1.0,
    "centre": False,
    "whitening": None,
}
UNPREPARED = UNPREPARED_FEATURES | {"standardise_classes": False, "class_power": 1.0, "centre_classes": False}
AS_IN_PAPER = UNPREPARED | {"photos": False, "folds": 1}
# The baselines of Xian et al. (2018) have no seen-class penalty, and are tuned for T1.
AS_PUBLISHED = AS_IN_PAPER | {"penalty": 0.0, "objective": "t1"}


@dataclass(frozen=True, kw_only=True)
class PreparationSettings:
    """What is done to features and class vectors before a model sees them."""

    deviation: bool | None = option(None, "count feature columns by their distance from the median; auto: validated")
    standardise: bool | None = option(None, "scale each feature column; auto: if they are few or uneven")
    power: float | None = option(None, "raise features to this; auto: 0.5 if non-negative", above=0, at_most=2)
    centre: bool = option(True, "centre the features")
    whitening: float | None = option(
        3.0, "ridge of within-class whitening, in mean eigenvalues; none: off", unset="none", above=0
    )
    project: bool = option(False, "keep only the directions in which the seen classes' means differ", flag=False)
    feature_length: float | None = option(
        1.0, "each sample's length; none: as it is", unset="none", above=0, flag=False
    )
    standardise_classes: bool | None = option(
        None, "scale each class-vector column; auto: if they are few or uneven", flag=False
    )
    class_power: float = option(0.75, "raise class vectors to this", above=0, at_most=2)
    centre_classes: bool = option(True, "centre class vectors on the seen classes' mean")
    class_length: float | None = option(
        1.0, "each class vector's length; none: as it is", unset="none", above=0, flag=False
    )

    @property
    def reads_unseen_vectors(self) -> bool:
        """Whether the model's own table has every class. Otherwise it has the seen ones alone."""
        return True
