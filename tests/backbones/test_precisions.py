"""bfloat16 is emulated on a processor that lacks it, so these tests run anywhere."""

import os
import platform
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from toys import write_image_data

from tfzsl import devices
from tfzsl.backbones import precisions
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import Extractor, traced
from tfzsl.backbones.onnx_graphs import onnx_runner, write_onnx
from tfzsl.formats.images import find_images
from tfzsl.pipelines.images import image_batches


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("TFZSL_CACHE", str(tmp_path / "cache"))
    return find_images(write_image_data(tmp_path / "colours", 1))


@pytest.fixture(scope="module")
def backbone(tiny_preset):
    return build_backbone(tiny_preset, "pretrained", 16)


def error(features, backbone, photos):
    exact = np.asarray(backbone(next(image_batches(photos, backbone.resize, len(photos)))))
    return np.abs(features - exact).max() / np.abs(exact).max()


def test_int8_features_are_near_the_exact_ones_and_kept_apart(backbone, photos, monkeypatch, caplog):
    pytest.importorskip("tf2onnx")
    rounded, exact = (Extractor(backbone, int8=flag).features(photos) for flag in (True, False))
    assert error(exact, backbone, photos) < 1e-5 and 1e-4 < error(rounded, backbone, photos) < 0.05
    monkeypatch.setattr(precisions, "write_onnx", None)  # A second conversion would fail.
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    assert "GPU" not in caplog.text
    np.testing.assert_allclose(next(Extractor(backbone).with_int8().computed(photos[:2])), rounded[:2], atol=1e-5)
    assert "leaves the GPU idle" in caplog.text


def test_int8_keeps_small_weights_beside_a_large_one(tmp_path):
    """Rounded as they are, the small ones would be off by a fifth of the result."""
    pytest.importorskip("tf2onnx")
    model, random = keras.Sequential([keras.Input((8, 64)), keras.layers.Dense(64)]), np.random.default_rng(0)
    rows, kernel = np.float32(random.normal(size=(1, 8, 64))), random.normal(size=(64, 64))
    rows[..., 5], kernel[5] = 0, 45
    model.set_weights([kernel, np.zeros(64)])
    spec = tf.TensorSpec((None, 8, 64), name="rows")
    write_onnx(model, lambda given: {"out": model(given)}, spec, tmp_path / "m", model.name)
    assert 0.001 < np.std(onnx_runner(tmp_path / "m")(rows)["out"] - rows @ kernel) / np.std(rows @ kernel) < 0.1


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs oneDNN for x86")
def test_bfloat16_reaches_no_other_graph_and_is_kept_apart(photos):
    """In a process of its own, since oneDNN is switched on or off once."""
    settings = {"TF_ENABLE_ONEDNN_OPTS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, __file__, *photos], env=os.environ | settings)
    rounded, *exact = map(float, printed.split())
    assert 1e-4 < rounded < 0.03 and len(exact) == 4 and max(exact) < 1e-5


@pytest.mark.parametrize(
    ("has_it", "settings", "is_chosen"),
    [
        (False, {}, False),
        (True, {}, True),
        (True, {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_AMX"}, True),
        (True, {"ONEDNN_MAX_CPU_ISA": "AVX2"}, False),
        (True, {"TF_ENABLE_ONEDNN_OPTS": "0"}, False),
        (True, {"TFZSL_BFLOAT16": "0"}, False),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_fast(has_it, settings, is_chosen, monkeypatch):
    assert "AVX512BF16" in devices.__cpu_features__
    monkeypatch.setattr(devices, "__cpu_features__", {"AVX512BF16": has_it})
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    monkeypatch.setattr(devices.os, "environ", settings)
    assert devices.prefers_bfloat16() == is_chosen
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    assert not devices.prefers_bfloat16()


if __name__ == "__main__":
    images, small = sys.argv[1:], build_backbone("small", "none", 16)
    precisions._WEIGHTS_THAT_REPAY_BFLOAT16, devices.prefers_bfloat16 = 0, lambda: True
    in_bfloat16 = Extractor(small).features(images)
    users_own = traced(small)(next(image_batches(images, small.resize, len(images))))
    in_training = next(Extractor(small, may_fold=False).computed(images))
    precisions._LEAST_BFLOAT16_COSINE = 1.1
    of_a_spoilt_network = next(Extractor(small).computed(images))
    devices.prefers_bfloat16 = lambda: False
    for each in (in_bfloat16, users_own, in_training, of_a_spoilt_network, Extractor(small).features(images)):
        print(error(each, small, images))
