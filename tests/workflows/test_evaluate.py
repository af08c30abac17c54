import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from toys import write_table_data

import tfzsl
from tfzsl.class_vectors import texts
from tfzsl.data.fingerprint import fingerprint, has_fingerprint
from tfzsl.workflows import results

UNSEEN = ["--unseen", *(f"class {index}" for index in range(6))]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated")
    write_table_data(folder / "data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(results, "publish", lambda *_: None)
        data = tfzsl.load_dataset(folder / "data", unseen=UNSEEN[1:])
        return folder, tfzsl.train("eszsl", data, folder / "run", folds=1).metrics


def test_training_rows_are_left_out_wherever_they_now_stand(finished, cli, tmp_path):
    folder, metrics = finished
    data = shutil.copytree(folder / "data", tmp_path / "data")
    header, *rows = (data / "samples.csv").read_text().splitlines()
    (data / "samples.csv").write_text("\n".join([header, *reversed(rows)]))
    for held_out in (UNSEEN, []):
        again = json.loads(cli("evaluate", folder / "run", "--data", data, *held_out, "--json")[1])
        assert (again["left_out"], again["scored"]) == (18 * 12, 18 * 3 + 6 * 15)
        assert [again[name] for name in ("u", "s", "accuracy")] == pytest.approx(
            [metrics[name] for name in ("u", "s", "accuracy")]
        )


def test_an_edited_class_table_is_used(finished, cli, tmp_path):
    folder, metrics = finished
    table = (folder / "data" / "classes.csv").read_text()
    (tmp_path / "swapped.csv").write_text(
        table.replace("class 0,", "x").replace("class 1,", "class 0,").replace("x", "class 1,")
    )
    command = ["evaluate", folder / "run", "--data", folder / "data", *UNSEEN, "--classes", tmp_path / "swapped.csv"]
    edited = tfzsl.load(folder / "run").with_classes(tmp_path / "swapped.csv")
    expected = edited.evaluate(tfzsl.load_dataset(folder / "data", unseen=UNSEEN[1:]))["t1"]
    assert json.loads(cli(*command, "--json")[1])["t1"] == expected < metrics["t1"] - 15


@pytest.mark.parametrize(
    "damage", [{"data": None}, {"data": {}}, {"settings": []}, {"model": 3}, {"settings": {"seed": "x"}}]
)
def test_damaged_settings_get_a_message(damage, finished, cli, tmp_path):
    run = shutil.copytree(finished[0] / "run", tmp_path / "run")
    (run / "settings.json").write_text(json.dumps(json.loads((run / "settings.json").read_text()) | damage))
    status, _, message = cli("evaluate", run)
    assert status == 2 and "settings.json: " in message


def test_the_fingerprint_follows_the_texts_and_not_the_rounding_of_their_embeddings(write, tmp_path, monkeypatch):
    def loaded(rounding, last="a bird"):
        monkeypatch.setattr(
            texts, "embed_sentences", lambda flat, _: np.eye(len(flat), dtype="f") + np.float32(rounding)
        )
        write("classes.csv", f"name,description\ncat,a small pet\ndog,a loud pet\nowl,{last}\n")
        write("samples.csv", "label,x,y\ncat,1.5,2\ndog,2.5,1\n")
        return tfzsl.load_dataset(tmp_path)

    data = loaded(0)
    assert fingerprint(data) == fingerprint(loaded(1e-7)) != fingerprint(loaded(0, "a night bird"))
    assert has_fingerprint(data, fingerprint(replace(data, classes=replace(data.classes, texts=None))))


def test_an_estimates_report_has_the_runs_penalty(finished, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(results, "publish", lambda _, outcome, *__: shown.append(outcome))
    classifier = tfzsl.train("eszsl", finished[0] / "data", tmp_path, folds=2)
    assert shown[0].metrics["penalty"] == shown[0].settings["penalty"] == classifier.penalty != 0
    assert shown[0].metrics["measured_on"] == "cross-validation" and len(shown[0].scored.labels) == 360
