"""Times adapting to heaps of random features, and gives the peak memory."""

import argparse
import resource
import time

import numpy as np

import tfzsl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--width", type=int, default=768)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    vectors = random.standard_normal((options.classes, 85), np.float32)
    means = vectors @ random.standard_normal((85, options.width), np.float32) / 30

    def samples(labels: np.ndarray) -> np.ndarray:
        return means[labels] + random.standard_normal((len(labels), options.width), np.float32)

    labels = np.repeat(np.arange(options.classes * 4 // 5), 10)
    classifier = tfzsl.train("prototypes", tfzsl.from_arrays(samples(labels), labels, vectors), folds=1)
    for count in (options.samples // 10, options.samples):
        heap, began = samples(random.integers(options.classes, size=count)), time.monotonic()
        classifier.with_unlabelled(heap)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{count:,} samples: {time.monotonic() - began:.0f} s, and a peak of {peak:.2f} GB so far")
