"""ICINESS's settings and recipes."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from tfzsl.errors import InputError
from tfzsl.model_parameters import ICINESSParameters
from tfzsl.options import option
from tfzsl.pipelines.pairing import Pairing
from tfzsl.recipes.settings import DeepSettings, Settings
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
    "first_layer_deviation": 0.3,
    "first_layer_bias": 0.66,
    "output_deviation": 0.2,
    "momentum": 0.99,
    "coupled_decay": True,
    "folds": 1,
    "precision": "float32",
}
# That much momentum suits the fusion layers, and would wreck a pre-trained backbone.
_PAPER_DEEP = {"fusion_units": (512, 512), "backbone_rate": 0.01}

# Each start has its network, and its steps for a shallow model. Under --deep, the flags for steps are the backbone's.
_NETWORK: dict[str, dict[str, Any]] = {
    "linear": {"activation": "square", "first_layer_deviation": 0.02, "class_length": None},
    "random": {
        "start": "random",
        "activation": "relu",
        "fusion_units": (1024,),
        "first_layer_deviation": 0.1,
        "project": True,
        "class_mixing": 0.4,
        "class_noise": 0.7,
        "near_negatives": 3,
        "folds": 1,
    },
}
_STEPS: dict[str, dict[str, Any]] = {
    "linear": {"learning_rate": 1e-5, "epochs": 3, "patience": 2},
    "random": {
        "batch_size": 256,
        "learning_rate": 6e-3,
        "schedule": "cosine",
        "weight_decay": 1.0,
        "epochs": 3,
        "min_steps_per_epoch": 500,
        "patience": None,
    },
}
_FINE_TUNING = {
    "refit_head": True,
    "hard_negatives": True,
    "softmax_weight": 1.0,
    "learning_rate": 1e-5,
    "backbone_rate": 150.0,
    "relative_steps": True,
    "schedule": "one_cycle",
    "epochs": 5,
    "crop": 0.65,
    "folds": 1,
}
# Even untrained, this shallow network's features are good enough for a linear start.
_SMALL_BACKBONE = {"epochs": 4, "frozen_batch_norm": True, "backbone_rate": 300.0, "relative_steps": False}
# A deep network's random features give a head nothing to start from, so the two learn together.
_FROM_SCRATCH = {
    **UNPREPARED_FEATURES,
    "start": "random",
    "activation": "relu",
    "first_layer_deviation": 0.3,
    "fusion_units": (512, 512),
    "schedule": "cosine",
    "epochs": 60,
    "patience": 10,
    "crop": 0.65,
    "folds": 1,
}
_FINE_TUNING_UNITS = 512


@dataclass(frozen=True, kw_only=True)
class ICINESSSettings(ICINESSParameters, DeepSettings):
    recipes = ("tuned", "paper")

    start: str = option("linear", "linear: from the closed-form solution", choices=("linear", "random"))
    near_negatives: int = option(0, "how many of the negatives come from the 30 nearest classes", at_least=0)
    class_mixing: float = option(
        0.0, "how much of two other classes is mixed into a sample and its classes", at_least=0
    )
    class_noise: float = option(0.0, "noise on class vectors in training, relative to their length", at_least=0)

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
            regression = {"sigmoid_scores": False} if given.get("pair_loss") == "regression" else {}
            return _PAPER_STATED | _PAPER_FILLED_IN | (_PAPER_DEEP if deep else {"xla": True}) | regression
        is_small = given.get("backbone") == "small"
        if deep and not is_small and given.get("weights") == "none" and given.get("start") != "linear":
            return dict(_FROM_SCRATCH)
        can_be_linear = given.get("activation", "square") == "square" and not given.get("class_units")
        start = given.get("start", "linear" if can_be_linear else "random")
        if not deep:
            return _NETWORK[start] | _STEPS[start] | {"deviation": None}
        fine_tuning = _FINE_TUNING | (_SMALL_BACKBONE if is_small else {})
        # A random head that is kept has everything to learn.
        is_slow = start == "random" and given.get("refit_head") is False
        return _NETWORK[start] | fine_tuning | ({"learning_rate": 1e-3, "backbone_rate": 1.0} if is_slow else {})

    def for_head(self) -> "ICINESSSettings":
        steps: dict[str, Any] = {
            one.name: one.default for one in fields(DeepSettings) if one.name not in Settings.__annotations__
        }
        return replace(self, **steps | _STEPS[self.start], hard_negatives=False, softmax_weight=0.0)

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        if self.deep:
            # The preparation stays as it is, since it decides whether there are features to be had.
            rate = self.backbone_rate
            return {
                "backbone_rate": hp.Float("backbone_rate", rate / 10, rate * 3, sampling="log", default=rate),
                "crop": hp.Float("crop", min(self.crop, 0.5), 1.0, default=self.crop),
            }
        space = super().search_space(hp)
        space["fusion_units"] = hp.Choice("fusion_units", ["512", "256", "1024", "512,512"])
        space["start"] = hp.Choice("start", ["linear", "random"])
        for start, low, default, high in (("linear", 1e-6, 1e-5, 3e-4), ("random", 1e-3, 6e-3, 1e-2)):
            with hp.conditional_scope("start", [start]):
                rate = hp.Float(f"{start}_start_rate", low, high, sampling="log", default=default)
                if space["start"] == start:
                    space["learning_rate"] = rate
        return space

    @property
    def pairing(self) -> Pairing:
        if not self.reads_unseen_vectors:
            return Pairing()  # The model scores every seen class, and makes the pairs itself.
        return Pairing(self.negatives, self.near_negatives, self.class_mixing, self.class_noise)

    @property
    def reads_unseen_vectors(self) -> bool:
        return not (self.hard_negatives or self.softmax_weight)

    @property
    def starts_solved(self) -> bool:
        return self.start == "linear"

    @property
    def needs_features(self) -> bool:
        fitted = any(getattr(self, name) != value for name, value in UNPREPARED_FEATURES.items())
        return not self.deep or fitted or self.starts_solved or self.refit_head

    def build(self, prepared: "Prepared") -> "Network":
        from tfzsl.models import ICINESS
        from tfzsl.recipes.linear_network import fine_tuning_network, linear_network

        parameters = self.values_of(ICINESSParameters)
        if self.refits_head:
            parameters |= {"fusion_units": (_FINE_TUNING_UNITS,), "activation": "square", "class_units": ()}
            parameters |= {"first_layer_deviation": 0.02, "first_layer_bias": 0.0}

        def model_for(vectors: Any) -> ICINESS:
            return ICINESS(vectors, prepared.feature_width, **parameters)

        if self.refits_head:
            return fine_tuning_network(prepared, model_for, _FINE_TUNING_UNITS // 2)
        if self.starts_solved:
            return linear_network(prepared, model_for, min(self.fusion_units) // 2, self.seed)
        return prepared.network(model_for(prepared.vectors))
