"""The two terms that hold what the learner found: of labelled photos, and of a heap. Each is a linear layer."""

from typing import Self

import keras
from keras import ops

from tfzsl.classifier.terms.term import ClassWeights, Subtotal, Term
from tfzsl.learning.space import Space
from tfzsl.models.base import Tensor
from tfzsl.models.preparation.layer import Preparation

_NEVER = -1e30


class _InSpace(Term):
    """A class has a `vector` and an `offset`, the share of its earlier score that is `kept`, and its `penalty`."""

    arguments = ("preparation",)

    def __init__(self, preparation: Preparation) -> None:
        super().__init__(preparation.output_width)
        self.preparation = preparation

    @classmethod
    def of(cls, scaling: Preparation, space: Space) -> Self:
        layer = scaling.with_steps(whiten=True, lift=True, length=1.0)
        layer.mean.assign(space.centre.point)
        layer.height.assign(space.centre.height)
        layer.whitener.assign(space.whitener)
        return cls(layer)

    def embed_samples(self, features: Tensor) -> Tensor:
        return self.preparation(features)

    def blank(self) -> ClassWeights:
        return super().blank() | {"kept": ops.ones(1)} | dict.fromkeys(("offset", "penalty", "marked"), ops.zeros(1))


@keras.saving.register_keras_serializable(package="tfzsl")
class LabelledTerm(_InSpace):
    """Lets a description fade toward the baseline beside photos. A `marked` class has none, and takes the best one."""

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        own, is_described = before.scores - classes["penalty"], classes["marked"] < 1
        own = ops.where(is_described, own, _best(own, is_described))
        faded = classes["kept"] * own + (1 - classes["kept"]) * before.baseline
        return faded + scores + classes["offset"] + classes["penalty"]


@keras.saving.register_keras_serializable(package="tfzsl")
class HeapTerm(_InSpace):
    """Ranks the `marked` classes anew, and leaves the best score among them as it was, as `HeapWeights` does."""

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        old, is_listed = before.scores - classes["penalty"], classes["marked"] > 0
        new = classes["kept"] * old + scores + classes["offset"]
        return ops.where(is_listed, new - _best(new, is_listed) + _best(old, is_listed), old) + classes["penalty"]


def _best(scores: Tensor, among: Tensor) -> Tensor:
    return ops.max(ops.where(among, scores, _NEVER), axis=1, keepdims=True)
