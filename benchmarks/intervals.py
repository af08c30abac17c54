"""How often `tfzsl compare` calls two simulated models different: when they are equally good, and when not."""

import argparse
import itertools

import numpy as np

from tfzsl.evaluation.intervals import estimates
from tfzsl.reporting.markup import markdown

SEEN_CLASSES = 10
# A class's test samples, and in standard units how much two models differ by class, and two seeds as a whole.
CASES = ((4, 0.0, 0.0), (20, 0.5, 0.0), (20, 0.5, 0.1), (20, 0.1, 0.3))


def share_called_different(
    unseen: int, seeds: int, case: tuple, gain: float, trials: int, random: np.random.Generator
) -> np.ndarray:
    """A sample is answered rightly if its ease, which the models share, outweighs their own noise."""
    samples, by_class, by_seed = case
    classes, counts = unseen + SEEN_CLASSES, (np.full(unseen, samples), np.full(SEEN_CLASSES, samples))

    def model(ease: np.ndarray) -> dict:
        own = random.normal(0, by_class, (classes, 1)) + random.normal(0, 0.7, ease.shape)
        shapes = ((seeds, 1, 1), (seeds, classes, 1), (seeds, *ease.shape))
        margins = ease + own + by_seed * sum(size * random.normal(size=shape) for size, shape in enumerate(shapes, 1))
        alone, among_all = (100 * (margins > bar).mean(axis=2) for bar in (0, 0.5))
        runs = [
            {"t1": t1[:unseen], "u": each[:unseen], "s": each[unseen:]}
            for t1, each in zip(alone, among_all, strict=True)
        ]
        return estimates(runs, *counts)

    called = []
    for _ in range(trials):
        ease = random.normal(1, 1, (classes, 1)) + random.normal(0, 1.5, (classes, samples))
        first, second = model(ease + gain), model(ease)
        called.append([first[name].interval_over(second[name]).excludes_zero for name in ("t1", "h")])
    return 100 * np.mean(called, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, random, rows = parser.parse_args().trials, np.random.default_rng(0), []
    for unseen, seeds in itertools.product((2, 3, 5, 10, 50), (1, 3)):
        # One seed cannot show how seeds differ.
        cases = [case for case in CASES if seeds > 1 or not case[2]]
        equal = np.max([share_called_different(unseen, seeds, case, 0, trials, random) for case in cases], axis=0)
        better = share_called_different(unseen, seeds, cases[-2 if seeds > 1 else -1], 1, trials, random)
        rows.append([str(unseen), str(seeds), *("{:.1f} / {:.1f}".format(*each) for each in (equal, better))])
    print(markdown(["unseen classes", "seeds", "equal, worst case: T1 / H", "15 points apart: T1 / H"], rows))
