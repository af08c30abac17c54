"""Times a warm `predict` of one input beside the SavedModel, and watches memory over many images."""

import argparse
import resource
import tempfile
from functools import partial
from pathlib import Path

import tfzsl
from benchmarks.parts.timing import median_seconds
from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run that takes images")
    parser.add_argument("image", type=Path)
    options = parser.parse_args()
    import numpy as np
    import tensorflow as tf

    classifier, content, rows = tfzsl.load(options.run), options.image.read_bytes(), []
    # Memory comes first, since an export would raise the peak.
    for count in (1_000, 10_000):
        classifier.predict([options.image] * count)
        print(f"Peak memory after {count:,} images: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    with tempfile.TemporaryDirectory() as scratch:
        served = tf.saved_model.load(str(classifier.export(scratch)))
    row = np.ones((1, classifier.feature_width), np.float32)
    for name, inputs, signature in (("row", row, "features"), ("image", [content], "images")):
        ours, theirs = median_seconds(
            partial(classifier.predict, inputs), partial(served.signatures[signature], tf.constant(inputs)), repeats=300
        )
        rows.append([name, f"{1000 * ours:.2f}", f"{1000 * theirs:.2f}", f"{ours / theirs:.2f}"])
    print(markdown(["one input", "predict, ms", "SavedModel, ms", "ratio"], rows), end="")
