import io
import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from scipy.ndimage import gaussian_filter

from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.heat_maps import drawn_over, heat_maps
from tfzsl.backbones.own import adapt


def encoded(pixels, **options):
    Image.fromarray(np.uint8(pixels)).save(buffer := io.BytesIO(), "PNG", **options)
    return buffer.getvalue()


def red_and_blue():
    """A wide photo: red at the top left, and blue at the bottom right."""
    pixels = np.zeros((32, 96, 3))
    pixels[:8, :24, 0] = pixels[-8:, -24:, 2] = 255
    return encoded(pixels)


def test_each_photo_gets_the_map_of_its_own_score():
    backbone = adapt(keras.Sequential([keras.Input((16, 16, 3)), keras.layers.AveragePooling2D(4)]), None)
    channels = np.array([0, 2, 2] * 4)  # More than one batch.
    maps = heat_maps(backbone, [red_and_blue()] * 12, lambda rows, at: tf.gather(rows, channels[at], batch_dims=1))
    assert [each.argmax() for each in maps] == [0, 15, 15] * 4
    assert all(each.shape == (4, 4) and each.min() >= 0 and each.max() == 1 for each in maps)


def test_a_network_without_feature_maps_is_mapped_on_its_pixels():
    backbone = adapt(keras.Sequential([keras.Input((16, 16, 3)), keras.layers.GlobalAveragePooling2D()]), None)
    (heat,) = heat_maps(backbone, [red_and_blue()], lambda rows, _: rows[:, 2] - rows[:, 0])
    assert heat.shape == (16, 16) and heat[-1, -1] > 0.9 and heat[:8].max() < 0.01
    assert not heat_maps(backbone, [red_and_blue()], lambda rows, _: 0 * rows[:, 0])[0].any()


def test_siglips_map_is_what_each_last_token_adds_to_the_score(tiny_preset):
    backbone, pixels = (
        build_backbone(tiny_preset, "pretrained", 32),
        np.random.default_rng(0).uniform(0, 255, (32, 32, 3)),
    )
    (heat,) = heat_maps(backbone, [encoded(pixels)], lambda rows, _: rows[:, 0])
    tower = backbone.network
    tokens = keras.Model(tower.inputs[0], tower.post_layer_norm.output)(np.uint8(pixels)[None] / 127.5 - 1).numpy()
    nudges = np.float32(0.01 * np.eye(16)[..., None])
    gains = tower.head(tokens * (1 + nudges))[:, 0] - tower.head(tokens * (1 - nudges))[:, 0]
    expected = gaussian_filter(np.reshape(gains, (4, 4)), 0.25).clip(0)
    np.testing.assert_allclose(heat, expected / expected.max(), atol=0.01)


def test_a_vit_is_mapped_where_its_class_token_still_reads_the_patches(write):
    sizes = {"image_size": 32, "patch_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 8}
    others = {"intermediate_size": 4, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "qkv_bias": True}
    folder = write("vit/config.json", json.dumps({"model_type": "vit", **sizes, **others})).parent
    write("vit/preprocessor_config.json", '{"image_mean": 0.5, "image_std": 0.5}')
    backbone = build_backbone(str(folder), "none", 32)
    maps = heat_maps(backbone, [red_and_blue()] * 2, lambda rows, _: rows[:, 0] * [1, -1])
    assert maps[0].shape == (4, 4) and np.count_nonzero(maps[0]) + np.count_nonzero(maps[1]) == 16


@pytest.mark.parametrize(("orientation", "size"), [(1, (60, 20)), (6, (20, 60))])
def test_the_picture_is_the_upright_photo_dimmed_where_the_map_is_weak(orientation, size):
    (exif := Image.Exif())[274] = orientation
    picture = drawn_over(encoded(np.full((40, 120, 3), 200), exif=exif), np.array([[0, 1], [0, 0]]), 60)
    corners = np.asarray(picture)[[0, 0, -1, -1], [0, -1, 0, -1], 0]
    assert picture.size == size and corners.tolist() == pytest.approx([60, 200, 60, 60], abs=5)
    assert [255, 221, 0] in np.asarray(picture)[0, size[0] // 2 - 2 : size[0] // 2 + 1].tolist()
