import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import QUICK, UNSEEN_COLOURS, coloured_image, flags, toy_arrays, write_image_data, write_table_data

import tfzsl
from tfzsl.errors import import_extra

METRICS = ("t1", "u", "s", "h", "ausuc")


def test_a_table_of_features_from_training_to_a_new_process(cli, tmp_path):
    run, data = tmp_path / "run", write_table_data(tmp_path / "data")
    (tmp_path / "mine.toml").write_text("temperature = 20\nseed = 3\n")
    command = [
        "train",
        "ssae",
        *data,
        *flags(QUICK["ssae"]),
        "--config",
        tmp_path / "mine.toml",
        "--seed=4",
        "--out",
        run,
    ]
    status, printed, progress = cli(*command, "--export", tmp_path / "served")
    metrics, record = (json.loads((run / name).read_text()) for name in ("metrics.json", "settings.json"))
    assert status == 0 and f"{metrics['t1']:.1f}" in printed and "refit" in progress and "refit" not in printed
    assert (record["settings"]["temperature"], record["settings"]["seed"]) == (20, 4)
    assert record["versions"]["numpy"] == np.__version__ and len(record["data"]["fingerprint"]) == 64
    assert (tmp_path / "served" / "1" / "saved_model.pb").exists() and (run / "report.html").exists()
    terms = {f"loss/{name}" for name in ("total", "prototype", "reconstruction", "classification")}
    curves = EventAccumulator(str(run / "logs" / "validation-1")).Reload().Tags()["scalars"]
    assert set(curves) == terms | {"learning_rate", "validation/t1", "validation/h"}

    again = json.loads(subprocess.check_output([sys.executable, "-m", "tfzsl", "evaluate", run, "--json"]))
    assert [again[name] for name in METRICS] == [metrics[name] for name in METRICS]
    status, _, message = cli(*command)
    assert status == 2 and "finished run" in message
    assert cli(*command, "--resume")[1] == printed.rpartition("Exported")[0]

    np.save(tmp_path / "rows.npy", toy_arrays()[0][:2])
    printed = cli("predict", run, tmp_path / "rows.npy", tmp_path / "data" / "samples.csv", "--json", "--top-k=3")[1]
    lines = [json.loads(line) for line in printed.splitlines()]
    assert len(lines) == 362 and lines[1]["input"].endswith("rows.npy:2")
    assert lines[0]["classes"] == lines[2]["classes"] and lines[0]["scores"] == sorted(lines[0]["scores"], reverse=True)
    assert "rather than" in cli("predict", run, tmp_path / "rows.npy", "--explain")[1]


def test_photos_from_extraction_to_a_class_added_by_one_row(cli, tmp_path):
    photos, features, run = write_image_data(tmp_path / "photos"), tmp_path / "features", tmp_path / "run"
    (photos / "images" / "red" / "broken.jpg").write_text("not an image")
    assert "broken.jpg" in cli("inspect", "--data", photos)[1]
    command = [
        "extract",
        "--data",
        photos,
        "--unseen",
        *UNSEEN_COLOURS,
        "--backbone=small",
        "--image-size=16",
        "--out",
        features,
    ]
    status, _, message = cli(*command)
    assert status == 2 and "broken.jpg" in message and "--skip-bad-images" in message
    assert cli(*command, "--skip-bad-images", "--xlsa17")[0] == 0
    assert scipy.io.loadmat(features / "features.mat")["features"].shape == (512, 56)
    assert "other settings" in cli(*command, "--skip-bad-images", "--image-size=20")[2]

    assert cli("train", "prototypes", "--data", features, "--out", run, "--folds=1")[0] == 0
    (tmp_path / "new.csv").write_text("name,b,g,r\nmagenta,yes,no,yes\n")
    (tmp_path / "query").mkdir()
    coloured_image((1, 0, 1), np.random.default_rng(0)).save(tmp_path / "query" / "A.JPG")
    assert cli("extend", run, "--classes", tmp_path / "new.csv", "--out", tmp_path / "more")[0] == 0
    direct = cli("predict", run, tmp_path / "query", "--classes", tmp_path / "new.csv", "--json", "--unseen-only")[1]
    assert json.loads(direct)["classes"][0] == "magenta"
    assert cli("predict", tmp_path / "more", tmp_path / "query", "--json", "--unseen-only")[1] == direct

    (photos / "images" / "red" / "broken.jpg").unlink()
    from_images = json.loads(cli("evaluate", run, "--data", photos, "--unseen", *UNSEEN_COLOURS, "--json")[1])
    assert [from_images[name] for name in METRICS] == [tfzsl.load(run).metrics[name] for name in METRICS]

    # A plain folder: the 30 training images are known by their bytes, under any name.
    (photos / "classes.csv").unlink()
    (photos / "images" / "red" / "0.jpg").rename(photos / "images" / "red" / "renamed.jpg")
    status, printed, message = cli("evaluate", run, "--data", photos / "images", "--json")
    assert status == 0, message
    plain = json.loads(printed)
    assert (plain["scored"], plain["left_out"], plain["h"]) == (26, 30, from_images["h"])
    assert plain["accuracy"] == pytest.approx((5 * plain["s"] + 2 * plain["u"]) / 7)
    for name in UNSEEN_COLOURS:
        shutil.rmtree(photos / "images" / name)
    known = json.loads(cli("evaluate", run, "--data", photos / "images", "--json")[1])
    assert (known["scored"], known["accuracy"], known["s"], known["t1"]) == (10, plain["s"], plain["s"], None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train ssae --data nowhere", "nowhere"),
        ("train ssae --epochs 0", "epochs: '0' cannot be used. Give a whole number, at least 1."),
        ("train ssae --learning-rate nan", "learning_rate"),
        ("train ssae --penalty none", "penalty: 'none' cannot be used. Give a number, or auto."),
        ("train names --deep", "unrecognized arguments: --deep"),
        ("train ssae --config typo.toml", "typo.toml: ssae has no setting 'epoch'. Did you mean 'epochs'?"),
        ("train ssae --config broken.toml", "line 2"),
        ("train ssae --config absent.toml", "absent.toml"),
        ("train prototypes --recipe paper", "invalid choice"),
        ("train iciness --data data --deep", "--images"),
        ("train iciness --data data --start linear --activation tanh", "--start random"),
        ("train prototypes --data data --strategy mirrored", "solved in one process"),
        ("train prototypes --data data --out typo.toml", "this is a file"),
        ("tune eszsl --data data --out run --search hyperband", "has none"),
        ("extract --data data --out features", "no images"),
        ("train prototypes --data data --backbone pixels", "Pass --image-size 32"),
        ("evaluate data", "holds no classifier"),
        ("predict nowhere a.jpg", "no such folder"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table_data(tmp_path / "data")
    (tmp_path / "typo.toml").write_text("epoch = 3")
    (tmp_path / "broken.toml").write_text("seed = 1\nepochs: 3")
    status, printed, error = cli(*arguments.split())
    assert (status, printed, error.count("\n")) == (2, "", 1) and message in error
    assert len(list(tmp_path.iterdir())) == 3


def test_help_inspect_and_mistakes_never_load_tensorflow(tmp_path):
    data = write_table_data(tmp_path / "data")
    calls = [
        ["train", "iciness", "--help-all"],
        ["inspect", *data],
        ["train", "ssae", "--data", "nowhere"],
        ["export", "a", "b"],
    ]
    program = f"""
import contextlib, sys
from tfzsl.cli.main import main
for call in {calls}:
    with contextlib.suppress(SystemExit):
        main(call)
print("loaded:", {{"tensorflow", "keras"}} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "--fusion-units" in printed and printed.endswith("loaded: set()\n")


def test_help_shows_the_common_flags_and_help_all_the_rest(cli):
    short, whole = (
        set(re.findall(r"^  (--[\w-]+)", cli("train", "iciness", flag)[1], re.M)) for flag in ("--help", "--help-all")
    )
    assert {"--data", "--out", "--deep", "--backbone", "--help-all"} <= short < whole and len(short) <= 16
    assert {"--fusion-units", "--splits", "--strategy"} <= whole


def test_names_are_printed_on_any_console_and_cannot_steer_it(tmp_path):
    (tmp_path / "classes.csv").write_text("name,a,b\nлошадь,1,0\n\x1b[31mred,0,1\nthird,1,1\n", encoding="utf-8")
    (tmp_path / "samples.csv").write_text("label,x,y\nлошадь,1.5,2\n\x1b[31mred,2.5,1\n", encoding="utf-8")
    command = [sys.executable, "-m", "tfzsl", "inspect", "--data", tmp_path]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u043b\u043e" in printed and rb"\x1b[31mred" in printed and b"\x1b" not in printed


def test_a_cache_that_cannot_be_written_names_its_variable(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TFZSL_CACHE", str(tmp_path / "file"))
    status, _, message = cli("inspect")
    assert status == 2 and "Set TFZSL_CACHE" in message


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    with pytest.raises(tfzsl.InputError, match=r'pip install "\.\[hub\]"'):
        import_extra("keras_hub", "hub", "--backbone hf://x")
