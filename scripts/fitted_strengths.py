"""Prints what validation fits on some datasets: how much photos count, and the penalty and temperature."""

import argparse
from pathlib import Path

import numpy as np

from tfzsl.reporting.markup import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="+", required=True, help="folders of photos, or of xlsa17")
    parser.add_argument("--backbone", help="for photos: one with a text tower")
    options = parser.parse_args()
    import tfzsl
    from tfzsl.classifier.photos import Strengths
    from tfzsl.data.folds import training_samples
    from tfzsl.training.cross_validation import score_scale

    rows = {}
    for folder in options.data:
        data = tfzsl.load_dataset(folder, text_tower=(has_photos := (folder / "train").is_dir()))
        trained = (
            tfzsl.train("names", data, backbone=options.backbone) if has_photos else tfzsl.train("prototypes", data)
        )
        assert trained.photos is not None
        rule, scale = trained.photos.rule, np.nan if has_photos else score_scale(trained.scorer, training_samples(data))
        rows[folder.name] = [*rule.strengths, rule.penalty / scale, rule.temperature / scale]
    cells = [[name, *(f"{value:.2f}" for value in row)] for name, row in rows.items()]
    print(markdown(["data", *Strengths._fields, "penalty", "temperature"], cells))


if __name__ == "__main__":
    main()
