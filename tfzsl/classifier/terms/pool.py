"""The term that knows a class by its share of a pool of unlabelled samples."""

import keras
from keras import ops

from tfzsl.classifier.terms.term import ClassWeights, Subtotal, Term
from tfzsl.models.base import Tensor, unit_length
from tfzsl.models.preparation.layer import Preparation

# How many of a pool sample's classes it is left out of.
OWN_CLASSES = 4
# A sample is recognised by a few random projections, which differ by far less than this when it is computed again.
_PROJECTIONS, _SAME = 4, 1e-3
_NEIGHBOURS = 8
_NEVER = -1e30


@keras.saving.register_keras_serializable(package="tfzsl")
class PoolTerm(Term):
    """Ranks anew the classes that were listed when the pool was given, and leaves the best score among them as it was.

    So the thresholds of `--reject` still hold, and a class that is added later competes as it would have before.
    A sample of the pool itself is left out of the sums that it is scored against, or it would vouch for itself.

    A class has these weights:

    - `vector` and `offset`: what the pool adds to its score.
    - `number`: its place, from 1, when the pool was given. 0 if it was not listed then.
    - `penalty`: what ranking took from its score then.

    Args:
        preparation: Centres and whitens features.
        size: The number of samples in the pool.
        kept: The share that is left of the other terms' scores.
    """

    arguments = ("preparation", "size", "kept")

    def __init__(self, preparation: Preparation, size: int, kept: float = 1.0) -> None:
        super().__init__(preparation.output_width)
        self.preparation, self.size, self.kept = preparation, int(size), float(kept)
        random = keras.initializers.RandomNormal(stddev=1.0, seed=0)
        self.projection = self.add_weight((self.width, _PROJECTIONS), random, trainable=False, name="projection")
        # A row for each sample, sorted by its first projection.
        self.signatures = self.add_weight((size, _PROJECTIONS), "zeros", trainable=False, name="signatures")
        self.own_classes = self.add_weight((size, OWN_CLASSES), "zeros", trainable=False, name="own_classes")
        self.own_gains = self.add_weight((size, OWN_CLASSES), "zeros", trainable=False, name="own_gains")

    def embed_samples(self, features: Tensor) -> Tensor:
        return unit_length(self.preparation(features))

    def blank(self) -> ClassWeights:
        return super().blank() | dict.fromkeys(("offset", "number", "penalty"), ops.zeros(1))

    def score(self, samples: Tensor, classes: ClassWeights) -> Tensor:
        member, is_member = self._place_in_pool(samples)
        own, gains = ops.take(self.own_classes, member, axis=0), ops.take(self.own_gains, member, axis=0)
        scores, gains = super().score(samples, classes), ops.where(is_member[:, None], gains, 0.0)
        for rank in range(OWN_CLASSES):
            scores -= ops.where(ops.equal(own[:, rank, None], classes["number"]), gains[:, rank, None], 0.0)
        return scores

    def add(self, scores: Tensor, before: Subtotal, classes: ClassWeights) -> Tensor:
        def best(each: Tensor) -> Tensor:
            return ops.max(ops.where(classes["number"] > 0, each, _NEVER), axis=1, keepdims=True)

        old = before.scores - classes["penalty"]
        new = self.kept * old + scores + classes["offset"]
        return ops.where(classes["number"] > 0, new - best(new) + best(old) + classes["penalty"], before.scores)

    def holds(self, features: Tensor) -> Tensor:
        return self._place_in_pool(self.embed_samples(features))[1]

    def _place_in_pool(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        signature = ops.matmul(samples, self.projection)
        near = _count_below(self.signatures[:, 0], signature[:, 0])[:, None] + ops.arange(-_NEIGHBOURS, _NEIGHBOURS)
        near = ops.clip(near, 0, self.size - 1)
        apart = ops.max(ops.abs(ops.take(self.signatures, near, axis=0) - signature[:, None]), axis=2)
        least = ops.min(apart, axis=1, keepdims=True)
        return ops.min(ops.where(apart <= least, near, self.size - 1), axis=1), least[:, 0] < _SAME


def _count_below(ordered: Tensor, values: Tensor) -> Tensor:
    """A binary search, written out because ONNX and LiteRT have no `searchsorted`."""
    size, count = ordered.shape[0], ops.zeros_like(values, "int32")
    for bit in reversed(range(size.bit_length())):
        more = ops.minimum(count + 2**bit, size)
        count = ops.where(ops.take(ordered, more - 1, axis=0) < values, more, count)
    return count
