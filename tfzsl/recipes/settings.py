"""The settings that methods share. Each field is a key of the config file, and most are flags too.

A recipe lists where it differs from the defaults. Nothing here imports TensorFlow, so `--help` stays quick.
"""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tfzsl.backbones import DEFAULT_BACKBONE
from tfzsl.errors import InputError
from tfzsl.options import option
from tfzsl.recipes.preparation_settings import PreparationSettings

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared

Values = dict[str, Any]
# Under --deep the settings of the steps are those of fine-tuning, and a model's own fit takes its recipe's.
_FINE_TUNING = {"learning_rate": 1e-5, "schedule": "one_cycle", "epochs": 5, "folds": 1}
# Even untrained, this shallow network's features are good enough to start from.
_SMALL_BACKBONE = {"epochs": 4, "frozen_batch_norm": True, "backbone_rate": 300.0, "relative_steps": False}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What decides the result of any run."""

    recipes: ClassVar[tuple[str, ...]] = ("tuned",)
    default_backbone: ClassVar[str] = DEFAULT_BACKBONE
    has_model: ClassVar[bool] = False

    recipe: str = option("tuned", "the recipe that the other settings start from", flag=False)
    seed: int = option(0, "fixes the folds, the starting weights and the batches", at_least=0, at_most=2**31 - 1)

    backbone: str | None = option(
        None,
        "a keras.applications name, hf://owner/model or its folder, small or pixels; auto: ResNet101 (names: SigLIP)",
    )
    weights: str = option("pretrained", "the backbone's weights: pretrained, none or a file")
    image_size: int | None = option(
        None, "the side that images are resized to; auto: 224, or SigLIP's own", at_least=8, at_most=1024
    )
    skip_bad_images: bool = option(False, "leave out broken and oversized images")
    int8: bool = option(False, "run the backbone in 8 bits: faster on a CPU")
    prompt: str = option("a photo of a {}", "the wording around a class's name, for a backbone with a text tower")

    photos: bool = option(True, "also compare a sample with the mean of each seen class's training samples")
    validate: bool = option(True, "try the model on held-out training classes before the final fit")
    folds: int = option(3, "how many validation folds, each with other held-out classes", at_least=1, at_most=20)
    validation_classes: str = option(
        "random",
        "official: one fold, of a benchmark's own validation classes. The paper recipes take it where there is one",
        choices=("random", "official"),
    )
    validation_share: float = option(
        0.25, "the share of training classes that a fold holds out", above=0, at_most=0.9, flag=False
    )
    objective: str = option("both", "what validation maximises", choices=("both", "h", "t1"))
    penalty: float | None = option(None, "subtracted from seen classes' scores; auto: chosen by validation")
    train_on_seen_test: bool = option(
        False, "ICINESS's T1 protocol: also train on the seen test samples, and give no H"
    )
    transductive: bool = option(False, "also give figures after adapting to the test samples without their labels")

    def __post_init__(self) -> None:
        if "{}" not in self.prompt:
            raise InputError(f"prompt: {self.prompt!r} has no place for the name. Write it like 'a photo of a {{}}'.")

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        """Returns where a recipe differs from the fields' defaults. That may depend on what the user gave."""
        return {}

    @classmethod
    def defaults(cls, recipe: str, given: Values) -> Values:
        return cls.recipe_values(recipe, given)

    @classmethod
    def takes_steps(cls, given: Values) -> bool:
        """Whether anything is trained by `fit`."""
        return False

    def values_of(self, parameters: type) -> Values:
        """Returns the settings that a dataclass declares."""
        return {one.name: getattr(self, one.name) for one in fields(parameters)}

    @property
    def fine_tunes(self) -> bool:
        return False

    @property
    def tunes_first(self) -> bool:
        """Whether the backbone is fine-tuned in a step of its own, before the model is fitted on its features."""
        return self.fine_tunes

    @property
    def needs_features(self) -> bool:
        """Whether training reads features, as opposed to images alone."""
        return True


@dataclass(frozen=True, kw_only=True)
class StepSettings:
    """How `fit` trains a model, or under `--deep` the backbone."""

    epochs: int = option(10, "the most epochs; validation picks how many the final fit gets", at_least=1)
    steps_per_epoch: int | None = option(None, "auto: about one pass over the samples", at_least=1)
    min_steps_per_epoch: int = option(10, "the least steps in an epoch, for few samples", at_least=1, flag=False)
    patience: int | None = option(
        3, "epochs without gain before validation stops; none: run all", unset="none", at_least=1
    )
    batch_size: int = option(32, "samples in a batch, over all replicas", at_least=1, at_most=65536)
    optimizer: str = option("adam", "the optimizer", choices=("adam", "sgd"))
    learning_rate: float = option(1e-3, "the starting rate", above=0)
    momentum: float = option(0.9, "SGD's momentum", at_least=0, at_most=1)
    weight_decay: float = option(0.0, "shrinks the weights by this times the rate, each step", at_least=0)
    coupled_decay: bool = option(False, "add the decay to the gradient, so that momentum carries it", flag=False)
    schedule: str = option(
        "constant",
        "step: a tenth of the rate after 75%; halfway: after 50%; one_cycle: up for 20%, then cosine",
        choices=("constant", "cosine", "step", "halfway", "one_cycle"),
    )
    steps_per_execution: int = option(100, "the most steps in one call into TensorFlow", at_least=1)
    xla: bool | None = option(None, "compile the training step with XLA, on a single device; auto: on a GPU")

    def epoch_length(self, samples: int) -> int:
        """The steps of one pass, rounded up to a multiple of ten once that is cheap, to run ten at a time."""
        steps = max(math.ceil(samples / self.batch_size), self.min_steps_per_epoch)
        return self.steps_per_epoch or (steps if steps < 100 else math.ceil(steps / 10) * 10)


@dataclass(frozen=True, kw_only=True)
class DeepSettings:
    """How the backbone is fine-tuned."""

    deep: bool = option(False, "fine-tune the backbone")
    freeze_until: str | None = option(
        None, "freeze the backbone up to this stage, such as conv3 or stack1", unset="none"
    )
    backbone_rate: float = option(150.0, "the backbone's learning rate, as a multiple of --learning-rate", above=0)
    relative_steps: bool = option(True, "the backbone's rate is a share of each tensor's own size (LAMB)")
    frozen_batch_norm: bool = option(False, "keep the backbone's batch-norm statistics as they are")
    flip: bool = option(True, "mirror training images at random")
    rotation: float = option(10.0, "turn training images by up to this many degrees", at_least=0, at_most=180)
    crop: float = option(0.65, "crop training images to at least this share of the side", above=0, at_most=1)
    precision: str = option(
        "auto", "of the backbone; auto: mixed on a GPU", choices=("auto", "float32", "mixed_float16", "mixed_bfloat16")
    )


@dataclass(frozen=True, kw_only=True)
class ModelSettings(DeepSettings, StepSettings, PreparationSettings, Settings):
    """The settings of a method that learns from class vectors. It subclasses one of the two classes below."""

    has_model = True

    sigmoid_scores: bool = option(False, "pass scores through a sigmoid before the penalty", flag=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze_until and not self.deep:
            raise InputError("freeze_until: applies to fine-tuning. Add --deep, or leave it out.")

    @classmethod
    def defaults(cls, recipe: str, given: Values) -> Values:
        values = cls.recipe_values(recipe, given)
        if not given.get("deep") or values.get("joint"):
            return values
        small = _SMALL_BACKBONE if given.get("backbone") == "small" else {}
        return values | asdict(StepSettings()) | _FINE_TUNING | small

    @classmethod
    def takes_steps(cls, given: Values) -> bool:
        return bool(given.get("deep"))

    def shallow(self) -> Self:
        """Returns the settings with which the model is fitted on a backbone's features."""
        if not self.tunes_first:
            return self
        own = self.recipe_values(self.recipe, asdict(self) | {"deep": False})
        steps = {name: own.get(name, default) for name, default in asdict(StepSettings()).items()}
        return replace(self, **steps, deep=False, freeze_until=None)

    def search_space(self, hp: "HyperParameters") -> Values:
        """Draws the settings that `tfzsl tune` searches. Each first default is the recipe's own value."""
        if not self.deep:
            return self.model_space(hp)
        rate = self.backbone_rate
        return {
            "backbone_rate": hp.Float("backbone_rate", rate / 10, rate * 3, sampling="log", default=rate),
            "crop": hp.Float("crop", min(self.crop, 0.5), 1.0, default=self.crop),
        }

    def model_space(self, hp: "HyperParameters") -> Values:
        return {
            "whitening": hp.Choice("whitening", [0.1, 0.3, 1.0, 3.0, 10.0, 100.0], default=3.0),
            "power": hp.Choice("power", ["auto", "0.75", "1"], default="auto"),
            "class_power": hp.Choice("class_power", [0.5, 0.75, 1.0], default=0.75),
        }

    def build(self, prepared: "Prepared") -> "ModelTerm":
        """Returns the model before training, or for a closed-form one before solving."""
        raise NotImplementedError

    @property
    def fine_tunes(self) -> bool:
        return self.deep


@dataclass(frozen=True, kw_only=True)
class ClosedFormSettings(ModelSettings):
    """The settings of a model that is solved. Those left at auto are searched on the validation folds."""


@dataclass(frozen=True)
class Pairing:
    """How samples are paired with classes. With no negatives, a batch is plain samples.

    Attributes:
        negatives: Other classes for each sample.
        near: How many of them come from the classes nearest to its own.
        mixing: The deviation of the weights with which two other classes are mixed into a sample and its candidates.
        noise: The length of the noise on the candidates' vectors, relative to a class vector's.
    """

    negatives: int = 0
    near: int = 0
    mixing: float = 0.0
    noise: float = 0.0


@dataclass(frozen=True, kw_only=True)
class GradientSettings(ModelSettings):
    """The settings of a model that `fit` trains."""

    @classmethod
    def takes_steps(cls, given: Values) -> bool:
        return True

    @property
    def pairing(self) -> Pairing:
        return Pairing()

    @property
    def starts_solved(self) -> bool:
        """Whether the network already works before its first step."""
        return False
