"""Outcomes for the tests of the report and of TensorBoard."""

import numpy as np

from tfzsl.data.classes import ClassTable
from tfzsl.data.rows import Rows
from tfzsl.evaluation import summary
from tfzsl.evaluation.metrics import ScoredSamples, summarise
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.reporting.outcome import Outcome

AWKWARD_NAMES = ("<img src=x onerror=alert(1)>", r"$\broken{$", "plain", "柴犬 brûlée", "</table><b>", "tab\tand\nline")


def outcome_of(scored, classes, seen, penalty=0.0):
    mistakes = Mistakes(scored, penalty, seen)
    metrics = summarise(scored, penalty) | {
        "penalty": penalty,
        "measured_on": "test samples",
        "remarks": [],
        "sources": {},
    }
    metrics["summary"] = summary.headline(mistakes, "test samples")
    metrics["advice"] = summary.weak_classes(mistakes, classes.names)
    return Outcome(
        title="a model on some data",
        metrics=metrics,
        scored=scored,
        mistakes=mistakes,
        classes=classes,
        seen=seen,
        held_out=np.zeros_like(seen),
        images=None,
        settings={"rate": 0.001, "layers": (8, 4), "backbone": None},
        rows=Rows(np.zeros((len(scored.labels), 1), np.float32)),
    )


def small_outcome(names=("cat", "dog", "fox", "owl", "bat", "elk"), keep=slice(None)):
    """Three seen and three unseen classes. The last has no samples, and the first one's description.

    At the penalty of 0.5: cat 2 of 2, dog 1 of 2 (once owl), owl 1 of 4 (thrice cat), bat 0 of 2 (cat, elk).
    """
    labels = np.array([0, 0, 1, 1, 3, 3, 3, 3, 4, 4])
    columns = (
        labels,
        labels < 3,
        np.array([0, 0, 1, 1, 0, 0, 0, 0, 0, 0]),
        np.array([3, 3, 3, 3, 3, 3, 3, 3, 4, 5]),
        np.array([3, 3, 3, 0, 1, 1, 1, -1, 1, -1], np.float32),
    )
    classes = ClassTable(tuple(names), np.eye(5, dtype=np.float32)[[0, 1, 2, 3, 4, 0]])
    return outcome_of(ScoredSamples(*(column[keep] for column in columns)), classes, np.arange(6) < 3, penalty=0.5)


def folders_outcome():
    """Three classes with samples and no vectors. The last two samples, both dogs, are taken for cats."""
    labels, answers = np.array([0, 0, 0, 0, 1, 2, 1, 1]), np.array([0, 0, 0, 0, 1, 2, 0, 0])
    scored = ScoredSamples(labels, labels >= 0, answers, 0 * labels, np.full(8, np.inf))
    return outcome_of(scored, ClassTable(("cat", "dog", "fox"), np.empty((3, 0), np.float32)), np.ones(3, bool))


def large_outcome(classes=20_000, samples=400_000):
    random = np.random.default_rng(0)
    first_unseen = classes * 9 // 10
    labels = random.integers(classes, size=samples)
    is_seen, is_right = labels < first_unseen, random.random(samples) < 0.5
    scored = ScoredSamples(
        labels,
        is_seen,
        np.where(is_seen & is_right, labels, random.integers(first_unseen, size=samples)),
        np.where(~is_seen & is_right, labels, random.integers(first_unseen, classes, size=samples)),
        random.normal(2.0 * is_seen - 1),
    )
    table = ClassTable(tuple(f"kind {i}" for i in range(classes)), random.standard_normal((classes, 16), np.float32))
    return outcome_of(scored, table, np.arange(classes) < first_unseen)
