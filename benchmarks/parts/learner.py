"""What the learner makes of names, examples and a heap, on files of SigLIP `features`, `labels` and `names`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import tfzsl
from tfzsl.data.rows import Rows

Figures = dict[str, float]


class Half:
    """One set of photos, whose classes are each halved at random into photos to learn from and to test on."""

    def __init__(self, file: Path, by_name: tfzsl.Classifier, seed: int) -> None:
        stored, self.by_name, self._random = np.load(file), by_name, np.random.default_rng(seed)
        self.features, self.labels, self.names = stored["features"].astype("f"), stored["labels"], stored["names"]
        self.classes = np.arange(len(self.names))
        shuffled = [self._random.permutation(np.flatnonzero(self.labels == label)) for label in self.classes]
        self._given = [own[: len(own) // 2] for own in shuffled]
        self.given = np.concatenate(self._given)
        self.tested = np.setdiff1d(np.arange(len(self.labels)), self.given)
        self.third = self._random.permutation(self.classes)[: len(self.classes) // 3]
        self.at_random = self._random.permutation(self.given)[: 2 * len(self.classes)]

    def each(self, count: int, classes: np.ndarray | None = None) -> np.ndarray:
        return np.concatenate([self._given[label][:count] for label in (self.classes if classes is None else classes)])

    def taught(self, photos: np.ndarray) -> tfzsl.Classifier:
        labels = self.labels[photos]
        return self.by_name.with_examples(
            {str(self.names[at]): self.features[photos[labels == at]] for at in set(labels)}
        )

    def accuracy(self, classifier: tfzsl.Classifier, photos: np.ndarray | None = None) -> float:
        return 100 * float(self.is_right(classifier, self.tested if photos is None else photos).mean())

    def is_right(self, classifier: tfzsl.Classifier, photos: np.ndarray) -> np.ndarray:
        return np.ravel(classifier.predict(self.features[photos], 1).classes) == self.names[self.labels[photos]]


def accuracies(half: Half, _: list[np.ndarray]) -> Figures:
    one, names, of_third = half.each(1), half.by_name, np.flatnonzero(np.isin(half.labels, half.third))
    worst = min(half.classes, key=lambda at: half.accuracy(names, half.given[half.labels[half.given] == at]))
    of_worst, mended = half.tested[half.labels[half.tested] == worst], half.taught(half.each(5, np.array([worst])))
    with_heap = half.taught(one).with_unlabelled(half.features[np.setdiff1d(half.given, one)])
    adapted = names.with_unlabelled(half.features[of_third])
    return {
        "names alone": half.accuracy(names),
        "1 example a class": half.accuracy(half.taught(one)),
        "4 a class": half.accuracy(half.taught(half.each(4))),
        "the whole half": half.accuracy(half.taught(half.given)),
        "twice as many random photos as classes": half.accuracy(half.taught(half.at_random)),
        "1 a class, and the rest as a heap": half.accuracy(with_heap),
        "4 each for a third of the classes": half.accuracy(half.taught(half.each(4, half.third))),
        "points gained on a heap of a third of the classes": half.accuracy(adapted, of_third)
        - half.accuracy(names, of_third),
        "5 of the worst class: points gained on it": half.accuracy(mended, of_worst) - half.accuracy(names, of_worst),
        "the same, on all classes": half.accuracy(mended) - half.accuracy(names),
    }


def sureness(half: Half, others: list[np.ndarray]) -> Figures:
    figures: Figures = {}
    for count in (1, 4, 16):
        classifier, own = half.taught(half.each(count)), half.features[half.tested]
        is_right, is_sure, answer = (
            half.is_right(classifier, half.tested),
            _is_sure(classifier, own),
            classifier.predict(own, 1, reject=0.05),
        )
        assert answer.probabilities is not None and answer.unknown is not None
        shares = {
            "mean confidence less accuracy": answer.probabilities.mean() - is_right.mean(),
            "sure": is_sure.mean(),
            "right among the sure": is_right[is_sure].mean() if is_sure.any() else np.nan,
            "lost to --reject 0.05": answer.unknown.mean(),
            "own heaps called strange": classifier.strangeness(Rows(own)) is not None,
            "sure in another set, at most": max(_is_sure(classifier, other).mean() for other in others),
        }
        figures |= {f"{count} a class: {name}": 100 * float(share) for name, share in shares.items()}
    return figures


def table(folder: Path, measure: Callable[[Half, list[np.ndarray]], Figures], draws: int) -> Iterator[list[str]]:
    """Yields the headings, then a row for each figure: its mean over the draws for each set, and over the sets."""
    files, found = sorted(folder.glob("*.npz")), defaultdict[str, list[float]](list)
    for file in files:
        by_name = tfzsl.train("names", classes=np.load(file)["names"].tolist())
        others = [np.load(other)["features"].astype("f") for other in files if other != file]
        for seed in range(draws):
            for name, value in measure(Half(file, by_name, seed), others).items():
                found[name].append(value)
    yield ["%", *(file.stem for file in files), "mean"]
    for name, values in found.items():
        by_set = np.ma.masked_invalid(values).reshape(len(files), draws).mean(axis=1)
        yield [name, *("" if each is np.ma.masked else f"{each:.1f}" for each in (*by_set, by_set.mean()))]


def _is_sure(classifier: tfzsl.Classifier, features: np.ndarray) -> np.ndarray:
    """As `sort` has it by default."""
    answer = classifier.predict(features, 1, reject=0.05)
    assert answer.probabilities is not None and answer.unknown is not None
    is_measured = classifier.sure_above is not None and classifier.strangeness(Rows(features)) is None
    return is_measured & ~answer.unknown & (answer.probabilities[:, 0] >= (classifier.sure_above or 1))
