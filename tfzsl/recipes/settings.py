"""The settings that models share. Every field is also a flag and a key of the config file.

A recipe lists where it differs from the defaults. A field that is added must default to the behaviour without it,
since stored runs lack its key. Nothing here imports TensorFlow, so `--help` stays quick.
"""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from tfzsl.backbones import DEFAULT_BACKBONE
from tfzsl.errors import InputError
from tfzsl.options import option
from tfzsl.pipelines.pairing import Pairing

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.recipes.preparing import Prepared
    from tfzsl.serving.network import Network


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What decides a run's result. A method subclasses this, or `GradientSettings`, and builds its network."""

    recipes: ClassVar[tuple[str, ...]] = ("tuned",)
    has_epochs: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    default_backbone: ClassVar[str] = DEFAULT_BACKBONE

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
    prompt: str = option("a photo of a {}", "the wording around a class's name, for a backbone with a text tower")

    deviation: bool | None = option(False, "count feature columns by their distance from the median; auto: validated")
    standardise: bool | None = option(None, "scale each feature column; auto: if they are few or uneven")
    power: float | None = option(None, "raise features to this; auto: 0.5 if non-negative", above=0, at_most=2)
    centre: bool = option(True, "centre the features")
    whitening: float | None = option(
        3.0, "ridge of within-class whitening, in mean eigenvalues; none: off", unset="none", above=0
    )
    project: bool = option(False, "after whitening, keep the directions in which the seen classes' means differ")
    feature_length: float | None = option(1.0, "scale each sample to this length; none: off", unset="none", above=0)
    standardise_classes: bool | None = option(None, "scale each class-vector column; auto: if they are few or uneven")
    class_power: float = option(0.75, "raise class vectors to this", above=0, at_most=2)
    centre_classes: bool = option(True, "centre class vectors on the seen classes' mean")
    class_length: float | None = option(1.0, "scale each class vector to this length; none: off", unset="none", above=0)

    validate: bool = option(True, "rehearse on held-out training classes before the final fit")
    folds: int = option(3, "how many class-disjoint validation folds", at_least=1, at_most=20)
    validation_share: float = option(0.25, "the share of training classes that a fold holds out", above=0, at_most=0.9)
    objective: str = option("both", "what validation maximises", choices=("both", "h", "t1"))
    penalty: float | None = option(None, "subtracted from seen classes' scores; auto: chosen by validation")
    sigmoid_scores: bool = option(False, "pass scores through a sigmoid before the penalty")
    train_on_seen_test: bool = option(
        False, "ICINESS's T1 protocol: also train on the seen test samples, and give no H"
    )

    def __post_init__(self) -> None:
        if "{}" not in self.prompt:
            raise InputError(f"prompt: {self.prompt!r} has no place for the name. Write it like 'a photo of a {{}}'.")

    @classmethod
    def recipe(cls, name: str, given: dict[str, Any]) -> dict[str, Any]:
        """Returns where a recipe differs from the fields' defaults. That may depend on what the user gave."""
        return {}

    def search_space(self, hp: "HyperParameters") -> dict[str, Any]:
        """Draws the settings that `tfzsl tune` searches. Each first default is the recipe's own value."""
        return {
            "whitening": hp.Choice("whitening", [0.1, 0.3, 1.0, 3.0, 10.0, 100.0], default=3.0),
            "power": hp.Choice("power", ["auto", "0.75", "1"], default="auto"),
            "class_power": hp.Choice("class_power", [0.5, 0.75, 1.0], default=0.75),
        }

    def build(self, prepared: "Prepared") -> "Network":
        """Returns the network before training, or for a closed-form model before solving."""
        raise NotImplementedError

    def values_of(self, parameters: type) -> dict[str, Any]:
        """Returns the settings that a dataclass of model parameters declares."""
        return {one.name: getattr(self, one.name) for one in fields(parameters)}

    @property
    def fine_tunes(self) -> bool:
        return False

    @property
    def refits_head(self) -> bool:
        """Whether fine-tuning is for the backbone's sake alone, and a shallow model is then fitted on its features."""
        return False

    @property
    def starts_solved(self) -> bool:
        """Whether the network already works before its first step."""
        return False

    @property
    def reads_unseen_vectors(self) -> bool:
        """Whether the model's own table has every class. Otherwise it has the seen ones alone."""
        return True

    @property
    def needs_features(self) -> bool:
        """Whether training reads features, as opposed to images alone."""
        return True


@dataclass(frozen=True, kw_only=True)
class GradientSettings(Settings):
    """The settings of a model that `fit` trains."""

    has_epochs = True

    epochs: int = option(10, "the most epochs; validation picks how many the final fit gets", at_least=1)
    steps_per_epoch: int | None = option(None, "auto: about one pass over the samples", at_least=1)
    min_steps_per_epoch: int = option(10, "so that training on few samples does not end before it began", at_least=1)
    patience: int | None = option(
        3, "epochs without gain before validation stops; none: run all", unset="none", at_least=1
    )
    batch_size: int = option(32, "samples in a batch, over all replicas", at_least=1, at_most=65536)
    optimizer: str = option("adam", "the optimizer", choices=("adam", "sgd"))
    learning_rate: float = option(1e-3, "the starting rate", above=0)
    momentum: float = option(0.9, "SGD's momentum", at_least=0, at_most=1)
    weight_decay: float = option(0.0, "shrinks the weights by this times the rate, each step", at_least=0)
    coupled_decay: bool = option(False, "add the decay to the gradient, so that momentum carries it")
    schedule: str = option(
        "constant",
        "step: a tenth of the rate after 75%; one_cycle: up for 20%, then cosine",
        choices=("constant", "cosine", "step", "one_cycle"),
    )
    steps_per_execution: int = option(100, "the most steps in one call into TensorFlow", at_least=1)
    xla: bool | None = option(None, "compile the training step with XLA, on a single device; auto: on a GPU")

    @property
    def pairing(self) -> Pairing:
        return Pairing()


@dataclass(frozen=True, kw_only=True)
class DeepSettings(GradientSettings):
    """The settings of a model that can also train its backbone."""

    deep: bool = option(False, "fine-tune the backbone end to end")
    freeze_until: str | None = option(
        None, "freeze the backbone up to this stage, such as conv3 or stack1", unset="none"
    )
    backbone_rate: float = option(1.0, "the backbone's learning rate, as a multiple of the head's", above=0)
    relative_steps: bool = option(False, "the backbone's rate is a share of each tensor's own size (LAMB)")
    refit_head: bool = option(
        False, "fit the head anew on the tuned features, or on the frozen ones if those validate better"
    )
    frozen_batch_norm: bool = option(False, "keep the backbone's batch-norm statistics as they are")
    flip: bool = option(True, "mirror training images at random")
    rotation: float = option(10.0, "turn training images by up to this many degrees", at_least=0, at_most=180)
    crop: float = option(1.0, "crop training images to at least this share of the side", above=0, at_most=1)
    precision: str = option(
        "auto", "of the backbone; auto: mixed on a GPU", choices=("auto", "float32", "mixed_float16", "mixed_bfloat16")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze_until and not self.deep:
            raise InputError("freeze_until: applies to fine-tuning. Add --deep, or leave it out.")

    @property
    def fine_tunes(self) -> bool:
        return self.deep

    @property
    def refits_head(self) -> bool:
        return self.deep and self.refit_head

    def for_head(self) -> GradientSettings:
        """Returns the settings of the shallow model that is fitted on a backbone's features."""
        raise NotImplementedError
