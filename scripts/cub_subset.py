"""Writes a fifth of CUB as a folder of own data, with the standard split, for backbones that are slow on a CPU."""

import argparse
import csv
import shutil
from pathlib import Path

import numpy as np

import tfzsl

TRAINING, SEEN_TEST, UNSEEN_TEST, EXAMPLES = 8, 4, 12, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="the folder CUB_200_2011")
    parser.add_argument("splits", type=Path, help="xlsa17's CUB folder")
    parser.add_argument("out", type=Path, help="a new folder")
    options = parser.parse_args()
    data, random = tfzsl.load_dataset(options.images, splits=options.splits), np.random.default_rng(0)
    options.out.mkdir(parents=True)

    def drawn(part: np.ndarray, label: int) -> np.ndarray:
        return random.permutation(part[data.labels[part] == label])

    for label, name in enumerate(data.classes.names):
        if data.seen[label]:
            train, test = drawn(data.split.train, label)[:TRAINING], drawn(data.split.test_seen, label)[:SEEN_TEST]
        else:  # `--unseen` keeps these classes' train folders out of training. They serve as examples.
            test, train, _ = np.split(drawn(data.split.test_unseen, label), [UNSEEN_TEST, UNSEEN_TEST + EXAMPLES])
        for part, samples in (("train", train), ("test", test)):
            (options.out / part / name).mkdir(parents=True)
            for sample in samples:
                shutil.copy((data.images or ())[sample], options.out / part / name)
    with (options.out / "classes.csv").open("w", newline="") as file:
        rows = ([name, *vector] for name, vector in zip(data.classes.names, data.classes.vectors, strict=True))
        csv.writer(file).writerows([["name", *(data.classes.attributes or ())], *rows])
    (options.out / "unseen.txt").write_text("\n".join(np.array(data.classes.names)[~data.seen]) + "\n")


if __name__ == "__main__":
    main()
