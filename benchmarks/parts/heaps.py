"""What heaps of unlabelled samples add or cost, on the heap itself and on fresh samples."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import tfzsl
from tfzsl.evaluation.metrics import harmonic_mean, per_class_accuracy
from tfzsl.evaluation.reliability import calibration_error

HEADINGS = ("heap", "points gained on it", "on fresh samples", "calibration error there, before / after")


class Trial:
    """With a backbone: names alone, heaps from `train/` and fresh samples from `test/`.

    Without one: `prototypes`, with the test samples halved at random for each draw.
    """

    def __init__(self, folder: Path, backbone: str | None) -> None:
        self._data = data = tfzsl.load_dataset(folder, text_tower=backbone is not None)
        self._truth, self._random = np.array(data.classes.names)[data.labels], np.random.default_rng(0)
        if backbone is None:
            self._classifier, self._features = tfzsl.train("prototypes", data), np.asarray(data.features)
        else:
            self._classifier = tfzsl.train("names", classes=list(data.classes.names), backbone=backbone)
            self._features = self._classifier.features(data.images)

    def rows(self, draws: int) -> Iterator[list[str]]:
        kinds: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            "all": lambda samples: samples,
            "64 at random": lambda samples: samples[:64],
            "300 at random": lambda samples: samples[:300],
            "five classes": lambda samples: samples[np.isin(self._truth[samples], self._shuffled_classes()[:5])],
            "Zipf shares": self._zipf,
            "a third unlisted": lambda samples: samples,
        }
        for kind, choose in kinds.items():
            own, fresh, before, after = np.mean([self._draw(choose, "unlisted" in kind) for _ in range(draws)], axis=0)
            yield [kind, f"{own:+.1f}", f"{fresh:+.1f}", f"{before:.3f} / {after:.3f}"]

    def headline(self) -> str:
        heap, fresh = self._halves()
        both = (self._classifier, self._classifier.with_unlabelled(self._features[heap]))
        right, is_seen = [self._answers(each, fresh)[0] for each in both], self._classifier.seen[self._data.labels]
        if not is_seen.any():
            before, after = (100 * float(each.mean()) for each in right)
            return f"Accuracy on fresh samples: {before:.1f} before, {after:.1f} after."
        labels, groups = self._data.labels[fresh], (is_seen[fresh], ~is_seen[fresh])
        h = [harmonic_mean(*(per_class_accuracy(labels[g], np.where(r, labels, -1)[g]) for g in groups)) for r in right]
        return f"H on fresh samples: {float(h[0]):.1f} before, {float(h[1]):.1f} after."

    def _draw(self, choose: Callable[[np.ndarray], np.ndarray], has_unlisted: bool) -> list[float]:
        samples, fresh = self._halves()
        heap, before = choose(samples), self._classifier
        if has_unlisted:
            before = before.without((names := self._shuffled_classes())[: len(names) // 3])
        after = before.with_unlabelled(self._features[heap])
        listed = [each[np.isin(self._truth[each], before.classes.names)] for each in (heap, fresh)]
        (old_own, old), (new_own, new) = ([self._answers(each, part) for part in listed] for each in (before, after))
        gains = (100 * (second[0].mean() - first[0].mean()) for first, second in ((old_own, new_own), (old, new)))
        return [*gains, *(calibration_error(confidence, right) for right, confidence in (old, new))]

    def _answers(self, classifier: tfzsl.Classifier, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answer = classifier.predict(self._features[samples], 1)
        assert answer.probabilities is not None
        return np.ravel(answer.classes) == self._truth[samples], answer.probabilities[:, 0]

    def _halves(self) -> list[np.ndarray]:
        split = self._data.split
        if self._classifier.seen.any():
            return np.array_split(self._random.permutation(split.tested), 2)
        return [self._random.permutation(split.train), split.tested]

    def _shuffled_classes(self) -> list[str]:
        return self._random.permutation(self._data.classes.names).tolist()

    def _zipf(self, samples: np.ndarray) -> np.ndarray:
        """Draws a third of the samples, with the class of rank r favoured as 1 / r."""
        ranks = self._random.permutation(len(self._data.classes))[(labels := self._data.labels[samples])] + 1
        chances = 1 / ranks / np.bincount(labels)[labels]
        return self._random.choice(samples, len(samples) // 3, replace=False, p=chances / chances.sum())
