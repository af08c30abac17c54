"""Simulated reviews of `train/`, from names alone: the learning curve, the intervals and the suspects."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tfzsl
from benchmarking.labelled import regression_answers
from tfzsl.review.answers import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.session import Review

Row = dict[str, Any]
_CURVES = ("review", "random questions", "names alone", "logistic regression")
_ANSWERS_FOR_EACH_CLASS = (0, 0.25, 0.5, 1, 1.5, 2, 3)


class Trial:
    def __init__(self, folder: Path, backbone: str) -> None:
        names = sorted(path.name for path in (folder / "train").iterdir() if path.is_dir())
        self.base = tfzsl.train("names", classes=names, backbone=backbone)
        self.heap, self._test = (Heap.read(self.base, sorted(folder.glob(f"{part}/*/*"))) for part in ("train", "test"))
        self._truth = [path.parent.name for path in self.heap.paths]

    def curve(self, draws: int) -> Iterator[Row]:
        """Every answer counts, the random checks too. The classifier relearns after each."""
        reviews = [Review(self.base, self.heap, Answers(), {}, seed) for seed in range(draws)]
        orders = [np.random.default_rng(seed).permutation(len(self.heap)) for seed in range(draws)]
        for count in (round(share * len(self.base.classes)) for share in _ANSWERS_FOR_EACH_CLASS):
            figures = []
            for review, order in zip(reviews, orders, strict=True):
                while len(review.standing.answered) < count:
                    _answer(review)
                    review.relearn()
                at_random = {photo: self._truth[photo] for photo in order[:count].tolist()}
                learnt = (
                    review.learner.learn(review.standing.labels()),
                    review.learner.learn({**at_random}),
                    self.base,
                )
                figures.append([*map(self._on_test, learnt), self._regression(at_random), _share_right(review)])
            means = (100 * np.mean(figures, axis=0)).tolist()
            yield {"answers": count} | dict(zip((*_CURVES, "heap right, in the review"), means, strict=True))

    def intervals(self, draws: int) -> Iterator[Row]:
        """Each review has a random 60% of the photos, and ends after 30 to 160 answers. It relearns after every 20."""
        outcomes = []
        for seed in range(draws):
            random, whole = np.random.default_rng(seed), self.heap
            kept = np.sort(random.permutation(len(whole))[: len(whole) * 3 // 5])
            heap = Heap([whole.paths[photo] for photo in kept], whole.rows.take(kept), whole.digests[kept])
            review, answers = Review(self.base, heap, Answers(), {}, seed), int(random.integers(30, 161))
            while (given := len(review.standing.answered)) < answers or review.accuracy() is None:
                _answer(review)
                if given % 20 == 19:
                    review.relearn()
            review.relearn()
            stated, true = review.accuracy(), _share_right(review)
            assert stated is not None
            outcomes.append([stated.low <= true <= stated.high, stated.share - true, stated.high - stated.low])
        held, error, width = (100 * np.mean(outcomes, axis=0)).tolist()
        yield {"reviews": draws, "held the truth, %": held, "stated less true, points": error, "mean width": width}

    def suspects(self, draws: int) -> Iterator[Row]:
        learner, names, found = Learner(self.base, self.heap), self.base.classes.names, []
        for seed in range(draws):
            random, labels = np.random.default_rng(seed), dict[int, str | None](enumerate(self._truth))
            swapped = random.permutation(len(labels))[: len(labels) // 20].tolist()
            labels |= {at: str(random.choice([name for name in names if name != labels[at]])) for at in swapped}
            first = [each for each in learner.suspects(labels)[: len(labels) // 10] if each.photo in swapped]
            mended = sum(each.suggested == self._truth[each.photo] for each in first)
            found.append([len(first) / len(swapped), mended / len(swapped)])
        means = (100 * np.mean(found, axis=0)).tolist()
        yield {"swapped labels in the first tenth, %": means[0], "and with the true class suggested, %": means[1]}

    def _on_test(self, classifier: tfzsl.Classifier) -> float:
        return self._right(np.ravel(classifier.predict(self._test.rows.read(slice(None)), 1).classes))

    def _regression(self, labels: dict[int, str]) -> float:
        if len(set(labels.values())) < 2:
            return np.nan
        features, names = self.heap.rows.read(np.array(list(labels))), np.array(list(labels.values()))
        return self._right(regression_answers(features, names, self._test.rows.read(slice(None))))

    def _right(self, answers: np.ndarray) -> float:
        return float(np.mean(answers == [path.parent.name for path in self._test.paths]))


def _answer(review: Review) -> None:
    question = review.question()
    assert question is not None
    review.answer([question.photo], question.how, "class", review.heap.paths[question.photo].parent.name)


def _share_right(review: Review) -> float:
    pairs = ((name, photo) for name, photos in review.sorted_heap().items() for photo in photos)
    return sum(review.heap.paths[photo].parent.name == name for name, photo in pairs) / len(review.heap)


def plot(rows: list[Row], path: Path) -> None:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, style in zip(_CURVES, ("o-", "s-", "--", "^-"), strict=True):
        axes.plot([row["answers"] for row in rows], [row[name] for row in rows], style, label=name)
    axes.set(xlabel="answers", ylabel="accuracy on the test photos, %")
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
