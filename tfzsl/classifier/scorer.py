"""The sum of a classifier's terms. Validation, prediction and every export score through this."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from keras import ops, tree

from tfzsl.classifier import blocks
from tfzsl.classifier.terms.term import ClassWeights, Subtotal, Term
from tfzsl.data.classes import Sources, sources_at
from tfzsl.data.rows import BLOCK_ROWS, Rows
from tfzsl.evaluation.metrics import ScoredSamples, scored_samples
from tfzsl.keras_files import copy_of
from tfzsl.models.base import Tensor

HEAP = "heap"
ScoreTerm = Callable[[Term, Tensor, ClassWeights], Tensor]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Terms by name, in the order in which they are added, and each one's weights for a list of classes."""

    terms: dict[str, Term] = field(default_factory=dict)
    classes: dict[str, ClassWeights] = field(default_factory=dict)

    @classmethod
    def of(cls, terms: dict[str, Term], sources: Sources) -> Self:
        """Embeds described classes."""
        starts = range(0, max(len(sources["attributes"].present), 1), BLOCK_ROWS)
        parts = [cls(terms).embed_classes(sources_at(sources, slice(at, at + BLOCK_ROWS))) for at in starts]
        return cls(terms, _joined(parts))

    def __len__(self) -> int:
        return max(map(len, tree.flatten(self.classes)), default=1)

    def embed_classes(self, sources: Sources) -> dict[str, ClassWeights]:
        """Returns every term's weights. A class without any source gets blank ones."""
        sources = tree.map_structure(ops.convert_to_tensor, sources)
        is_described = ops.any(ops.stack([source.present for source in sources.values()]), axis=0)

        def chosen(own: Tensor, blank: Tensor) -> Tensor:
            return ops.where(ops.reshape(is_described, (-1, *[1] * (len(own.shape) - 1))), own, blank)

        return {
            name: tree.map_structure(chosen, term.embed_classes(sources), term.blank())
            for name, term in self.terms.items()
        }

    def subtotal(self, features: Tensor, score: ScoreTerm | None = None, own_gains: Tensor = None) -> Subtotal:
        """Adds up the terms, with plain Keras operations unless `score` runs each term in another way.

        `own_gains` is what members of the heap add to their own scores, and is taken off.
        """
        scores = baseline = before_heap = ops.zeros_like(features[:, :1])
        for name, term in self.terms.items():
            samples, classes, blank = term.embed_samples(features), self.classes[name], term.blank()
            own = score(term, samples, classes) if score else term.score(samples, classes)
            own = own - own_gains if name == HEAP and own_gains is not None else own
            scores = term.add(own, Subtotal(scores, baseline), classes)
            baseline = term.add(term.score(samples, blank), Subtotal(baseline, baseline), blank)
            before_heap = before_heap if name == HEAP else scores
        return Subtotal(scores, baseline, before_heap)

    def repays_xla(self, samples: int) -> bool:
        return any(blocks.repays_xla(term, samples * len(self)) for term in self.terms.values())

    def subtotals(self, rows: Rows, own_gains: Callable[[np.ndarray], Tensor] = lambda _: None) -> Iterator[Subtotal]:
        """Scores any number of samples, a block at a time."""
        score = partial(blocks.score_in_blocks, xla=self.repays_xla(len(rows)))
        loaded = type(self)(self.terms, tree.map_structure(ops.convert_to_tensor, self.classes))
        for features in rows.blocks(blocks.samples_in_block(len(self))):
            yield Subtotal(
                *map(np.asarray, loaded.subtotal(ops.convert_to_tensor(features), score, own_gains(features)))
            )

    def scores(self, rows: Rows) -> np.ndarray:
        """Returns `[samples, classes]` before the penalty, for few enough samples."""
        return np.concatenate([block.scores for block in self.subtotals(rows)])

    def best_classes(self, rows: Rows, labels: np.ndarray, seen: np.ndarray) -> ScoredSamples:
        return scored_samples((block.scores for block in self.subtotals(rows)), labels, seen)

    def with_term(self, name: str, term: Term, classes: ClassWeights, before: str | None = None) -> Self:
        """Replaces the term of that name, or adds it: last, or ahead of `before` if that is there."""
        order = list(self.terms)
        if name not in order:
            order.insert(order.index(before) if before in order else len(order), name)
        terms, weights = self.terms | {name: term}, self.classes | {name: classes}
        return type(self)({each: terms[each] for each in order}, {each: weights[each] for each in order})

    def without_terms(self, *names: str) -> Self:
        kept = [name for name in self.terms if name not in names]
        return type(self)({name: self.terms[name] for name in kept}, {name: self.classes[name] for name in kept})

    def take(self, classes: np.ndarray) -> Self:
        return type(self)(self.terms, tree.map_structure(lambda weights: weights[classes], self.classes))

    def appended(self, sources: Sources) -> Self:
        return type(self)(self.terms, _joined([self.classes, self.of(self.terms, sources).classes]))

    def set_average_class(self, classes: np.ndarray) -> None:
        """Makes the mean of some classes the one that stands for a class without a description."""
        for name, term in self.terms.items():
            term.average_class.assign(self.classes[name]["vector"][classes].mean(axis=0, keepdims=True))

    def averaged_anew(self, classes: np.ndarray) -> Self:
        """As `set_average_class`, on a copy of the terms."""
        scorer = type(self)({name: copy_of(term) for name, term in self.terms.items()}, self.classes)
        scorer.set_average_class(classes)
        return scorer


def _joined(parts: Iterable[dict[str, ClassWeights]]) -> dict[str, ClassWeights]:
    return tree.map_structure(lambda *weights: np.concatenate(weights), *parts)
