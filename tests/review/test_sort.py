import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from toys import COLOURS, coloured_image

import tfzsl
from tfzsl.review.answers.log import Entry, key_of
from tfzsl.review.answers.stored import Answers
from tfzsl.review.checks import rank

PLAIN = ("red", "green", "blue")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix == ".png")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def table(out):
    with (out / "sorted.csv").open() as file:
        return list(csv.DictReader(file))


def photos_of(folder, count, seed):
    random = np.random.default_rng(seed)
    for name in PLAIN:
        (folder / name).mkdir(parents=True)
        for number in range(count):
            coloured_image(COLOURS[name], random).save(folder / name / f"{name}-{number}.png")
    return folder


def reviewed(run, out, answers, how="random"):
    """`answers` has each photo's class, or None for no listed class."""
    log = Answers(shutil.copytree(run, out))
    log.begin()
    for path, label in answers.items():
        paths = {key_of(path): str(path)}
        said = {"labels": dict.fromkeys(paths, label)} if label else {"classes": list(PLAIN)}
        log.add(Entry("label" if label else "none", how, paths, **said))
    return out


@pytest.fixture(scope="module")
def by_name(tiny_preset):
    return tfzsl.train("names", classes=list(PLAIN), backbone=tiny_preset)


@pytest.fixture(scope="module")
def measured(by_name, tmp_path_factory):
    """A run whose held-out examples were all right."""
    folder = tmp_path_factory.mktemp("measured")
    by_name.with_examples(photos_of(folder / "examples", 16, 0)).save(folder / "run")
    return folder / "run"


@pytest.fixture
def sort(cli, tmp_path):
    def run_sort(run, heap, *flags):
        status, _, said = cli("sort", run, heap, "--out", tmp_path / "out", *flags)
        assert status == 0, said
        return table(tmp_path / "out"), said

    return run_sort


def statuses(rows):
    return [row["status"] for row in rows]


def test_names_alone_are_never_sure(by_name, sort, tmp_path):
    by_name.save(tmp_path / "run")
    rows, said = sort(tmp_path / "run", heap := photos_of(tmp_path / "heap", 6, 1), "--reject", 0)
    assert set(statuses(rows)) == {"unchecked"} and "tfzsl review" in said
    assert all(row["sorted_to"].startswith(f"{row['class']}/") for row in rows)
    chances = [float(row["probability"]) for row in rows]
    rows, _ = sort(tmp_path / "run", heap, "--reject", 0, "--min-probability", least := np.median(chances))
    assert statuses(rows) == ["unchecked" if chance >= least else "unsure" for chance in chances]


def test_photos_are_sure_from_the_measured_probability_unless_they_are_strange(measured, sort, tmp_path):
    heap, least = photos_of(tmp_path / "heap", 6, 1), tfzsl.load(measured).sure_above
    rows, said = sort(measured, heap, "--reject", 0)
    assert statuses(rows) == ["sure" if float(row["probability"]) >= least else "unsure" for row in rows]
    assert statuses(rows).count("sure") >= 15 and "unlike" not in said
    for number, path in enumerate(sorted(heap.glob("*/*"))):
        Image.fromarray(np.random.default_rng(number).integers(0, 2, (4, 4, 3), np.uint8) * 255).save(path)
    rows, said = sort(measured, heap, "--reject", 0, "--min-probability", 0)
    assert statuses(rows).count("unchecked") == 18 and "unlike" in said


def test_a_precision_is_sure_only_as_far_as_random_checks_prove_it(measured, sort, tmp_path):
    order = sorted(photos_of(heap := tmp_path / "heap", 30, 2).glob("*/*"), key=rank)
    truth = {path: path.parent.name for path in order[:25]}
    rows, said = sort(measured, heap, "--precision", 0.8)
    assert "sure" not in statuses(rows) and statuses(rows).count("unchecked") > 70 and "more checks" in said
    rows, said = sort(reviewed(measured, tmp_path / "right", truth), heap, "--precision", 0.8)
    sure = [row for row in rows if row["status"] == "sure"]
    assert statuses(rows).count("labelled") == 25 and len(sure) > 50 and f"for {len(sure)} of" in said
    assert all(row["sorted_to"].startswith(f"{row['class']}/{row['class']}-") for row in sure)
    rows, _ = sort(reviewed(measured, tmp_path / "picked", truth, "picked"), heap, "--precision", 0.8)
    assert "sure" not in statuses(rows)
    rows, _ = sort(reviewed(measured, tmp_path / "wrong", dict.fromkeys(truth, "red")), heap, "--precision", 0.8)
    assert not {"sure", "unchecked"} & set(statuses(rows))


def test_a_photo_of_no_class_stays_unknown_until_a_new_class_fits_it(measured, sort, tmp_path, cli):
    heap, random = photos_of(tmp_path / "heap", 6, 1), np.random.default_rng(3)
    (tmp_path / "new/white").mkdir(parents=True)
    for path in (heap / "white.png", *(tmp_path / f"new/white/{number}.png" for number in range(6))):
        coloured_image(COLOURS["white"], random).save(path)
    review = reviewed(measured, tmp_path / "review", dict.fromkeys([heap / "red/red-0.png", heap / "white.png"]))
    assert cli("extend", review, "--examples", tmp_path / "new", "--out", tmp_path / "extended")[0] == 0
    for run, white in ((review, "_unknown"), (tmp_path / "extended", "white")):
        places = {row["sorted_to"] for row in sort(run, heap, "--reject", 0, "--min-probability", 0)[0]}
        assert {"_unknown/red-0.png", "red/red-1.png", f"{white}/white.png"} <= places


def test_of_a_sorted_folder_only_the_moves_are_examples(measured, sort, tmp_path):
    sort(measured, photos_of(tmp_path / "heap", 2, 1))
    before = tfzsl.load(measured)
    with pytest.raises(tfzsl.InputError, match="a guess is no label"):
        before.with_examples(tmp_path / "out")
    (tmp_path / "out/pink").mkdir()
    next(tmp_path.glob("out/*/red-0.png")).rename(tmp_path / "out/pink/red-0.png")
    after = before.with_examples(tmp_path / "out")
    assert after.classes.names == (*PLAIN, "pink") and len(after.examples.labels) == len(before.examples.labels) + 1


def test_companions_go_along_and_what_is_left_behind_is_listed(measured, sort, tmp_path, write):
    heap = photos_of(tmp_path / "heap", 1, 1)
    for name in ("red/red-0.NEF", "alone.DNG", ".DS_Store", "#recycle/old.png", "broken.jpg", "broken.xmp"):
        write(f"heap/{name}", "content")
    rows, _ = sort(measured, heap, "--reject", 0, "--min-probability", 0)
    assert [(row["path"].removeprefix(f"{heap}/"), row["sorted_to"], row["status"]) for row in rows[3:]] == [
        ("red/red-0.NEF", "red/red-0.NEF", "companion"),
        ("broken.jpg", "", "unreadable"),
        ("alone.DNG", "", "left behind"),
        ("broken.xmp", "", "left behind"),
    ]


@pytest.mark.parametrize("flag", ["--precision=1", "--precision=0", "--min-probability=2", "--reject=nan"])
def test_a_bad_share_is_refused_before_anything_is_written(measured, heap_folder, tmp_path, cli, flag):
    status, _, said = cli("sort", measured, heap_folder, "--out", tmp_path / "out", flag)
    assert status == 2 and flag.partition("=")[0] in said and not (tmp_path / "out").exists()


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
    assert {"unsure", "unknown"} < set(statuses(rows))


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
