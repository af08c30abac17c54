"""Says which attributes decide between a sample's two best classes."""

from dataclasses import dataclass

import numpy as np

from tfzsl.classifier.scorer import Scorer
from tfzsl.data.classes import ClassTable, Source, sources_at
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError


@dataclass(frozen=True)
class Reason:
    """One attribute, its value in each of the two classes, and how much of the top class's margin it gives."""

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


def explain(scorer: Scorer, classes: ClassTable, sample: np.ndarray, pair: np.ndarray, count: int) -> Explanation:
    """Exchanges one attribute at a time between the two classes, and measures how far the margin falls."""
    if classes.encoder is not None or not classes.vectors.size:
        raise InputError("Explanations name attributes, and this classifier's class vectors come from text.")
    if len(pair) < 2:
        raise InputError("Explanations compare two classes, and there is only one to choose from.")
    (top, runner_up), names = classes.vectors[pair], [classes.names[index] for index in pair]
    if "model" not in scorer.terms or not classes.sources["attributes"].present[pair].all():
        return Explanation(names[0], names[1], [])  # Attributes are not what decides.
    differing = np.flatnonzero(top != runner_up)
    # Row 0 exchanges nothing.
    exchanged = np.append(-1, differing)[:, None] == np.arange(len(top))
    variants = np.concatenate([np.where(exchanged, runner_up, top), np.where(exchanged, top, runner_up)])
    sources = sources_at(classes.sources, np.repeat(pair, len(exchanged)))
    sources["attributes"] = Source(variants, sources["attributes"].present)
    scores = Scorer.of({"model": scorer.terms["model"]}, sources).scores(Rows(sample[None])).reshape(2, -1)
    margins = scores[0] - scores[1]
    # An exchange moves both classes, so it takes away twice the attribute's share of the margin.
    effects = (margins[0] - margins[1:]) / 2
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
