import logging

import keras
import numpy as np
import pytest
from keras.src.applications import resnet
from toys import QUICK_DEEP, UNSEEN_COLOURS, write_image_data

import tfzsl
from tfzsl.backbones.building import build_backbone


@pytest.fixture
def colours(tmp_path):
    return tfzsl.load_dataset(write_image_data(tmp_path / "colours"), unseen=UNSEEN_COLOURS)


def changes(classifier, start):
    """Returns how far each named weight of the backbone moved."""
    trained = classifier.input_format.backbone.network
    return {
        f"{layer.name}/{before.name}": np.abs(after.numpy() - before.numpy()).max()
        for layer, twin in zip(start.network.layers, trained.layers, strict=True)
        for before, after in zip(layer.weights, twin.weights, strict=True)
    }


def shallow_resnet101(**options):
    """One narrow block in each stage, under the same names."""

    def stages(x):
        for stage in range(2, 6):
            x = resnet.stack_residual_blocks_v1(x, 8, 1, name=f"conv{stage}")
        return x

    return resnet.ResNet(stages, preact=False, use_bias=True, **options)


def test_the_default_backbone_trains_above_the_frozen_stages_and_reloads(colours, tmp_path, caplog, monkeypatch):
    for family in vars(keras.applications).values():
        if hasattr(family, "ResNet101"):
            monkeypatch.setattr(family, "ResNet101", shallow_resnet101)
    start = build_backbone("ResNet101", "none", 32)
    start.network.save_weights(tmp_path / "start.weights.h5")
    options = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 4, "validate": False, "backbone_rate": 1}
    with caplog.at_level(logging.INFO, "tfzsl"):
        classifier = tfzsl.train(
            "iciness", colours, recipe="paper", deep=True, weights=tmp_path / "start.weights.h5", image_size=32,
            freeze_until="conv4", frozen_batch_norm=True, **options,
        )  # fmt: skip
    assert "Device: " in caplog.text and "Fine-tuning ResNet101" in caplog.text
    moved = {name for name, change in changes(classifier, start).items() if change}
    assert {"conv5_block1_1_conv/kernel", "conv5_block1_3_bn/gamma"} <= moved
    assert all(name.startswith("conv5") and "moving" not in name for name in moved)
    classifier.save(tmp_path / "saved")
    before, after = (each.predict(colours.images[:2]) for each in (classifier, tfzsl.load(tmp_path / "saved")))
    np.testing.assert_allclose(after.scores, before.scores, atol=1e-6)


def test_the_backbone_moves_at_its_own_rate_from_a_head_on_cached_features(colours, tmp_path):
    start = build_backbone("small", "none", 16)
    start.network.save_weights(tmp_path / "start.weights.h5")
    options = {
        "weights": tmp_path / "start.weights.h5",
        "learning_rate": 1e-2,
        "backbone_rate": 0.01,
        "validate": False,
    }
    classifier = tfzsl.train(
        "iciness", colours, precision="mixed_float16", frozen_batch_norm=True, **QUICK_DEEP, **options
    )
    # Each of Adam's four steps moves a weight by at most about its rate.
    assert 1e-5 < max(changes(classifier, start).values()) < 5e-4
    assert classifier.input_format.backbone.network.layers[1].compute_dtype == "float32"


def test_deep_all_has_a_class_network_and_each_image_passes_the_backbone_once(colours):
    from tfzsl.data.folds import training_samples
    from tfzsl.pipelines.batches import Shard
    from tfzsl.training.cross_validation import through
    from tfzsl.training.trainer import Trainer
    from tfzsl.training.workspace import Workspace
    from tfzsl.workflows.preflight import load_and_check

    data, settings = load_and_check("iciness", colours, "paper", QUICK_DEEP | {"class_units": (8, 4)})
    start = build_backbone("small", "none", 16)
    trainer = Trainer(through(start, training_samples(data)), settings, Workspace()).on_images(start, list)
    backbone, passed = trainer.model.backbone.links[0], []
    call = backbone.call
    backbone.call = lambda pixels, training=False: passed.append(len(pixels)) or call(pixels, training)
    assert trainer.model(next(iter(trainer.batches(0, Shard())))[0]).shape == (8, 4)
    assert passed == [8] and [layer.units for layer in trainer.model.class_network] == [8, 4]


def test_from_scratch_the_calibration_is_that_of_the_best_epoch(colours):
    figures = []

    class Ruining(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            for weight in self.model.trainable_weights if epoch else ():
                weight.assign(0 * weight)

        def on_epoch_end(self, epoch, logs):
            figures.append(logs.get("val_t1"))

    options = QUICK_DEEP | {"weights": "none", "steps_per_epoch": 20, "schedule": "constant", "patience": 2}
    options |= {"joint": True, "start": "random", "power": 1, "whitening": None, "centre": False}
    ruined = tfzsl.train("iciness", colours, callbacks=[Ruining()], **options | {"epochs": 2})
    clean = tfzsl.train("iciness", colours, **options)
    assert ruined.metrics["chosen"]["epochs"] == 1 and figures[1] is not None
    assert ruined.temperature == pytest.approx(clean.temperature, rel=1e-3)
    assert ruined.penalty == pytest.approx(clean.penalty, rel=1e-3)
