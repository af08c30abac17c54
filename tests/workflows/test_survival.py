import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import QUICK, QUICK_DEEP, UNSEEN_COLOURS, flags, toy_dataset, weights_of, write_image_data, write_table_data

import tfzsl
from tfzsl.files import locked
from tfzsl.training import checkpoints
from tfzsl.workflows import results

SSAE = QUICK["ssae"] | {"schedule": "cosine", "patience": 1, "steps_per_execution": 2}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(results, "publish", lambda *_: None)


def at_saves(monkeypatch, numbers, action):
    """Calls `action` after the given checkpoints, counted from 1 across runs."""
    save, saved = checkpoints.save, []

    def saving(path, state, variables):
        save(path, state, variables)
        saved.append((path.stem, state.step))
        if len(saved) in numbers:
            action()

    monkeypatch.setattr(checkpoints, "save", saving)
    return saved


@pytest.mark.parametrize("kind", ["shallow", "compiled", "deep"])
def test_ctrl_c_in_any_fit_resumes_to_the_same_weights(kind, tmp_path, monkeypatch):
    model, settings, data, stops = "ssae", SSAE | {"xla": kind == "compiled"}, toy_dataset(), (1, 4, 12)
    stops = stops[-1:] if kind == "compiled" else stops  # Each start compiles again.
    if kind == "deep":
        data = tfzsl.load_dataset(write_image_data(tmp_path / "colours"), unseen=UNSEEN_COLOURS)
        model, settings, stops = "iciness", QUICK_DEEP | {"validate": False}, (2,)
    whole = tfzsl.train(model, data, **settings)
    saved = at_saves(monkeypatch, stops, lambda: os.kill(os.getpid(), signal.SIGINT))
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            tfzsl.train(model, data, tmp_path / "run", resume=True, checkpoint_seconds=0, **settings)
    assert saved[-1][0] == ("fine-tuning" if kind == "deep" else "refit")
    resumed = tfzsl.train(model, data, tmp_path / "run", resume=True, checkpoint_seconds=0, **settings)
    assert len(saved) == len(set(saved)), "a step was taken twice"
    assert resumed.metrics == whole.metrics
    np.testing.assert_array_equal(weights_of(resumed), weights_of(whole))


def test_ctrl_c_during_the_last_save_of_a_fit_is_not_lost(tmp_path, monkeypatch):
    saved = at_saves(monkeypatch, [1], lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tfzsl.train("ssae", toy_dataset(), tmp_path, checkpoint_seconds=1e6, **SSAE)
    assert [fit for fit, _ in saved] == ["validation-1"]


@pytest.mark.parametrize("kind", ["ssae", "iciness", "deep"])
def test_a_run_interrupted_in_format_1_still_resumes_with_the_defaults_that_it_had(kind, tmp_path, monkeypatch):
    released = Path(__file__).parents[1] / "released" / "format-1"
    run = shutil.copytree(released / f"unfinished-{kind}", tmp_path / "run")
    record, expected = (json.loads((run / name).read_text()) for name in ("settings.json", "expected.json"))
    data, saved = tfzsl.load_dataset(released / "features"), at_saves(monkeypatch, [], None)
    inputs, steps_left = data.features[::10], [20]
    if kind == "deep":
        data = tfzsl.load_dataset(released / "colours", unseen=["cyan"])
        inputs, steps_left = data.images[::5], [3, 4]
    classifier = tfzsl.train(record["model"], data, run, recipe=record["recipe"], resume=True, checkpoint_seconds=0)
    assert saved == [("refit", step) for step in steps_left], "the stored steps were taken again"
    # That release drew other batches.
    prediction = classifier.predict(inputs)
    assert prediction.classes == expected["classes"]
    np.testing.assert_allclose(prediction.scores, expected["scores"], atol=0.03 * np.ptp(expected["scores"]))


def test_a_full_disk_other_settings_and_a_second_process_damage_nothing(cli, tmp_path, monkeypatch):
    run, savez = tmp_path / "run", np.savez
    command = [
        "train",
        "ssae",
        *write_table_data(tmp_path / "data"),
        *flags(SSAE),
        "--out",
        run,
        "--checkpoint-seconds=0",
    ]

    def full(path, **_):
        path.write_bytes(b"half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    at_saves(monkeypatch, [2], lambda: monkeypatch.setattr(np, "savez", full))
    status, _, message = cli(*command)
    assert status == 1 and "validation-1.npz: the disk is full" in message and "--resume" in message
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["validation-1.npz"]
    monkeypatch.setattr(np, "savez", savez)

    assert "unfinished run" in cli(*command)[2]
    assert "has not finished" in cli("evaluate", run)[2]
    assert "seed was 0 and is now 1" in cli(*command, "--resume", "--seed=1")[2]
    assert "the data differs" in cli(*command, "--resume", "--unseen", "class 9")[2]
    with locked(run):
        assert "another process" in cli(*command, "--resume")[2]
    assert cli(*command, "--resume")[0] == 0
    assert not (run / "checkpoints").exists()


def test_a_real_disk_that_fills_at_each_stage_gets_a_message_and_loses_nothing(tmp_path):
    isolated = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("no small disk can be mounted here")
    job = Path(__file__).with_name("full_disk_job.py")
    found = json.loads(subprocess.check_output([*isolated, sys.executable, job, tmp_path, "250"], timeout=400))
    assert {command for command, _, _ in found["failures"]} == {"train", "export"}
    for _, status, message in found["failures"]:
        assert status == 1 and "the disk is full" in message and "Traceback" not in message
    assert found["metrics"][0] == found["metrics"][1]
    assert found["exports"] == ["1"]


def test_sigkill_at_random_moments():
    script = Path(__file__).parents[2] / "scripts" / "kill_and_resume.py"
    printed = subprocess.check_output([sys.executable, script, "--kills", "2"], text=True)
    assert "2 of 2 resumed runs match" in printed
