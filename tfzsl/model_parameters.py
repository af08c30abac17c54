"""The networks' parameters. Each is a keyword of the model, a key of its saved config and a setting of a run.

They stand apart from `models` so that `--help` need not load Keras. The defaults keep what the papers state.
"""

from dataclasses import dataclass

from tfzsl.options import option


@dataclass(frozen=True, kw_only=True)
class NoParameters:
    pass


@dataclass(frozen=True, kw_only=True)
class SSAEParameters:
    hidden_units: int = option(1800, "the encoder's and decoder's hidden width", at_least=1, at_most=16384)
    temperature: float = option(125.0, "sharpens the similarity targets", above=0)
    negative_slope: float = option(0.2, "LeakyReLU's slope", at_least=0, at_most=1, flag=False)
    prototype_weight: float = option(1.0, "the weight of a sample's distance to its prototype", at_least=0, flag=False)
    reconstruction_weight: float = option(1.0, "the weight of the decoder's error", at_least=0, flag=False)
    classification_weight: float = option(1.0, "the weight of the softmax; 0 is the paper's AE ablation", at_least=0)
    mean_errors: bool = option(False, "average the two squared errors over their columns", flag=False)
    zero_start: bool = option(False, "start the encoder's output at zero", flag=False)
    class_noise: float = option(0.0, "noise on the encoder's input in training, relative to its length", at_least=0)
    prototype_length: float | None = option(
        None,
        "scale prototypes to about this length for scoring; none: a plain dot product",
        unset="none",
        above=0,
        flag=False,
    )


@dataclass(frozen=True, kw_only=True)
class ICINESSParameters:
    fusion_units: tuple[int, ...] = option((512,), "each fusion layer's width, as 512,512", at_least=2, at_most=16384)
    class_units: tuple[int, ...] = option((), "the tanh class network's widths; Deep-ALL has 512,128", at_least=1)
    activation: str = option(
        "tanh",
        "of the fusion layers; after square, later ones use relu",
        choices=("square", "relu", "tanh", "softplus"),
    )
    pair_loss: str = option("cross_entropy", "the loss", choices=("cross_entropy", "triplet", "regression"))
    negatives: int = option(3, "other seen classes paired with each sample", at_least=1, at_most=255)
    first_layer_deviation: float = option(0.3, "of the first layer's random weights", above=0, flag=False)
    first_layer_bias: float = option(
        0.66, "the size of the first layer's starting biases; tanh bends most at 0.66", at_least=0, flag=False
    )
    output_deviation: float | None = option(
        0.2, "of the output layer's random weights; auto: Glorot", above=0, flag=False
    )
    hard_negatives: bool = option(False, "pair a sample with the wrong classes that score highest", flag=False)
    softmax_weight: float = option(0.0, "adds a softmax over the seen classes to the loss", at_least=0, flag=False)


@dataclass(frozen=True, kw_only=True)
class RankingParameters:
    margin: float = option(1.0, "by how much a sample's own class should outscore another", above=0)


@dataclass(frozen=True, kw_only=True)
class CNZSLParameters:
    hidden_units: int = option(1024, "the class network's hidden width", at_least=1, at_most=16384)
    cosine_scale: float = option(25.0, "multiplies the cosines; the paper's gamma squared", above=0)
    rectified: bool = option(True, "end in a ReLU, which suits features that are never negative", flag=False)
    by_variance: bool = option(
        False, "divide hidden units by their variance over the classes, as the authors' code does", flag=False
    )


@dataclass(frozen=True, kw_only=True)
class CADAVAEParameters:
    latent_width: int = option(64, "the width of the space that samples and classes share", at_least=1, at_most=4096)
    hidden_units: tuple[int, ...] = option(
        (1560, 1660, 1450, 660), "of the sample encoder and decoder, then the class ones", at_least=1, at_most=16384
    )
