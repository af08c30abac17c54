import logging
from dataclasses import replace

import keras
import numpy as np
import pytest
from toys import UNSEEN_COLOURS, skip_without_download, write_image_data

import tfzsl
from tfzsl.backbones.building import build_backbone
from tfzsl.data.folds import training_samples
from tfzsl.training import fine_tuning, protocol
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, preflight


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


def test_default_fine_tuning_does_not_ruin_a_pretrained_backbone_on_real_photos(real_data):
    photos = tfzsl.load_dataset(real_data / "CUB_200_2011", splits=real_data / "xlsa17" / "CUB")
    train = photos.split.train
    kept = np.concatenate([train[photos.labels[train] == label][:20] for label in np.flatnonzero(photos.seen)[::10]])
    photos = photos.without(np.setdiff1d(np.arange(len(photos.labels)), kept))
    given = {"deep": True, "backbone": "hf://timm/resnet18.a1_in1k", "image_size": 64, "validation_share": 0.4}
    photos, settings = preflight.load_and_check("iciness", photos, "tuned", given)
    skip_without_download(given["backbone"])
    photos, backbone = features.features_and_backbone(photos, settings, Workspace())
    # Fewer steps than the default, at its rates, and the figures from before the guard chooses.
    settings = replace(settings, epochs=1, steps_per_epoch=10)
    folds = protocol.folds_for(training_samples(photos), settings)
    compared = protocol.select(folds, settings, backbone, Workspace()).compared
    frozen, tuned = (compared[name]["t1"] + compared[name]["h"] for name in ("frozen", "fine_tuned"))
    assert frozen > 50 and tuned > 0.8 * frozen
