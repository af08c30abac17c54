import csv
import shutil

import pytest

import tfzsl


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix == ".png")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def table(out):
    with (out / "sorted.csv").open() as file:
        return list(csv.DictReader(file))


def test_each_photo_goes_where_predict_says_and_the_originals_stay(colour_run, heap_folder, tmp_path, cli):
    (heap_folder / "trip").mkdir()
    shutil.copy(heap_folder / "red-0.png", heap_folder / "trip" / "RED-0.png")
    photos, out = sorted(heap_folder.rglob("*.png")), tmp_path / "out"
    (heap_folder / "broken.png").write_text("no photo")
    before, expected = contents(heap_folder), tfzsl.load(colour_run).predict(photos, 1, reject=0.3)
    least = float(sorted(expected.probabilities[~expected.unknown, 0])[2:4][0]) - 1e-6
    status, _, said = cli("sort", colour_run, heap_folder, "--out", out, "--reject", 0.3, "--min-probability", least)
    assert status == 0 and "broken.png" in said and contents(heap_folder) == before
    *rows, unreadable = table(out)
    assert unreadable["status"] == "unreadable" and len(contents(out)) == len(photos)
    for at, (photo, row) in enumerate(zip(photos, rows, strict=True)):
        chance, (name,) = expected.probabilities[at, 0], expected.classes[at]
        folder = "_unknown" if expected.unknown[at] else "_unsure" if chance < least else name
        assert (row["path"], row["class"], row["sorted_to"].split("/")[0]) == (str(photo), name, folder)
        assert float(row["probability"]) == pytest.approx(chance, abs=1e-4)
        assert (out / row["sorted_to"]).read_bytes() == photo.read_bytes()
    assert {"sure", "unsure", "unknown"} == {row["status"] for row in rows}


@pytest.mark.parametrize("flags", [[], ["--link"]])
def test_sorting_again_adds_new_photos_and_respects_moves(colour_run, heap_folder, cli, flags):
    out = heap_folder / "sorted"
    command = ["sort", colour_run, heap_folder, "--out", out, "--reject", 0, "--min-probability", 0, *flags]
    later = (heap_folder / "green-3.png").read_bytes()
    (heap_folder / "green-3.png").unlink()
    assert cli(*command)[0] == 0
    (out / "blue" / "blue-0.png").rename(out / "green" / "mine.png")
    (heap_folder / "green-3.png").write_bytes(later)
    expected = contents(out) | {"green/green-3.png": later}
    assert cli(*command)[0] == 0 and contents(out) == expected
    assert (out / "green" / "green-3.png").is_symlink() == bool(flags)
    assert cli(*command, "--remove", "green")[0] == 0
    assert [name for name in contents(out) if name.startswith("green/")] == ["green/mine.png"]
    assert sorted(contents(out).values()) == sorted(expected.values())


def test_the_only_copy_of_a_photo_is_kept(colour_run, heap_folder, tmp_path, cli):
    cli(*(command := ["sort", colour_run, heap_folder, "--out", tmp_path / "out"]))
    before = contents(tmp_path / "out")
    (heap_folder / "red-0.png").unlink()
    (heap_folder / "blue-0.png").rename(heap_folder / "renamed.png")
    assert cli(*command)[0] == 0 and contents(tmp_path / "out") == before
    assert [row["path"] for row in table(tmp_path / "out") if row["status"] == "earlier"] == [
        f"{heap_folder}/red-0.png"
    ]


def test_a_folder_of_other_files_is_refused(colour_run, heap_folder, write, cli):
    status, _, said = cli("sort", colour_run, heap_folder, "--out", write("out/sorted.csv", "mine").parent)
    assert status == 2 and "already has sorted.csv" in said


def test_predict_goes_on_past_broken_photos_and_uses_the_cache(colour_run, heap_folder, cli):
    (heap_folder / "cut.png").write_bytes((heap_folder / "red-0.png").read_bytes()[:200])
    (status, out, said), again = (cli("predict", colour_run, heap_folder, "--csv") for _ in range(2))
    assert status == 0 and len(out.splitlines()) == 1 + 28 and out == again[1]
    assert "cut.png" in said and said.rstrip().endswith("could not be read: 1 of 29.")
    assert "Taken from the cache: 28" in again[2]
