"""Says why a sample got its class: what gave the margin, which attributes and photos, and where in the photo."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfzsl.backbones import heat_maps as backbone_maps
from tfzsl.classifier.inputs import digests_of
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.classes import Source, sources_at
from tfzsl.data.names import ClassIndex
from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.learning.space import unit

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier


@dataclass(frozen=True)
class Reason:
    """One attribute, its value in each of the two classes, and how much of the top class's margin it gives."""

    attribute: str
    top_value: float
    runner_up_value: float
    effect: float


@dataclass(frozen=True)
class Similar:
    """A labelled photo, where it was last seen if that is known, and the cosine of its features with the input's."""

    digest: int
    path: str | None
    cosine: float


@dataclass(frozen=True)
class Explanation:
    """Why `top` and not `runner_up`.

    Attributes:
        reasons: Strongest first.
        shares: What the `name`, the `attributes` and the `photos` add to the difference of the two scores.
        similar: For each of the two classes, its labelled photos that are most like the input.
    """

    top: str
    runner_up: str
    reasons: list[Reason]
    shares: dict[str, float]
    similar: dict[str, list[Similar]]


def explain(classifier: "Classifier", rows: Rows, count: int, unseen_only: bool) -> list[Explanation]:
    ranked, names = classifier.ranked(classifier.ranker(2, unseen_only), rows, 2), classifier.classes.names
    if ranked["indices"].shape[1] < 2:
        raise InputError("Explanations compare two classes, and there is only one to choose from.")
    labelled, explanations = cache(partial(_labelled, classifier)), []
    samples = (sample for block in rows.blocks() for sample in block)
    for sample, pair, scores in zip(samples, ranked["indices"], ranked["scores"], strict=True):
        similar = {}
        for label in pair.tolist():
            digests, points = labelled(label)
            nearest = sorted(zip((points @ unit(sample)).tolist(), digests, strict=True), reverse=True)[:count]
            similar[names[label]] = [
                Similar(each, classifier.photo_paths.get(each), cosine) for cosine, each in nearest
            ]
        reasons, shares = _reasons(classifier, sample, pair)[:count], _shares(classifier, sample, pair, scores)
        explanations.append(Explanation(names[pair[0]], names[pair[1]], reasons, shares, similar))
    return explanations


def heat_maps(classifier: "Classifier", photos: Any, classes: Any) -> list[np.ndarray]:
    images, backbone, ranker = (
        classifier.input_format.read(photos, "photos"),
        classifier.input_format.backbone,
        classifier.ranker(),
    )
    if backbone is None or isinstance(images, Rows):
        raise InputError("Heat maps need photos, and a classifier that reads photos. Give no feature rows.")
    names = [classes] * len(images) if isinstance(classes, str) else classes
    if names is not None and (np.shape(names) != (len(images),) or not all(isinstance(each, str) for each in names)):
        raise InputError(f"classes: cannot be used. Give a class's name, or one for each of the {len(images)} photos.")
    chosen = (
        None if names is None else ClassIndex(classifier.classes.names, "the classifier").rows(list(names), "classes")
    )

    def above_the_mean(features: tf.Tensor, places: slice) -> tf.Tensor:
        scores = ranker.scorer.subtotal(features).scores - ranker.penalties
        columns = tf.argmax(scores, axis=1) if chosen is None else np.asarray(chosen)[places]
        return tf.gather(scores, columns, batch_dims=1) - tf.reduce_mean(scores, axis=1)

    return backbone_maps.heat_maps(backbone, images, above_the_mean)


def _labelled(classifier: "Classifier", label: int) -> tuple[list[int], np.ndarray]:
    """Returns a class's examples, and those of its training photos that are still where they were."""
    examples, paths = classifier.examples.take(classifier.examples.labels == label), classifier.photo_paths
    digests, features = examples.digests.tolist(), examples.features
    if classifier.trained_on and classifier.takes_images:
        trained = np.setdiff1d(
            classifier.trained_on.digests[classifier.trained_on.labels == label], classifier.examples.digests
        )
        files = {digest: Path(paths[digest]) for digest in trained.tolist() if digest in paths}
        if files := {
            digest: file for digest, file in files.items() if file.is_file() and digests_of([file])[0] == digest
        }:
            digests, features = (
                digests + list(files),
                np.concatenate([features, classifier.features(list(files.values()))]),
            )
    return digests, unit(features)


def _shares(classifier: "Classifier", sample: np.ndarray, pair: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    scorer, margin = classifier.scorer.take(pair), float(scores[0] - scores[1])
    kept = {name: weights["kept"] for name, weights in scorer.classes.items() if "kept" in weights}
    signed = np.prod([[1, -1], classifier.classes.is_described[pair], *kept.values()], axis=0)

    def margin_of(terms: Scorer, penalty: float = 0.0) -> float:
        own, baseline, _ = next(terms.subtotals(Rows(sample[None])))
        return float(signed @ (own - baseline - penalty * classifier.seen[pair])[0])

    described = (
        margin_of(scorer.without_terms(*kept), classifier.start.penalty) if classifier.start and kept else margin
    )
    shares = {"name": described} if "text" in scorer.terms else {}
    if "model" in scorer.terms:
        shares = {name: margin_of(scorer.without_terms(*scorer.terms.keys() - {"text"})) for name in shares}
        # A model that has no attributes to read has learnt from the names.
        source = "attributes" if classifier.classes.vectors.size else "name"
        shares[source] = described - sum(share for name, share in shares.items() if name != source)
    return shares | ({"photos": margin - described} if kept else {})


def _reasons(classifier: "Classifier", sample: np.ndarray, pair: np.ndarray) -> list[Reason]:
    """Exchanges one attribute at a time between the two classes, and measures how far the margin falls."""
    classes, terms = classifier.classes, classifier.description.terms
    if classes.encoder is not None or "model" not in terms or not classes.sources["attributes"].present[pair].all():
        return []
    top, runner_up = classes.vectors[pair]
    differing = np.flatnonzero(top != runner_up)
    # Row 0 exchanges nothing.
    exchanged = np.append(-1, differing)[:, None] == np.arange(len(top))
    variants = np.concatenate([np.where(exchanged, runner_up, top), np.where(exchanged, top, runner_up)])
    sources = sources_at(classes.sources, np.repeat(pair, len(exchanged)))
    sources["attributes"] = Source(variants, sources["attributes"].present)
    scores = Scorer.of({"model": terms["model"]}, sources).scores(Rows(sample[None])).reshape(2, -1)
    margins = scores[0] - scores[1]
    # An exchange moves both classes, so it takes away twice the attribute's share of the margin.
    effects = (margins[0] - margins[1:]) / 2
    return [
        Reason(
            classes.attributes[column] if classes.attributes else f"attribute {column + 1}",
            float(top[column]),
            float(runner_up[column]),
            float(effect),
        )
        for effect, column in sorted(zip(effects, differing, strict=True), reverse=True)
        if effect > 0
    ]
