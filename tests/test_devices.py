"""No test here needs a GPU: each stands in for what TensorFlow or the driver would say."""

import pytest
import tensorflow as tf
from toys import QUICK, toy_dataset

import tfzsl
from tfzsl import devices
from tfzsl.recipes.overrides import resolve
from tfzsl.training import trainer
from tfzsl.training.optimizers import uses_xla


@pytest.mark.parametrize("usable", [[], ["a card"]])
def test_a_card_gets_memory_growth_or_a_notice(usable, write, monkeypatch, caplog):
    grown = []
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "_NVIDIA_SIGNS", [write("nvidiactl")])
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: usable)
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda gpu, on: on and grown.append(gpu))
    devices.set_up.__wrapped__()
    assert grown == usable and ('".[gpu]"' in caplog.text) == (not usable)


def test_running_out_of_memory_gets_advice(monkeypatch):
    def exhausted(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor with shape[32,64,112,112]")

    monkeypatch.setattr(trainer, "run_fit", exhausted)
    with pytest.raises(tfzsl.TrainingError, match="ran out of memory. Lower --batch-size or --image-size"):
        tfzsl.train("ssae", toy_dataset(), **QUICK["ssae"])


def test_xla_is_on_for_a_gpu_unless_refused(monkeypatch):
    for has_gpu in (False, True):
        monkeypatch.setattr(devices, "has_gpu", lambda has_gpu=has_gpu: has_gpu)
        assert uses_xla(resolve("iciness", "tuned", {"deep": True})) == has_gpu
        assert not uses_xla(resolve("ssae", "tuned", {"xla": False}))


def test_a_low_limit_on_addresses_is_refused_before_anything_can_stall(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (2_600_000 * 1024,) * 2)
    with pytest.raises(tfzsl.InputError, match=r"ulimit -v allows 2\.7 GB"):
        tfzsl.train("eszsl", toy_dataset())
