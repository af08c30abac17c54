"""Measures `tfzsl sort --precision` on simulated reviews, whose answers come from the folders' names."""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

import tfzsl
from tfzsl.classifier.examples import Examples
from tfzsl.evaluation.precision import Proof, prove
from tfzsl.formats.images import find_images
from tfzsl.reporting.markup import markdown
from tfzsl.review.checks import FOLDS, judged
from tfzsl.review.heap import Heap

# None: checks go on until they prove something, as far as the product asks for more.
_CHECKS = (30, 60, 100, 200, None)
_QUESTIONS, _SHARE_OF_PHOTOS = 30, 0.8


class Review:
    """A random part of the photos, in a random order. The most telling are answered, and then the first are checked."""

    def __init__(self, classifier: tfzsl.Classifier, whole: Heap, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(whole))[: round(_SHARE_OF_PHOTOS * len(whole))]
        self._heap = Heap([whole.paths[photo] for photo in order], whole.rows.take(order), whole.digests[order])
        self._names, self._truth = np.unique([path.parent.name for path in self._heap.paths], return_inverse=True)
        asked = classifier.guesses(self._heap.rows).most_telling(np.arange(len(order)), _QUESTIONS)
        self._asked, self._open = self._taught(classifier, np.array(asked)), np.delete(np.arange(len(order)), asked)

    def sorted_after(self, count: int, precision: float) -> tuple[Proof, np.ndarray]:
        """Returns what so many checks prove, and whether each photo that they accept is right."""
        heap, truth, (checks, rest) = self._heap, self._names[self._truth], np.split(self._open, [count])
        classifier, chances, is_right = self._taught(self._asked, checks), [], []
        for fold in filter(len, (checks[heap.digests[checks] % np.uint64(FOLDS) == n] for n in range(FOLDS))):
            blind = judged(classifier, heap, fold)
            chances += blind.probabilities[~blind.is_unknown, 0].tolist()
            is_right += (blind.names == truth[fold])[~blind.is_unknown].tolist()
        final = classifier.with_heap(heap.rows, heap.digests).guesses(heap.rows.take(rest))
        best, known = final.probabilities[:, 0], ~final.is_unknown
        proof = prove(precision, best[known], np.array(chances), np.array(is_right))
        is_guessed = np.array(classifier.classes.names)[final.classes[:, 0]] == truth[rest]
        return proof, is_guessed[known & (best >= proof.threshold)]

    def unanswered(self, count: int) -> int:
        return len(self._open) - count

    def _taught(self, classifier: tfzsl.Classifier, photos: np.ndarray) -> tfzsl.Classifier:
        examples = Examples(self._heap.rows.read(photos), self._truth[photos], self._heap.digests[photos])
        return classifier.with_labelled(self._names.tolist(), examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a classifier that has the folders' names as its classes")
    parser.add_argument("photos", type=Path, help="a folder of class folders")
    parser.add_argument("--precision", type=float, default=0.9)
    parser.add_argument("--reviews", type=int, default=200)
    options = parser.parse_args()
    logging.getLogger("tfzsl").setLevel(logging.ERROR)
    classifier, outcomes = tfzsl.load(options.run), defaultdict(list)
    heap = Heap.read(classifier, find_images(options.photos)).distinct()
    for seed in range(options.reviews):
        review, planned = Review(classifier, heap, seed), _CHECKS[seed % len(_CHECKS)]
        proof, is_right = review.sorted_after(count := planned or 30, options.precision)
        while not (planned or proof.accepted) and proof.more_checks:
            proof, is_right = review.sorted_after(count := count + max(proof.more_checks, 5), options.precision)
        is_broken = is_right.sum() < options.precision * len(is_right)
        share = len(is_right) / review.unanswered(count)
        outcomes[planned].append((count, share, is_right.sum(), len(is_right), is_broken))
    rows = []
    for planned, found in outcomes.items():
        checks, share, right, accepted, broken = np.mean(found, axis=0)
        label = str(planned or f"until some are accepted: {checks:.0f}")
        precision = f"{100 * right / accepted:.1f}" if accepted else ""
        rows.append([label, f"{100 * share:.0f}", precision, f"{broken * len(found):.0f} of {len(found)}"])
    print(markdown(["checks", "accepted, %", "right among those, %", "reviews that break it"], rows), end="")
