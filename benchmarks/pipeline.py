"""Prints the images a second that the training pipeline gives in each epoch, with no model behind it."""

import argparse
import time
from pathlib import Path

import numpy as np

from tfzsl.formats.images import find_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of images")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--count", type=int, default=1600, help="how many of the images to use")
    options = parser.parse_args()
    from tfzsl.pipelines.batches import Shard, training_batches
    from tfzsl.pipelines.images import Resize
    from tfzsl.pipelines.sampler import Sampler
    from tfzsl.pipelines.training_images import TrainingImages

    paths = [str(path) for path in find_images(options.images)[: options.count]]
    images = TrainingImages(paths, Resize(options.image_size), flip=True, rotation=10.0, crop=0.65)
    batches = iter(training_batches(images, Sampler(np.arange(len(paths)) % 10, 32, 3, 0), 0, Shard()))
    for epoch in (1, 2, 3):
        began, steps = time.perf_counter(), len(paths) // 32
        for _ in range(steps):
            next(batches)
        print(f"epoch {epoch}: {32 * steps / (time.perf_counter() - began):.0f} images a second")
