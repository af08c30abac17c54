"""Compares squashing photos to a square with padding and cropping them, by cross-validation on training photos."""

import argparse
import io
from pathlib import Path

from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

import tfzsl
from tfzsl.reporting.markup import markdown

WAYS = {"squashed": Image.Image.resize, "padded": ImageOps.pad, "cropped": ImageOps.fit}


def _encoded(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "BMP")
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="+", required=True)
    parser.add_argument("--backbone", default="hf://timm/resnet18.a1_in1k")
    parser.add_argument("--image-size", type=int, default=128)
    options = parser.parse_args()
    from tfzsl.backbones.building import build_backbone
    from tfzsl.backbones.features import Extractor

    extractor, rows = Extractor(build_backbone(options.backbone, "pretrained", options.image_size)), []
    for folder in options.data:
        data, accuracies = tfzsl.load_dataset(folder, text_tower=True), []
        photos = [Image.open((data.images or ())[sample]).convert("RGB") for sample in data.split.train]
        for way in WAYS.values():
            squares = [_encoded(way(photo, (options.image_size,) * 2)) for photo in photos]  # type: ignore[operator]
            features, labels = normalize(extractor.features(squares)), data.labels[data.split.train]
            accuracies.append(cross_val_score(LogisticRegression(C=100, max_iter=300), features, labels, cv=3).mean())
        rows.append([folder.name, *(f"{100 * each:.1f}" for each in accuracies)])
    print(markdown(["data", *WAYS], rows))
