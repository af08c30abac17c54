"""ICINESS's settings and recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.errors import InputError
from tfzsl.model_parameters import ICINESSParameters
from tfzsl.options import option
from tfzsl.recipes.settings import DeepSettings
from tfzsl.recipes.unprepared import UNPREPARED, UNPREPARED_FEATURES

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network

_PAPER_STATED = {
    "fusion_units": (512,),
    "activation": "tanh",
    "pair_loss": "cross_entropy",
    "feature_length": 1.0,
    "class_length": 1.0,
    "batch_size": 32,
    "negatives": 3,
    "optimizer": "sgd",
    "learning_rate": 0.01,
    "schedule": "step",
    "epochs": 100,
    "steps_per_epoch": 1000,
    "patience": None,
    "weight_decay": 5e-5,
    "penalty": 0.1,
    "sigmoid_scores": True,
}
_PAPER_FILLED_IN = {
    **UNPREPARED,
    "start": "random",
    "first_layer_deviation": 1.0,
    "momentum": 0.5,
    "loss_weight": 128.0,  # The loss is summed over the batch's 128 pairs.
    "folds": 1,
    "precision": "float32",
}
# The summed loss suits the fusion layers, and would wreck a pre-trained backbone.
_PAPER_DEEP = {"fusion_units": (512, 512), "backbone_rate": 1 / 128}

_LINEAR_START = {
    "activation": "square",
    "first_layer_deviation": 0.02,
    "class_length": None,
    "learning_rate": 1e-5,
    "epochs": 3,
    "patience": 2,
}
_RANDOM_START = {
    "start": "random",
    "activation": "relu",
    "first_layer_deviation": 0.3,
    "learning_rate": 1e-3,
    "epochs": 60,
    "patience": 10,
    "folds": 1,
}
# A linear start is already a solved head, so here the backbone is the part that has something to learn.
_FINE_TUNING = {
    "fusion_units": (512, 512),
    "epochs": 8,
    "patience": 3,
    "schedule": "cosine",
    "folds": 1,
    "rotation": 5.0,
    "backbone_rate": 10.0,
}
# Even untrained, this shallow network's features are good enough for a linear start.
_SMALL_BACKBONE = {"fusion_units": (256, 256), "epochs": 4, "frozen_batch_norm": True, "backbone_rate": 300.0}
_FROM_SCRATCH = {**UNPREPARED_FEATURES, "schedule": "cosine", "backbone_rate": 1.0}


@dataclass(frozen=True, kw_only=True)
class ICINESSSettings(ICINESSParameters, DeepSettings):
    recipes = ("tuned", "paper")

    start: str = option("linear", "linear: from the closed-form solution", choices=("linear", "random"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.fusion_units:
            raise InputError("fusion_units: ICINESS needs a fusion layer. Give at least one width, such as 512.")
        if self.start == "linear" and (self.activation != "square" or self.class_units):
            raise InputError("start: linear needs the square activation and no class network. Use --start random.")

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        deep = given.get("deep", False)
        if name == "paper":
            regression = {"sigmoid_scores": False, "loss_weight": 1.0} if given.get("pair_loss") == "regression" else {}
            return _PAPER_STATED | _PAPER_FILLED_IN | (_PAPER_DEEP if deep else {"xla": True}) | regression
        is_small = given.get("backbone") == "small"
        from_scratch = deep and not is_small and given.get("weights") == "none"
        can_be_linear = given.get("activation", "square") == "square" and not given.get("class_units")
        start = given.get("start", "linear" if can_be_linear and not from_scratch else "random")
        fine_tuning = _FINE_TUNING | (_SMALL_BACKBONE if is_small else {}) if deep else {}
        if start == "linear":
            return _LINEAR_START | fine_tuning
        slower_backbone = {"backbone_rate": 1.0 if is_small else 0.1} if deep else {}
        return fine_tuning | _RANDOM_START | slower_backbone | (_FROM_SCRATCH if from_scratch else {})

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        space = super().search_space(hp)
        space["fusion_units"] = hp.Choice("fusion_units", ["512", "256", "1024", "512,512"])
        space["start"] = hp.Choice("start", ["linear", "random"])
        for start, low, default, high in (("linear", 1e-6, 1e-5, 3e-4), ("random", 2e-4, 1e-3, 3e-3)):
            with hp.conditional_scope("start", [start]):
                rate = hp.Float(f"{start}_start_rate", low, high, sampling="log", default=default)
                if space["start"] == start:
                    space["learning_rate"] = rate
        return space

    @property
    def negatives_per_sample(self) -> int:
        return self.negatives

    @property
    def needs_features(self) -> bool:
        fitted = any(getattr(self, name) != value for name, value in UNPREPARED_FEATURES.items())
        return not self.deep or fitted or self.start == "linear"

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import ICINESS
        from tfzsl.recipes.linear_network import linear_network

        def model_for(vectors: Any) -> ICINESS:
            return ICINESS(vectors, prepared.feature_width, **self.values_of(ICINESSParameters))

        if self.start == "linear":
            return linear_network(prepared, model_for, min(self.fusion_units) // 2, self.seed)
        return prepared.network(model_for(prepared.vectors))
