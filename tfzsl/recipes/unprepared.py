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
