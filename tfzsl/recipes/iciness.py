"""ICINESS's settings and recipes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfzsl.errors import InputError
from tfzsl.model_parameters import ICINESSParameters
from tfzsl.options import option
from tfzsl.recipes.preparation_settings import AS_IN_PAPER, UNPREPARED_FEATURES
from tfzsl.recipes.settings import GradientSettings, Pairing, Values

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

# The network's own defaults are the paper's.
_PAPER_STATED = {
    "feature_length": 1.0,
    "class_length": 1.0,
    "batch_size": 32,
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
    **AS_IN_PAPER,
    "centre": True,
    "centre_classes": True,
    "start": "random",
    "momentum": 0.99,
    "coupled_decay": True,
    "precision": "float32",
}
_PAPER_RELU = {"activation": "relu", "first_layer_deviation": 0.1, "first_layer_bias": 0.0, "output_deviation": 0.06}
_JOINT = {"joint": True, "fusion_units": (512, 512), "relative_steps": False}
# That much momentum suits the fusion layers, and would wreck a pre-trained backbone.
_PAPER_DEEP = _JOINT | {"backbone_rate": 0.01, "crop": 1.0}

_PLAIN_START = {"first_layer_bias": 0.0, "output_deviation": None}
_LINEAR_START = _PLAIN_START | {"activation": "square", "first_layer_deviation": 0.02, "class_length": None}
_LINEAR_START |= {"learning_rate": 1e-5, "epochs": 3, "patience": 2}
_RANDOM_START = _PLAIN_START | {
    "start": "random",
    "activation": "relu",
    "fusion_units": (1024,),
    "first_layer_deviation": 0.1,
    "project": True,
    "class_mixing": 0.4,
    "class_noise": 0.7,
    "near_negatives": 3,
    "folds": 1,
    "batch_size": 256,
    "learning_rate": 6e-3,
    "schedule": "cosine",
    "weight_decay": 1.0,
    "epochs": 3,
    "min_steps_per_epoch": 500,
    "patience": None,
}
# A deep network's random features give a head nothing to start from, so the two learn together.
_FROM_SCRATCH = {
    **UNPREPARED_FEATURES,
    **_PLAIN_START,
    **_JOINT,
    "start": "random",
    "activation": "relu",
    "backbone_rate": 1.0,
    "schedule": "cosine",
    "epochs": 60,
    "patience": 10,
    "folds": 1,
}


@dataclass(frozen=True, kw_only=True)
class ICINESSSettings(ICINESSParameters, GradientSettings):
    recipes = ("tuned", "paper")

    start: str = option("linear", "linear: from the closed-form solution", choices=("linear", "random"))
    near_negatives: int = option(
        0, "how many of the negatives come from the 30 nearest classes", at_least=0, flag=False
    )
    joint: bool = option(False, "under --deep, train the network and the backbone together", flag=False)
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
    def recipe_values(cls, name: str, given: Values) -> Values:
        deep = given.get("deep", False)
        is_from_scratch = given.get("weights") == "none" and given.get("backbone") != "small"
        is_joint = deep and (name == "paper" or (is_from_scratch and given.get("start") != "linear"))
        if is_joint and (given.get("whitening") or given.get("start") == "linear"):
            raise InputError(
                "Whitening and the linear start are fitted to features, which go stale while the backbone trains "
                "with the network. Leave them out, or use --deep with the tuned recipe and a pre-trained backbone."
            )
        if name == "paper":
            regression = {"sigmoid_scores": False} if given.get("pair_loss") == "regression" else {}
            filled_in = _PAPER_FILLED_IN | ({} if given.get("activation") == "tanh" else _PAPER_RELU)
            return _PAPER_STATED | filled_in | (_PAPER_DEEP if deep else {"xla": True}) | regression
        can_be_linear = given.get("activation", "square") == "square" and not given.get("class_units")
        is_linear = given.get("start", "linear" if can_be_linear else "random") == "linear"
        return _FROM_SCRATCH if is_joint else _LINEAR_START if is_linear else _RANDOM_START

    def model_space(self, hp: "HyperParameters") -> Values:
        space = super().model_space(hp)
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
    def tunes_first(self) -> bool:
        return self.deep and not self.joint

    @property
    def needs_features(self) -> bool:
        is_fitted = any(getattr(self, name) != value for name, value in UNPREPARED_FEATURES.items())
        return not (self.deep and self.joint) or is_fitted or self.starts_solved

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.models import ICINESS
        from tfzsl.recipes.linear_network import linear_network

        def model_for(vectors: Any) -> ICINESS:
            return ICINESS(vectors, prepared.feature_width, **self.values_of(ICINESSParameters))

        if self.starts_solved:
            return linear_network(prepared, model_for, min(self.fusion_units) // 2, self.seed)
        return prepared.term(model_for(prepared.vectors))
