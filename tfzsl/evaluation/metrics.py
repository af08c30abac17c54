"""The standard zero-shot metrics, from each sample's best seen and best unseen class."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tfzsl.errors import InputError

METRIC_NAMES = ("t1", "u", "s", "h", "ausuc")


@dataclass(frozen=True, eq=False)
class ScoredSamples:
    """Each sample's best seen and best unseen class, which is all that the metrics need.

    Attributes:
        labels: `[samples]`, the true classes.
        is_seen: bool `[samples]`, whether the true class is a seen one.
        seen_class: `[samples]`, the seen class with the highest score.
        unseen_class: `[samples]`, the unseen class with the highest score.
        margin: `[samples]`, the first one's score less the second's, before any penalty.
    """

    labels: np.ndarray
    is_seen: np.ndarray
    seen_class: np.ndarray
    unseen_class: np.ndarray
    margin: np.ndarray

    def predictions(self, penalty: float) -> np.ndarray:
        """Returns the top class among all, with `penalty` taken from the seen classes' scores."""
        # A plain float would be rounded to float32, and could land on a margin that the curve puts below it.
        return np.where(self.margin >= np.float64(penalty), self.seen_class, self.unseen_class)


@dataclass(frozen=True, eq=False)
class Curve:
    """Seen and unseen accuracy, in percent, at every penalty that gives different predictions, ascending."""

    penalties: np.ndarray
    u: np.ndarray
    s: np.ndarray

    @property
    def h(self) -> np.ndarray:
        return harmonic_mean(self.u, self.s)

    @property
    def area(self) -> float:
        """The area under the seen-unseen curve, in percent."""
        return float(np.trapezoid(self.s, self.u) / 100)

    def h_at(self, penalties: np.ndarray) -> np.ndarray:
        """Returns H at any penalties, by interpolation."""
        return np.interp(penalties, self.penalties, self.h)


def harmonic_mean(u: np.ndarray | float, s: np.ndarray | float) -> np.ndarray:
    return np.asarray(2 * u * s / np.maximum(u + s, 1e-12))


def class_balanced_weights(labels: np.ndarray) -> np.ndarray:
    """Returns sample weights that sum to 100 and give every class present the same share."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 100 / (counts[inverse] * len(counts))


def per_class_accuracy(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Returns top-1 accuracy in percent, averaged over the classes in `labels`."""
    return float(class_balanced_weights(labels) @ (labels == predictions))


def seen_unseen_curve(scored: ScoredSamples) -> Curve:
    """Returns the exact curve: a sample moves to its best unseen class when the penalty passes its margin."""
    credit = np.zeros(len(scored.labels))
    for part, winner in ((scored.is_seen, scored.seen_class), (~scored.is_seen, scored.unseen_class)):
        credit[part] = class_balanced_weights(scored.labels[part]) * (scored.labels[part] == winner[part])
    margins, position = np.unique(scored.margin.astype(np.float64), return_inverse=True)
    gained = np.concatenate([[0], np.bincount(position, credit * ~scored.is_seen).cumsum()])
    lost = np.concatenate([[0], np.bincount(position, credit * scored.is_seen).cumsum()])
    step = 1e-3 * (np.abs(margins).max() or 1.0)
    penalties = np.concatenate([[margins[0] - step], (margins[:-1] + margins[1:]) / 2, [margins[-1] + step]])
    return Curve(penalties, gained, lost[-1] - lost)


def summarise(scored: ScoredSamples, penalty: float) -> dict[str, float | None]:
    """Returns `t1`, `u`, `s`, `h` and `ausuc` in percent, with None for those that lack samples."""
    seen, unseen = scored.is_seen, ~scored.is_seen
    figures: dict[str, float | None] = dict.fromkeys(METRIC_NAMES)
    if unseen.any():
        figures["t1"] = per_class_accuracy(scored.labels[unseen], scored.unseen_class[unseen])
    if unseen.any() and seen.any():
        predictions = scored.predictions(penalty)
        u = per_class_accuracy(scored.labels[unseen], predictions[unseen])
        s = per_class_accuracy(scored.labels[seen], predictions[seen])
        figures.update(u=u, s=s, h=float(harmonic_mean(u, s)), ausuc=seen_unseen_curve(scored).area)
    return figures


def class_accuracies(scored: ScoredSamples, penalty: float) -> dict[str, list[float]]:
    """Returns the accuracies that `t1`, `u` and `s` are the means of, in percent, in the order of the classes."""
    predictions, seen = scored.predictions(penalty), scored.is_seen
    parts = {"t1": (scored.unseen_class, ~seen), "u": (predictions, ~seen), "s": (predictions, seen)}
    found = {}
    for name, (answers, part) in parts.items():
        _, classes, counts = np.unique(scored.labels[part], return_inverse=True, return_counts=True)
        found[name] = (100 * np.bincount(classes, (answers == scored.labels)[part]) / counts).tolist()
    return found


def even_groups(labels: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Returns sample weights that sum to 1, in which seen and unseen samples count alike, as they do in H."""
    weights = np.zeros(len(labels))
    for group in (is_seen, ~is_seen):
        weights[group] = class_balanced_weights(labels[group])
    return weights / weights.sum()


def zero_shot_metrics(
    scores: np.ndarray, labels: np.ndarray, seen: np.ndarray, penalty: float = 0.0
) -> dict[str, float | None]:
    """Returns `t1`, `u`, `s`, `h` and `ausuc` in percent for any model's scores.

    Args:
        scores: `[samples, classes]`, before the penalty.
        labels: `[samples]`, each sample's column.
        seen: bool `[classes]`, the classes that had training samples.
        penalty: Subtracted from the seen classes' scores.
    """
    scores, labels, seen = np.asarray(scores), np.asarray(labels), np.asarray(seen)
    if scores.shape != (*labels.shape, *seen.shape) or scores.ndim != 2 or seen.dtype != bool or seen.all():
        raise InputError(
            f"scores, labels and seen: have shapes {scores.shape}, {labels.shape} and {seen.shape}. Give "
            "[samples, classes], [samples], and one boolean for each class, false for at least one."
        )
    if labels.dtype.kind not in "iu" or not np.isin(labels, np.arange(len(seen))).all() or np.isnan(scores).any():
        raise InputError("labels must be columns of `scores`, counted from 0, and scores must not be NaN.")
    return summarise(scored_samples([scores], labels, seen), penalty)


def scored_samples(blocks: Iterable[np.ndarray], labels: np.ndarray, seen: np.ndarray) -> ScoredSamples:
    """Reduces blocks of `[samples, classes]` scores, before the penalty."""
    parts = []
    for scores in blocks:
        among_seen, among_unseen = np.where(seen, scores, -np.inf), np.where(seen, -np.inf, scores)
        margin = among_seen.max(axis=1) - among_unseen.max(axis=1)
        parts.append((among_seen.argmax(axis=1), among_unseen.argmax(axis=1), margin))
    return ScoredSamples(labels, seen[labels], *map(np.concatenate, zip(*parts, strict=True)))
