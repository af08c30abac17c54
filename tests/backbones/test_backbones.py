import json

import keras
import numpy as np
import pytest
from toys import COLOURS, coloured_image, skip_without_download

import tfzsl
from tfzsl.backbones import int8
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import Extractor, traced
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


def test_int8_features_are_near_the_exact_ones_and_kept_apart_in_the_cache(tiny_preset, tmp_path, monkeypatch):
    pytest.importorskip("tf2onnx")
    random, photos = np.random.default_rng(0), [tmp_path / f"{name}.png" for name in COLOURS]
    for photo, colour in zip(photos, COLOURS.values(), strict=True):
        coloured_image(colour, random).save(photo)
    backbone = build_backbone(tiny_preset, "pretrained", 16)
    rounded, exact = (np.array(Extractor(backbone, int8=flag).features(photos)) for flag in (True, False))
    np.testing.assert_allclose(exact, np.concatenate(list(Extractor(backbone).computed(photos))), atol=1e-5)
    assert 1e-4 < np.abs(rounded - exact).max() < 0.2 * np.abs(exact).max()
    monkeypatch.setattr(int8, "write_onnx", None)  # A second conversion would fail.
    np.testing.assert_allclose(next(Extractor(backbone, int8=True).computed(photos[:2])), rounded[:2], atol=1e-5)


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
