"""How samples are paired with classes. This imports nothing heavy, because settings return it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pairing:
    """With no negatives, a batch is plain samples.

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
