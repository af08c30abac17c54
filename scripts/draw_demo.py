"""Draws the README's image: evenly spaced unseen letters of the demo, with a run's answers."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import tfzsl

_SHOWN = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run on the demo")
    parser.add_argument("image", help="the file to write")
    options = parser.parse_args()
    demo, classifier = tfzsl.load_dataset(), tfzsl.load(options.run)
    samples = demo.split.test_unseen[np.linspace(0, len(demo.split.test_unseen) - 1, _SHOWN).astype(int)]
    paths = [(demo.images or ())[sample] for sample in samples]
    answers = classifier.predict(paths, top_k=1, unseen_only=True).classes
    figure = Figure(figsize=(10, 1.9), layout="constrained")
    figure.suptitle("Letters with no training images, named from their parts (a demo, not a benchmark)")
    for axes, sample, path, (answer,) in zip(figure.subplots(1, _SHOWN), samples, paths, answers, strict=True):
        is_right = answer == demo.classes.names[demo.labels[sample]]
        axes.imshow(Image.open(path), cmap="gray_r")
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(f"{answer[-1]} {'✓' if is_right else '✗'}", size=18, color="green" if is_right else "firebrick")
    figure.savefig(options.image, dpi=90)


if __name__ == "__main__":
    main()
