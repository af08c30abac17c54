"""Weighs several scores so that the softmax of their sum best predicts the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

# Keeps the weights finite when validation makes no mistake. It counts as much as a thousandth of a sample.
_PRIOR = 1e-3
Bounds = Sequence[tuple[float | None, float | None]]
POSITIVE, ZERO, FREE = (0.0, None), (0.0, 0.0), (None, None)


@dataclass(frozen=True, eq=False)
class Choices:
    """Samples that choose among one list of classes.

    Attributes:
        terms: The scores to weigh, each broadcastable to `[samples, classes]`.
        labels: `[samples]`, each sample's column.
        weights: `[samples]`, how much each counts.
    """

    terms: Sequence[np.ndarray]
    labels: np.ndarray
    weights: np.ndarray


def fit_weights(choices: Sequence[Choices], bounds: Bounds) -> np.ndarray:
    """Returns the weight of each term, by maximum likelihood."""
    stacks = [np.stack(np.broadcast_arrays(*each.terms)).astype(np.float32) for each in choices]
    for stack in stacks:
        stack -= stack.mean(axis=2, keepdims=True)
    sizes = np.sqrt(np.mean([np.mean(stack.astype(np.float64) ** 2, axis=(1, 2)) for stack in stacks], axis=0))
    sizes = np.where(sizes > 0, sizes, 1)
    prior = _PRIOR / np.mean([len(each.labels) for each in choices])

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = 0.0, np.zeros(len(scaled))
        for each, stack in zip(choices, stacks, strict=True):
            logits = np.tensordot((scaled / sizes).astype(np.float32), stack, 1)
            logits -= logits.max(axis=1, keepdims=True)
            chances, own = np.exp(logits), (np.arange(len(logits)), each.labels)
            totals = chances.sum(axis=1)
            loss += each.weights @ (np.log(totals) - logits[own])
            chances *= (each.weights / totals)[:, None]
            chances[own] -= each.weights
            gradient += np.tensordot(stack, chances.astype(np.float32), 2) / sizes
        return loss / len(choices) + prior * scaled @ scaled / 2, gradient / len(choices) + prior * scaled

    return np.asarray(minimize(loss_and_gradient, np.zeros(len(sizes)), jac=True, bounds=bounds).x / sizes)
