import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from toys import skip_without_download

import tfzsl
from tfzsl.backbones.backbone import Backbone, for_another_runtime
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import traced
from tfzsl.backbones.image_text import siglip
from tfzsl.pipelines.images import image_batches

PIXELS = np.random.default_rng(0).uniform(0, 255, (2, 32, 32, 3)).astype(np.float32)


def stand_in(input_shape, **_):
    inputs = keras.Input(input_shape)
    return keras.Model(inputs, keras.layers.Flatten()(inputs))


@pytest.mark.parametrize(
    ("family", "name"), [("resnet", "ResNet101"), ("densenet", "DenseNet121"), ("xception", "Xception")]
)
def test_pixels_are_scaled_as_keras_applications_asks(family, name, monkeypatch):
    module = getattr(keras.applications, family)
    for _, other in vars(keras.applications).items():
        if hasattr(other, name):
            monkeypatch.setattr(other, name, stand_in)
    expected = module.preprocess_input(PIXELS.copy()).reshape(2, -1)
    np.testing.assert_allclose(build_backbone(name, "none", 32)(PIXELS), expected, atol=1e-4)


def test_a_failed_download_names_the_ways_out(monkeypatch):
    def offline(**_):
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.applications.resnet, "ResNet101", offline)
    with pytest.raises(tfzsl.InputError, match=r"could not be fetched.*--weights FILE.*--weights none"):
        build_backbone("ResNet101", "pretrained", 32)


def test_a_misspelt_backbone_or_stage_gets_the_nearest_name():
    with pytest.raises(tfzsl.InputError, match="Did you mean 'ResNet101'"):
        build_backbone("ResNet1O1", "none", 32)
    with pytest.raises(tfzsl.InputError, match="stage1, stage2"):
        build_backbone("small", "none", 32).freeze_until("conv3")


def test_a_weights_file_is_loaded_and_folding_changes_nothing(tmp_path):
    original = build_backbone("small", "none", 32)
    original(PIXELS, training=True)  # Moves the batch-norm statistics off their neutral start.
    original.network.save_weights(tmp_path / "small.weights.h5")
    loaded = build_backbone("small", str(tmp_path / "small.weights.h5"), 32)
    np.testing.assert_allclose(traced(loaded)(PIXELS), original(PIXELS), atol=1e-5)
    (tmp_path / "small.weights.h5").write_text("not weights")
    with pytest.raises(tfzsl.InputError, match="does not fit small"):
        build_backbone("small", str(tmp_path / "small.weights.h5"), 32)


@pytest.mark.parametrize(
    ("preset", "reference"),
    [
        ("hf://timm/resnet50.a1_in1k", "resnet50"),
        ("hf://facebook/dinov2-small", "dinov2_small"),
        ("hf://google/vit-base-patch16-224", "vit_base"),
    ],
)
def test_features_match_pytorchs(preset, reference, real_data):
    skip_without_download(preset)
    backbone = build_backbone(preset, "pretrained", 224)
    # The order of the reference rows, which is not that of the file names.
    paths = [real_data / "parity" / f"image_{number}.jpg" for number in ("06734", "06749", "06764", "05092")]
    ours, theirs = (
        traced(backbone, 4)(next(iter(image_batches(paths, backbone.resize, 4)))).numpy(),
        np.load(real_data / "parity" / f"{reference}.npy"),
    )
    cosines = np.sum(ours * theirs, axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosines.min() >= (0.98 if reference == "resnet50" else 0.99)


def test_a_vit_takes_its_own_scaling_or_is_refused_and_has_stages(write):
    sizes = {"image_size": 32, "patch_size": 16, "num_hidden_layers": 2, "num_attention_heads": 1, "hidden_size": 4}
    others = {"intermediate_size": 4, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "qkv_bias": True}
    folder = str(write("vit/config.json", json.dumps({"model_type": "vit", **sizes, **others})).parent)
    with pytest.raises(tfzsl.InputError, match="does not state its pixel scaling"):
        build_backbone(folder, "none", 32)
    write("vit/preprocessor_config.json", '{"image_mean": [0.5, 0.5, 0], "image_std": [0.5, 0.25, 1]}')
    backbone = build_backbone(folder, "none", 32)
    scaled = (PIXELS / 255 - [0.5, 0.5, 0]) / [0.5, 0.25, 1]
    np.testing.assert_allclose(backbone(PIXELS), backbone.network(scaled)[:, 0], atol=1e-4)
    assert backbone.stages() == ["embeddings", "block0", "block1"]


def test_convnext_has_stages():
    network = keras.src.applications.convnext.ConvNeXt(
        [1] * 4, [4] * 4, name="convnext_tiny", include_top=False, weights=None
    )
    backbone = Backbone(network, {"name": "ConvNeXtTiny"})
    assert backbone.stages() == ["stem", "stage0", "stage1", "stage2", "stage3"]
    backbone.freeze_until("stage2")
    trained = [layer.name for layer in network.layers if layer.trainable_weights]
    assert trained[0].endswith("downsampling_block_2") and not any("stage_2" in name for name in trained)


@pytest.mark.parametrize(
    ("name", "stage", "last_frozen"),
    [("InceptionV3", "mixed3", "mixed3"), ("MobileNetV2", "block6", "block_6_project_BN")],
)
def test_freezing_a_stage_freezes_exactly_what_comes_before_its_end(name, stage, last_frozen):
    backbone = build_backbone(name, "none", 96)
    backbone.freeze_until(stage)
    before = keras.Model(backbone.network.input, backbone.network.get_layer(last_frozen).output)
    frozen = {layer.name for layer in backbone.network.layers if layer.weights and not layer.trainable}
    assert frozen == {layer.name for layer in before.layers if layer.weights}


def test_no_convolution_gets_a_batch_of_one_except_for_another_runtime(monkeypatch):
    backbone, sizes = build_backbone("small", "none", 32), []
    expected, call = backbone(PIXELS), backbone.network.call
    monkeypatch.setitem(
        vars(backbone.network), "call", lambda given, **named: sizes.append(len(given)) or call(given, **named)
    )
    np.testing.assert_allclose(backbone(PIXELS[1:]), expected[1:], atol=1e-5)
    backbone(PIXELS[[0, 1, 1]])
    with for_another_runtime():
        backbone(PIXELS[1:])
    assert sizes == [2, 3, 1]


def test_fine_tuning_dinov2_leaves_no_weight_without_a_gradient():
    hub = pytest.importorskip("keras_hub")
    network = hub.models.DINOV2Backbone(16, 1, 8, 2, 8, image_shape=(32, 32, 3), position_embedding_shape=(32, 32))
    backbone = Backbone(network, build_backbone("small", "none", 32).record)
    with tf.GradientTape() as tape:
        features = backbone(PIXELS, training=True)
    assert all(each is not None for each in tape.gradient(features, backbone.trainable_weights))
    np.testing.assert_array_equal(features, backbone(PIXELS))


def test_siglip_2_reads_text_as_transformers_does():
    skip_without_download(preset := "hf://google/siglip2-base-patch16-224", "tokenizer.model")
    assert siglip.token_ids(preset, ["A photo of a cat."])[0, :9].tolist() == [
        235250,
        2686,
        576,
        476,
        4401,
        235265,
        1,
        0,
        0,
    ]
