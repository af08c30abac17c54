"""Chooses how much of the backbone's own image-text score is added to a model's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.text import TextTerm
from tfzsl.data.classes import sources_at
from tfzsl.data.folds import Samples
from tfzsl.evaluation.metrics import even_groups, scored_samples
from tfzsl.evaluation.softmax_fit import FREE, POSITIVE, ZERO, Choices, fit_weights
from tfzsl.recipes.preparing import learnable
from tfzsl.recipes.settings import Settings
from tfzsl.training.cross_validation import (
    Selection,
    cross_validate,
    figures_of,
    for_one_table,
    mean_figures,
    reliance_on,
    score_scale,
)

TEXTS = ("name", "description")
# Of the two cosines, where there is nothing to validate on.
_UNVALIDATED_SHARES = (0.75, 0.25)
# Even a model that validates as useless keeps a trace, since the weights are multiples of its score.
_LEAST_MODEL_WEIGHT = 0.05


def with_chosen_text(selection: Selection, settings: Settings) -> Selection:
    """Fits the weights of the two cosines by maximum likelihood, and scores the folds again with them."""
    results, choices, alone = selection.results, [], []
    if "name" not in results[0].fold.fitting.sources:
        return selection
    has_model = "model" in results[0].scorer.terms
    for result in results:
        held_out, model = for_one_table(result.fold.held_out), result.scorer.without_terms("text", "sigmoid")
        rows, labels, seen = held_out.rows, held_out.labels, held_out.seen
        texts = [with_text_term(Scorer(), held_out, shares).scores(rows) for shares in np.eye(2).tolist()]
        own = [model.scores(rows) / score_scale(model, result.fold.fitting), seen * 1.0] if has_model else []
        choices.append(Choices([*texts, *own], labels, even_groups(labels, seen[labels])))
        alone.append([scored_samples([scores], labels, seen) for scores in texts])
    fitting = results[0].fold.fitting
    given = learnable(sources_at(fitting.sources, fitting.seen))
    fitted = fit_weights(
        choices, [POSITIVE, POSITIVE if "description" in given else ZERO, *[POSITIVE, FREE] * has_model]
    )
    if has_model:
        # Among a few held-out classes a weak model looks good, so where names do as well, they are the safe choice.
        names_do = mean_figures([each[0] for each in alone], 0.0)["t1"] >= figures_of(results, settings)["t1"]
        fitted[2] *= reliance_on(results) if names_do else 1
        weights = (fitted[:2] / max(fitted[2], _LEAST_MODEL_WEIGHT)).tolist()
    else:
        weights = (fitted / fitted.sum()).tolist() if fitted.any() else _UNVALIDATED_SHARES
    scorers = {result.fold.number: with_text_term(result.scorer, result.fold.fitting, weights) for result in results}
    together = cross_validate(lambda fold: (scorers[fold.number], None), [result.fold for result in results])
    found = {
        text: {"weight": weight, "alone": mean_figures(scored, 0.0)}
        for text, weight, scored in zip(TEXTS, weights, zip(*alone, strict=True), strict=True)
        if text in given
    }
    sources = {"text_score": found, "together": figures_of(together, settings)}
    sources |= {"without_text_score": figures_of(results, settings)} if has_model else {}
    return replace(selection, results=together, sources=sources)


def as_chosen(scorer: Scorer, samples: Samples, selection: Selection) -> Scorer:
    """Adds the text term to a model that was fitted after validation."""
    if not (found := selection.sources.get("text_score")):
        return scorer
    return with_text_term(scorer, samples, [found.get(text, {"weight": 0.0})["weight"] for text in TEXTS])


def with_text_term(scorer: Scorer, fitting: Samples, weights: Sequence[float] = _UNVALIDATED_SHARES) -> Scorer:
    """The weights are in units of the model's `score_scale`."""
    if not any(weights):
        return scorer
    scale = score_scale(scorer.without_terms("text", "sigmoid"), fitting)
    term = TextTerm(fitting.sources["name"].vectors.shape[1], *(scale * weight for weight in weights))
    return scorer.with_term("text", term, Scorer.of({"text": term}, fitting.sources).classes["text"], before="sigmoid")
