import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import toy_dataset, write_image_data

import tfzsl

JOB = Path(__file__).with_name("distributed_job.py")
ISOLATED = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distributed")
    write_image_data(folder / "colours")
    return folder, runpy.run_path(str(JOB))["train_all"]("single", folder)


def assert_same_weights(path, expected):
    with np.load(path) as found:
        for name, weights in expected.items():
            np.testing.assert_allclose(found[name], weights, atol=1e-5, rtol=1e-5, err_msg=name)


def test_two_logical_devices_give_one_devices_weights(one_device):
    folder, expected = one_device
    subprocess.run([sys.executable, JOB, "mirrored", folder], check=True, timeout=300)
    assert_same_weights(folder / "mirrored.npz", expected)
    # The first step is skipped and halves the scale, and the second adds both replicas' gradients.
    assert np.load(folder / "overflow.npy").tolist() == [1.0, 0.25]


def test_two_workers_give_one_devices_weights_and_stop_and_resume_together(one_device):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("workers listen on every interface, and no network namespace can be made here")
    folder, expected = one_device
    subprocess.run([*ISOLATED, sys.executable, JOB, "workers", folder], check=True, timeout=500)
    for worker in range(2):
        assert_same_weights(folder / f"worker-{worker}.npz", expected)
    assert (folder / "run" / "metrics.json").exists()
    assert len(list((folder / "run" / "logs" / "refit").iterdir())) == 1, "only the chief writes"
    for worker in range(2):
        assert_same_weights(folder / f"resumed-{worker}.npz", {"shallow": expected["shallow"], "step": 3})
    assert "Another worker has stopped" in (folder / "lost.txt").read_text()


def test_a_missing_cluster_description_gets_a_message(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises(tfzsl.InputError, match="TF_CONFIG is not set"):
        tfzsl.train("ssae", toy_dataset(), strategy="multi-worker")
