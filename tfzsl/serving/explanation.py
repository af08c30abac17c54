"""Says which attributes decide between a sample's two best classes."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tfzsl.errors import InputError
from tfzsl.serving.scorer import Scorer
from tfzsl.serving.storage import Parts


@dataclass(frozen=True)
class Reason:
    """One attribute, its value in each of the two classes, and how much of the top class's lead it gives."""

    attribute: str
    top_value: float
    runner_up_value: float
    effect: float


@dataclass(frozen=True)
class Explanation:
    """The reasons for `top` over `runner_up`, strongest first."""

    top: str
    runner_up: str
    reasons: list[Reason]


def explain(scorer: Scorer, parts: Parts, sample: tf.Tensor, pair: np.ndarray, count: int) -> Explanation:
    """Exchanges one attribute at a time between the two classes, and measures how far the lead falls."""
    classes = parts.classes
    if classes.encoder is not None and not (classes.text_width and classes.attribute_width):
        raise InputError("Explanations name attributes, and this classifier's class vectors come from text.")
    if len(pair) < 2:
        raise InputError("Explanations compare two classes, and there is only one to choose from.")
    top, runner_up = classes.vectors[pair]
    width, names = classes.attribute_width, [classes.names[index] for index in pair]
    has_examples = parts.examples is not None and np.isin(names, parts.examples.names).any()
    if has_examples or not (top[:width].any() and runner_up[:width].any()):
        return Explanation(names[0], names[1], [])  # Attributes are not what decides.
    differing = np.flatnonzero(top[:width] != runner_up[:width])
    # Row 0 exchanges nothing.
    exchanged = np.append(-1, differing)[:, None] == np.arange(len(top))
    variants = np.concatenate([np.where(exchanged, runner_up, top), np.where(exchanged, top, runner_up)])
    top_scores, runner_up_scores = scorer.scores(sample, scorer.embed_classes(variants)).reshape(2, -1)
    leads = top_scores - runner_up_scores
    # An exchange moves both classes, so it takes away twice the attribute's share of the lead.
    effects = (leads[0] - leads[1:]) / 2
    reasons = [
        Reason(
            classes.attributes[column] if classes.attributes else f"attribute {column + 1}",
            float(top[column]),
            float(runner_up[column]),
            float(effect),
        )
        for effect, column in sorted(zip(effects, differing, strict=True), reverse=True)[:count]
        if effect > 0
    ]
    return Explanation(names[0], names[1], reasons)
