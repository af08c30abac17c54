import logging

import keras
import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize
from toys import UNSEEN_COLOURS, skip_without_download, write_image_data

import tfzsl
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.building import build_backbone
from tfzsl.data.classes import Source
from tfzsl.data.folds import Samples
from tfzsl.recipes.overrides import resolve
from tfzsl.training import fine_tuning
from tfzsl.training.cross_validation import through
from tfzsl.training.workspace import Workspace


def test_a_backbone_that_fine_tuning_ruins_is_kept_frozen_as_it_was_extracted(cli, tmp_path, monkeypatch, caplog):
    keras.utils.set_random_seed(0)
    start, weights = build_backbone("small", "none", 16), tmp_path / "start.weights.h5"
    start.network.save_weights(weights)
    data = ["--data", write_image_data(tmp_path / "colours"), "--unseen", *UNSEEN_COLOURS]
    cli("extract", *data, "--backbone=small", "--image-size=16", "--weights", weights, "--out", tmp_path / "features")
    weights.unlink()
    tuned = []

    def ruined(samples, settings, backbone, *_):
        tuned.append(backbone)
        blind = build_backbone("small", "none", 16)
        blind.network.layers[1].kernel.assign(0 * blind.network.layers[1].kernel)
        return blind

    monkeypatch.setattr(fine_tuning, "fine_tuned", ruined)
    with caplog.at_level(logging.INFO, "tfzsl"):
        classifier = tfzsl.train("iciness", tmp_path / "features", deep=True)
    compared = classifier.metrics["compared"]
    assert len(tuned) == 1 and compared["fine_tuned"]["t1"] == pytest.approx(50) and compared["frozen"]["h"] > 10
    assert f"frozen {compared['frozen']['t1']:.1f} / {compared['frozen']['h']:.1f}, fine-tuned 50.0" in caplog.text
    assert "keeps the frozen backbone" in " ".join(classifier.metrics["remarks"])
    for backbone in (tuned[0], classifier.input_format.backbone):
        np.testing.assert_array_equal(backbone.get_weights()[0], start.get_weights()[0])


def test_default_fine_tuning_improves_a_pretrained_backbone_on_photos_that_it_never_saw(real_data):
    birds = [sorted(folder.iterdir()) for folder in sorted((real_data / "CUB_200_2011" / "images").iterdir())[5::16]]
    images = tuple(str(photo) for photos in birds for photo in photos[:58])
    labels = np.concatenate([np.full(len(photos[:58]), label) for label, photos in enumerate(birds)])
    vectors = {"attributes": Source.of(np.eye(len(birds), dtype=np.float32))}
    samples, fitting = Samples(None, images, labels, vectors, np.ones(len(birds), bool)), np.arange(0, len(labels), 2)
    skip_without_download(preset := "hf://timm/resnet18.a1_in1k")
    # The first two stages are small enough to get the whole default schedule.
    whole = build_backbone(preset, "pretrained", 32)
    start = Backbone(keras.Model(whole.network.input, whole.network.pyramid_outputs["P3"]), dict(whole.record))

    def accuracy(backbone):
        features = normalize(through(backbone, samples).rows.read(slice(None)))
        return NearestCentroid().fit(features[fitting], labels[fitting]).score(features[1::2], labels[1::2])

    settings = resolve("prototypes", "tuned", {"deep": True})
    tuned = fine_tuning.fine_tuned(through(start, samples.take(fitting)), settings, start, Workspace(), "fine-tuning")
    # New batch-norm statistics alone gain nothing.
    assert accuracy(tuned) > accuracy(start) + 0.02 > 0.3
