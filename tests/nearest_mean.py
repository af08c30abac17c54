"""A classifier in NumPy with what a review asks of the real one, for tests that need thousands of reviews' steps."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax

from tfzsl.classifier.asking import Guesses
from tfzsl.data.rows import Rows
from tfzsl.review.answers.stored import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.session import Review
from tfzsl.review.teaching import KeptFeatures


@dataclass(frozen=True, eq=False)
class NearestMean:
    """A class's mean starts at its description, which counts as two photos."""

    described: dict
    width: int
    sharpness: float = 1.0
    labelled: dict = field(default_factory=dict)
    of_no_class: dict = field(default_factory=dict)
    photo_paths: dict = field(default_factory=dict)

    def __post_init__(self):
        names = tuple(dict.fromkeys([*self.described, *(name for name, _ in self.labelled.values())]))
        labels = [names.index(name) for name, _ in self.labelled.values()]
        examples = SimpleNamespace(digests=np.array(list(self.labelled), np.uint64), labels=np.array(labels, int))
        examples.features = np.reshape([row for _, row in self.labelled.values()], (-1, self.width))
        form = SimpleNamespace(
            width=self.width, extractor=None, all_readable=lambda _: ([], Rows(np.empty((0, 1))), np.empty(0))
        )
        vars(self).update(classes=SimpleNamespace(names=names, tower=None), examples=examples, input_format=form)

    def with_labelled(self, names, examples):
        given = zip(examples.digests.tolist(), examples.labels, examples.features, strict=True)
        return replace(self, labelled=self.labelled | {digest: (names[label], row) for digest, label, row in given})

    def without_examples(self, digests):
        gone = set(digests.tolist())
        return replace(self, labelled={digest: each for digest, each in self.labelled.items() if digest not in gone})

    def with_no_class(self, mapping):
        return replace(self, of_no_class=mapping)

    def with_heap(self, rows, digests):
        return self

    def renamed(self, names):
        labelled = {digest: (names.get(name, name), row) for digest, (name, row) in self.labelled.items()}
        return replace(self, described={names.get(n, n): row for n, row in self.described.items()}, labelled=labelled)

    def guesses(self, rows):
        names = self.classes.names
        sums = 2 * np.array([self.described.get(name, np.zeros(self.width)) for name in names], float)
        np.add.at(sums, self.examples.labels, self.examples.features)
        counts = np.bincount(self.examples.labels, minlength=len(names)) + [2 * (n in self.described) for n in names]
        means = sums / counts[:, None]
        chances = softmax(self.sharpness * (rows.read(slice(None)) @ means.T - (means**2).sum(axis=1) / 2), axis=1)
        best = np.argsort(-chances, axis=1)[:, :5]
        return Guesses(best, np.take_along_axis(chances, best, 1), np.zeros(len(best), bool))


def made_up(seed, photos, classes, spread=0.9, sharpness=1.0):
    """Returns a classifier with rough descriptions, a heap in random order, and each photo's true class."""
    random = np.random.default_rng(seed)
    centres, labels = spread * random.normal(size=(classes, 8)), random.integers(classes, size=photos)
    described = {f"class {at}": centre + 0.5 * random.normal(size=8) for at, centre in enumerate(centres)}
    rows = Rows((centres[labels] + random.normal(size=(photos, 8))).astype(np.float32))
    paths = [Path(f"/heap/{at}.jpg").absolute() for at in range(photos)]
    heap = Heap(paths, rows, random.integers(2**63, size=photos).astype(np.uint64))
    return NearestMean(described, 8, sharpness), heap, [f"class {label}" for label in labels]


def review_of(classifier, heap, folder=None, read=None, **options):
    answers = Answers(folder, classifier.classes.names)
    if folder:
        answers.begin()
    return Review(
        Learner(classifier, KeptFeatures(classifier, folder)), answers, read or (lambda: (heap, True)), **options
    )


def settle(review):
    while review.is_learning:
        review.learn_more()
    return review
