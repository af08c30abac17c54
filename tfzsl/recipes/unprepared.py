"""Settings that switch off every preparation step that is fitted to data. The papers use none."""

from typing import Any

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
