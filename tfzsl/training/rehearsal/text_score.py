"""Chooses how much of the backbone's own image-text score is added to a model's."""

from dataclasses import replace

import numpy as np

from tfzsl.data.folds import Samples
from tfzsl.evaluation.metrics import scored_samples
from tfzsl.evaluation.softmax_fit import FREE, POSITIVE, ZERO, Episode, even_groups, fit_weights
from tfzsl.models.preparation.sources import TextScore
from tfzsl.recipes.preparing import sources_of
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network
from tfzsl.training.rehearsal.stage import Rehearsal, embedded_classes, score_matrix, thinned
from tfzsl.training.validation import Selection, Validator, mean_figures, spread_probe

TEXTS = ("name", "description")
# Of the two cosines, where there is nothing to validate on.
_UNVALIDATED_SHARES = (0.75, 0.25)
# Even a model that validates as useless keeps a trace, since the weights are multiples of its score.
_LEAST_MODEL_WEIGHT = 0.05


def with_chosen_text(selection: Selection, settings: Settings) -> Selection:
    """Adds the text score to the rehearsed networks, and scores the folds again with it."""
    episodes, units = [], []
    alone: dict[str, list] = {text: [] for text in TEXTS}
    for rehearsal in selection.rehearsals:
        held_out, network = thinned(rehearsal.fold.held_out), rehearsal.network
        features, labels, seen = held_out.rows.read(slice(None)), held_out.labels, held_out.seen
        texts = [_cosines(features, held_out, shares) for shares in np.eye(2)]
        units.append(_unit(network, rehearsal.fold.fitting, settings))
        own = score_matrix(network, features, embedded_classes(network, held_out.vectors)) / units[-1]
        episodes.append(
            Episode([*texts, own, seen * float(settings.learns)], labels, even_groups(labels, seen[labels]))
        )
        for text, scores in zip(TEXTS, texts, strict=True):
            alone[text].append(scored_samples(scores, labels, seen))
    given = [text for text in TEXTS if text in sources_of(selection.rehearsals[0].fold.fitting)]
    bounds = [POSITIVE, POSITIVE if "description" in given else ZERO, POSITIVE, FREE]
    *weights, own_weight, _ = fit_weights(episodes, bounds)
    if settings.learns:
        weights = [weight / max(own_weight, _LEAST_MODEL_WEIGHT) for weight in weights]
    else:
        weights = [weight / sum(weights) for weight in weights] if any(weights) else list(_UNVALIDATED_SHARES)
    rehearsals = [
        Rehearsal(each.fold, _with_weights(each.network, each.fold.fitting, unit * np.array(weights)))
        for each, unit in zip(selection.rehearsals, units, strict=True)
    ]
    unpenalised = replace(settings, penalty=0.0)
    found = {
        text: {"weight": float(weight), "alone": mean_figures(alone[text], unpenalised)}
        for text, weight in zip(TEXTS, weights, strict=True)
        if text in given
    }
    scored_folds = [Validator(each.network, each.fold.held_out, settings).score() for each in rehearsals]
    spreads = [spread_probe(each.network, each.fold.fitting, settings).score_spread() for each in rehearsals]
    sources = {"text_score": found, "together": mean_figures(scored_folds, settings)}
    if settings.learns:
        sources["without_text_score"] = mean_figures(selection.scored_folds[: len(rehearsals)], settings)
    return replace(selection, scored_folds=scored_folds, spreads=spreads, rehearsals=rehearsals, sources=sources)


def with_text_score(network: Network, samples: Samples, selection: Selection, settings: Settings) -> Network:
    """Returns the refitted network with the chosen weights, on the scale of its own scores."""
    if found := selection.sources.get("text_score"):
        weights = [found.get(text, {"weight": 0.0})["weight"] for text in TEXTS]
    else:
        weights = list(_UNVALIDATED_SHARES) if not settings.learns else [0.0, 0.0]
    return _with_weights(network, samples, _unit(network, samples, settings) * np.array(weights))


def _unit(network: Network, fitting: Samples, settings: Settings) -> float:
    if not settings.learns:
        return 1.0
    return spread_probe(network, fitting, replace(settings, sigmoid_scores=False)).score_spread() or 1.0


def _cosines(features: np.ndarray, samples: Samples, shares: np.ndarray) -> np.ndarray:
    layer = _layer(samples.text_width, shares)
    return np.asarray(layer.embed_features(features)) @ np.transpose(layer.embed_vectors(samples.vectors))


def _with_weights(network: Network, samples: Samples, weights: np.ndarray) -> Network:
    return network.with_parts(text_score=_layer(samples.text_width, weights) if weights.any() else None)


def _layer(width: int, weights: np.ndarray) -> TextScore:
    layer = TextScore(width)
    layer.name_and_description.assign(weights)
    return layer
