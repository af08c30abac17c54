"""Starts ICINESS as a linear model, by the construction in section 3.4 of its paper."""

import numpy as np
import scipy.optimize
import scipy.special
from keras import ops

from tfzsl.models.iciness import ICINESS


def start_as_linear(model: ICINESS, projection: np.ndarray, scale: float, bias: float) -> None:
    """Sets the weights so that the logit is `scale * (x @ projection) . a + bias`.

    The paper spends three squared units on each product. Two suffice, since `(u + a)^2 - (u - a)^2 = 4 u a`.
    Later layers pass those units through. Spare units keep their random inputs and start with no output.
    """
    rank = projection.shape[1]
    if model.activation != "square" or model.class_units or 2 * rank > min(model.fusion_units):
        raise ValueError("A linear start needs the square activation, no class network and two units for each product.")
    identity, used = np.eye(rank), slice(2 * rank)
    starts = [np.hstack([projection, projection]), np.hstack([identity, -identity])]
    starts += [np.eye(layer.kernel.shape[0], 2 * rank) for layer in model.later_layers[:-1]]
    for layer, start in zip([model.sample_half, model.class_half, *model.later_layers[:-1]], starts, strict=True):
        kernel = np.array(ops.convert_to_numpy(layer.kernel))
        kernel[:, used] = start
        layer.kernel.assign(kernel)
    first_bias = np.array(ops.convert_to_numpy(model.class_half.bias))
    first_bias[used] = 0
    model.class_half.bias.assign(first_bias)
    output = np.zeros(model.later_layers[-1].kernel.shape)
    output[used, 0] = np.repeat([scale / 4, -scale / 4], rank)
    model.later_layers[-1].set_weights([output, np.array([bias])])


def fit_scale_and_bias(products: np.ndarray, least_squares: bool) -> tuple[float, float]:
    """Fits the line from products `[samples, pairs]`, own class first, to whether the class is the sample's own."""
    matches = np.broadcast_to(np.arange(products.shape[1]) == 0, products.shape).ravel()
    deviation = float(products.std()) or 1.0
    design = np.stack([products.ravel() / deviation, np.ones(products.size)], axis=1)

    def cross_entropy(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ line
        # The small ridge keeps the slope finite when the pairs are separable.
        loss = np.mean(np.logaddexp(0, logits) - matches * logits) + 1e-4 * line @ line
        return loss, design.T @ (scipy.special.expit(logits) - matches) / len(logits) + 2e-4 * line

    if least_squares:
        slope, bias = np.linalg.lstsq(design, matches.astype(float))[0]
    else:
        slope, bias = scipy.optimize.minimize(cross_entropy, np.zeros(2), jac=True).x
    return float(slope / deviation), float(bias)
