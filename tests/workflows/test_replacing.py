"""tfzsl removes only what it wrote, and only once the replacement is whole."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from toys import toy_dataset, write_image_data

import tfzsl
from tfzsl.workflows import replacing, results

DATA, QUICK = toy_dataset(), {"validate": False, "penalty": 0}


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.mark.parametrize("verb", [tfzsl.train, tfzsl.tune])
@pytest.mark.parametrize("text", ['{"editor.tabSize": 2}', '{"format_version": 1}', "[1]", "", '{"format_ver'])
def test_another_programs_settings_do_not_make_a_folder_a_run(verb, text, write, tmp_path):
    write("settings.json", text), write("logs/mine.txt", "notes"), write("checkpoints/refit.npz", "mine")
    before = contents(tmp_path)
    with pytest.raises(tfzsl.InputError, match="is not tfzsl's, or is damaged"):
        verb("eszsl", DATA, tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["best.toml", "search.json", "trials/mine.txt"])
def test_a_search_leaves_files_that_have_its_names(name, write, tmp_path):
    write(name, "{}")
    with pytest.raises(tfzsl.InputError, match="Choose another --out"):
        tfzsl.tune("eszsl", DATA, tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_run_stays_until_its_replacement_is_whole_and_the_users_files_stay_for_good(write, tmp_path, monkeypatch):
    def publish(folder, *_):
        (folder / "report.html").write_text("a report")
        if stop:
            raise stop.pop()

    stop = []
    monkeypatch.setattr(results, "publish", publish)
    tfzsl.train("eszsl", DATA, tmp_path, **QUICK)
    mine = dict.fromkeys(("logs/notes.txt", "checkpoints/mine.npz", ".partial-notes"), b"mine")
    for name, content in mine.items():
        write(name, content)
    before = contents(tmp_path)
    two_classes = tfzsl.from_arrays(DATA.features[:30], DATA.labels[:30], DATA.classes.vectors)
    with pytest.raises(tfzsl.InputError, match="Only 2 classes"):
        tfzsl.train("eszsl", two_classes, tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    stop.append(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        tfzsl.train("prototypes", DATA, tmp_path, overwrite=True, **QUICK)
    assert contents(tmp_path).items() > before.items()
    tfzsl.train("prototypes", DATA, tmp_path, resume=True, **QUICK)
    after = contents(tmp_path)
    assert after.keys() == before.keys() and after.items() > mine.items()
    assert json.loads(after["settings.json"])["model"] == "prototypes"
    assert type(tfzsl.load(tmp_path).scorer.terms["model"].model).__name__ == "Prototypes"


def test_extraction_replaces_its_own_files_alone(cli, write, tmp_path):
    photos, out = write_image_data(tmp_path / "photos", per_class=2), tmp_path / "out"
    command = ["extract", "--data", photos, "--backbone=pixels", "--image-size=8", "--overwrite", "--out"]
    assert "would read as features" in cli(*command, photos)[2]
    write("out/backbone.keras", "mine")
    assert "not from an extraction" in cli(*command, out)[2] and contents(out) == {"backbone.keras": b"mine"}
    (out / "backbone.keras").rename(out / "features.mat")
    assert cli(*command, out)[0] == 0
    before = contents(out)
    assert "not from an extraction" in cli(*command, out, "--xlsa17")[2]
    assert "not a keras.applications name" in cli(*command, out, "--backbone=Nothing")[2]
    assert contents(out) == before and not (out / ".replacement").exists()
    assert cli(*command, out, "--image-size=9")[0] == 0
    assert contents(out).keys() == before.keys() and (out / "features.mat").read_text() == "mine"
    assert tfzsl.load_dataset(out).features.shape == (14, 81)


def test_two_exports_at_once_get_a_version_each_and_clear_a_killed_one(trained, write, tmp_path):
    write(".partial-0123abcd-1/saved_model.pb")
    with ThreadPoolExecutor() as pool:
        list(pool.map(trained("eszsl").export, [tmp_path] * 2))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_extraction_has_nothing_mapped_when_it_swaps(cli, tmp_path, monkeypatch):
    def swap(*arguments):
        mapped.append(str(tmp_path) in Path("/proc/self/maps").read_text())
        real_swap(*arguments)

    mapped, real_swap = [], replacing.swap
    monkeypatch.setattr(replacing, "swap", swap)
    photos = write_image_data(tmp_path / "photos", per_class=2)
    for size in (8, 9):
        cli(
            "extract",
            "--data",
            photos,
            "--backbone=pixels",
            "--image-size",
            size,
            "--overwrite",
            "--out",
            tmp_path / "f",
        )
    assert mapped == [False]
