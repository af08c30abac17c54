"""The papers' loss terms. Each function returns one value for each sample."""

from keras import ops

from tfzsl.models.base import Tensor, unit_length

TRIPLET_MARGIN = 0.1
LABEL_SMOOTHING = 0.1


def squared_distance(first: Tensor, second: Tensor) -> Tensor:
    """SSAE's equations 1 and 2."""
    return ops.sum(ops.square(first - second), axis=-1)


def similarity_targets(own_vectors: Tensor, class_vectors: Tensor, temperature: float) -> Tensor:
    """SSAE's equations 3 and 4, on unit vectors. Softmax ignores a shift, so no mean is subtracted."""
    return ops.softmax(temperature * ops.einsum("nd,cd->nc", unit_length(own_vectors), unit_length(class_vectors)))


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """SSAE's equations 5 and 6."""
    return -ops.sum(targets * ops.log_softmax(logits), axis=-1)


# ICINESS's losses take `[samples, pairs]` arrays: logits, 1 where the class is the sample's own, and pair weights.


def pair_cross_entropy(logits: Tensor, matches: Tensor, weights: Tensor) -> Tensor:
    """ICINESS's equation 2, averaged over a sample's pairs. It works on logits because sigmoids saturate."""
    return _weighted_mean(ops.softplus(logits) - matches * logits, weights)


def pair_regression(logits: Tensor, matches: Tensor, weights: Tensor) -> Tensor:
    """ICINESS's squared error on the output before the sigmoid, averaged over a sample's pairs."""
    return _weighted_mean(ops.square(matches - logits), weights)


def pair_triplet(logits: Tensor, matches: Tensor, weights: Tensor) -> Tensor:
    """ICINESS's equation 3, summed over a sample's other classes."""
    scores = ops.sigmoid(logits)
    own = ops.sum(scores * matches, axis=-1, keepdims=True)
    return ops.sum(weights * (1 - matches) * ops.relu(scores - own + TRIPLET_MARGIN), axis=-1)


def hardest_pairs(logits: Tensor, matches: Tensor, negatives: int) -> Tensor:
    """Returns pair weights of 1 for the own class and the `negatives` others that score highest, and 0 elsewhere."""
    count = logits.shape[-1]
    _, hardest = ops.top_k(ops.where(matches > 0, -float("inf"), logits), min(negatives, count - 1))
    return matches + ops.sum(ops.one_hot(hardest, count), axis=1)


def smoothed_softmax(logits: Tensor, matches: Tensor) -> Tensor:
    """Smoothing keeps a fine-tuned backbone from collapsing each seen class to a point."""
    return soft_cross_entropy(logits, (1 - LABEL_SMOOTHING) * matches + LABEL_SMOOTHING / logits.shape[-1])


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return ops.sum(values * weights, axis=-1) / ops.sum(weights, axis=-1)


PAIR_LOSSES = {"cross_entropy": pair_cross_entropy, "triplet": pair_triplet, "regression": pair_regression}
