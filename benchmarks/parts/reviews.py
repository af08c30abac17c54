"""Simulated reviews of `train/`, from names alone: the learning curve, the intervals and the suspects."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import tfzsl
from benchmarks.parts.labelled import regression_answers
from tfzsl.review.answers.stored import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.session import Review
from tfzsl.review.teaching import KeptFeatures

Row = dict[str, Any]
_CURVES = ("review", "random questions", "names alone", "logistic regression")
_ANSWERS_FOR_EACH_CLASS = (0, 0.25, 0.5, 1, 1.5, 2, 3)
_ANSWERS_BETWEEN_LEARNING = 25


class Kind(NamedTuple):
    """A review of some photos: hard questions that are skipped, then usual questions, then only random checks."""

    photos: int | None = None
    skips: int = 0
    questions: int = 0
    checks: int = 0
    has_two_classes: bool = False


_KINDS = {
    "150 answers, 30 of them checks": Kind(questions=150),
    "30 checks alone": Kind(checks=30),
    "40 skips, then 60 checks": Kind(skips=40, checks=60),
    "100 checks of 150 photos": Kind(150, checks=100),
    "130 answers of 150 photos": Kind(150, questions=130),
    "two classes, 100 answers": Kind(questions=100, has_two_classes=True),
}


class Simulated:
    """A review whose person answers truthfully. The order of its checks follows from `seed`."""

    def __init__(self, base: tfzsl.Classifier, whole: Heap, truth: list[str], seed: int, photos: int | None = None):
        order = np.random.default_rng(seed).permutation(len(whole))[:photos]
        heap = Heap([whole.paths[photo] for photo in order], whole.rows.take(order), whole.digests[order])
        self.truth = [truth[photo] for photo in order]
        self.review = Review(Learner(base, KeptFeatures(base, None)), Answers(), lambda: (heap, True))

    def answer(self, only_checks: bool = False, skips: bool = False) -> None:
        question = self.review.question(only_checks)
        assert question is not None
        verdict: Any = "skipped" if skips and question.how == "asked" else "class"
        self.review.answer([question.photo], question.how, verdict, self.truth[question.photo])

    def label(self, labels: dict[int, str]) -> None:
        for name in set(labels.values()):
            self.review.answer([photo for photo in labels if labels[photo] == name], "picked", "class", name)
        self.review.learn_answers()

    def share_right(self) -> float:
        pairs = ((name, photo) for name, photos in self.review.sorted_heap().items() for photo in photos)
        return sum(self.truth[photo] == name for name, photo in pairs) / len(self.truth)


class Trial:
    def __init__(self, folder: Path, backbone: str) -> None:
        names = sorted(path.name for path in (folder / "train").iterdir() if path.is_dir())
        self.base = tfzsl.train("names", classes=names, backbone=backbone)
        self.heap, self._test = (Heap.read(self.base, sorted(folder.glob(f"{part}/*/*"))) for part in ("train", "test"))
        self._truth = [path.parent.name for path in self.heap.paths]

    def curve(self, draws: int) -> Iterator[Row]:
        """Every answer counts, the random checks too. The classifier relearns after each."""
        pairs = [[Simulated(self.base, self.heap, self._truth, seed) for _ in range(2)] for seed in range(draws)]
        for count in (round(share * len(self.base.classes)) for share in _ANSWERS_FOR_EACH_CLASS):
            figures = []
            for asked, at_random in pairs:
                while len(asked.review.standing.answered) < count:
                    asked.answer()
                    asked.review.learn_more()
                at_random.label(dict(enumerate(at_random.truth[:count])))
                learnt = (asked.review.learnt.classifier, at_random.review.learnt.classifier, self.base)
                figures.append([*map(self._on_test, learnt), self._regression(at_random, count), asked.share_right()])
            means = (100 * np.mean(figures, axis=0)).tolist()
            yield {"answers": count} | dict(zip((*_CURVES, "heap right, in the review"), means, strict=True))

    def intervals(self, draws: int) -> Iterator[Row]:
        for name, kind in _KINDS.items():
            held, error, width = (100 * np.mean([self._interval(kind, seed) for seed in range(draws)], 0)).tolist()
            yield {"review": name, "held the truth, %": held, "stated less true, points": error, "mean width": width}

    def suspects(self, draws: int) -> Iterator[Row]:
        names, found = self.base.classes.names, []
        for seed in range(draws):
            random, person = np.random.default_rng(seed), Simulated(self.base, self.heap, self._truth, seed)
            labels, swapped = dict(enumerate(person.truth)), range(len(person.truth) // 20)
            person.label(labels | {at: str(random.choice([n for n in names if n != labels[at]])) for at in swapped})
            listed = person.review.learnt.suspects
            caught = [suggested == labels[photo] for photo, _, suggested in listed if photo in swapped]
            found.append([len(listed), 100 * len(caught) / len(swapped), 100 * sum(caught) / len(swapped)])
        headings = ("suspects", "swapped labels among them, %", "and with the true class suggested, %")
        yield dict(zip(headings, np.mean(found, axis=0).tolist(), strict=True))

    def _interval(self, kind: Kind, seed: int) -> list[float]:
        base, truth, names = self.base, self._truth, self.base.classes.names
        if kind.has_two_classes:  # Every other class counts as the first, and the rest as the second.
            base, truth = base.only(names[:2]), [names[names.index(name) % 2] for name in truth]
        review = (person := Simulated(base, self.heap, truth, seed, kind.photos)).review
        while len(review.standing.skipped) < kind.skips:
            person.answer(skips=True)
        for number in range(1, kind.questions + 1):
            person.answer()
            if number % _ANSWERS_BETWEEN_LEARNING == 0:
                review.learn_more()
        while len(review.standing.checks) < kind.checks:
            person.answer(only_checks=True)
        while review.is_learning:
            review.learn_more()
        stated, true = review.accuracy(), person.share_right()
        assert stated is not None
        return [stated.low - 1e-9 <= true <= stated.high + 1e-9, stated.share - true, stated.high - stated.low]

    def _on_test(self, classifier: tfzsl.Classifier) -> float:
        return self._right(np.ravel(classifier.predict(self._test.rows.read(slice(None)), 1).classes))

    def _regression(self, person: Simulated, count: int) -> float:
        if len(set(names := person.truth[:count])) < 2:
            return np.nan
        features = person.review.heap.rows.read(slice(count))
        return self._right(regression_answers(features, np.array(names), self._test.rows.read(slice(None))))

    def _right(self, answers: np.ndarray) -> float:
        return float(np.mean(answers == [path.parent.name for path in self._test.paths]))


def plot(rows: list[Row], path: Path) -> None:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, style in zip(_CURVES, ("o-", "s-", "--", "^-"), strict=True):
        axes.plot([row["answers"] for row in rows], [row[name] for row in rows], style, label=name)
    axes.set(xlabel="answers", ylabel="accuracy on the test photos, %")
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
