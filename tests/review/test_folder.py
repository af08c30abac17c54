"""A review's folder with the real classifier: what it learns, what is saved, and what opens it."""

import csv
import hashlib
import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from toys import coloured_image, write_image_data

import tfzsl
from tfzsl.classifier.asking import Guesses
from tfzsl.formats.images import find_images
from tfzsl.review import background, checks, reading
from tfzsl.review.answers.log import key_of
from tfzsl.review.heap import Heap
from tfzsl.review.teaching import labels_of
from tfzsl.workflows.review import holding, reviewing

RELEASED = Path(__file__).parents[1] / "released"


@contextmanager
def opened(classifier, heap, out, **options):
    """Yields the review, and each photo's place by its name, once all is read and learnt."""
    with holding(out), reviewing(classifier, heap, find_images(heap), out, **options) as views:
        review = learnt(views)
        yield views, {str(path.relative_to(heap)): place for place, path in enumerate(review.heap.paths)}


def learnt(views):
    while (state := views.state({"only_checks": True}))["is_learning"] or state["files"]:
        time.sleep(0.02)
    return views.review


def sorted_rows(cli, run, heap, out, *flags):
    status, _, said = cli("sort", run, heap, "--out", out, *flags)
    assert status == 0, said
    return {Path(row["path"]).name: row for row in csv.DictReader((out / "sorted.csv").read_text().splitlines())}


def test_each_class_gets_a_question_before_any_gets_a_second_and_unknowns_come_last():
    classes = np.array([[0, 1], [0, 1], [1, 0], [2, 0], [1, 2]])
    chances = np.array([[0.5, 0.49], [0.5, 0.45], [0.55, 0.45], [0.3, 0.3], [0.9, 0.1]])
    guesses = Guesses(classes, chances, np.array([False, False, False, True, False]))
    assert guesses.most_telling(np.arange(5), 5) == [0, 2, 1, 4, 3]


def test_to_label_leaves_out_examples_and_repeats(trained):
    base, rows = trained("prototypes"), np.random.default_rng(0).normal(size=(40, 12)).astype(np.float32)
    first = base.to_label(rows, 5)
    rest = base.with_examples({"class 0": rows[first[:1]]}).to_label(np.vstack([rows, rows]), 1000)
    assert sorted(rest) == sorted(set(range(40)) - {first[0]})


def test_whatever_opens_the_folder_knows_the_answers_that_came_after_the_last_save(
    colours, heap_folder, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr(background, "_QUIET_SECONDS", 600)
    with opened(colours, heap_folder, tmp_path / "out") as (views, at):
        views.review.answer([at["red-0.png"], at["red-1.png"]], "picked", "class", "scarlet")
        views.review.answer([at["blue-0.png"]], "picked", "class", "blue")
        views.review.rename("blue", "navy")
        views.review.answer([at["green-0.png"]], "picked", "none")
        killed = shutil.copytree(tmp_path / "out", tmp_path / "killed")
    expected = {"red-0.png": "scarlet", "red-1.png": "scarlet", "blue-0.png": "navy"}
    expected_keys = {key_of(heap_folder / name): label for name, label in expected.items()}
    assert not labels_of(tfzsl.Classifier.load(killed))
    (heap_folder / "red-1.png").unlink()
    assert labels_of(tfzsl.load(killed)) == labels_of(tfzsl.load(tmp_path / "out")) == expected_keys
    assert cli("extend", killed, "--out", tmp_path / "extended", "--penalty", 0)[0] == 0
    for run in (killed, tmp_path / "extended"):
        rows = sorted_rows(cli, run, heap_folder, tmp_path / f"sorted-{run.name}")
        labelled = {name: row["class"] for name, row in rows.items() if row["status"] == "labelled"}
        assert labelled == {"red-0.png": "scarlet", "blue-0.png": "navy"} and rows["blue-1.png"]["class"] == "navy"
        assert rows["green-0.png"]["status"] == "unknown"

    # The folder may be its own run, and what its classifier has learnt can still be taken back.
    with opened(tfzsl.load(killed), heap_folder, killed, is_own=True) as (views, _):
        for _ in range(3):
            views.undo({})
    again = tfzsl.load(killed)
    assert set(labels_of(again).values()) == {"scarlet"} and not again.of_no_class
    assert "blue" in again.classes.names and "navy" not in again.classes.names


def test_an_answer_corrects_the_label_of_a_training_photo(colours, tmp_path, cli):
    heap = write_image_data(tmp_path / "data") / "images"
    trained_on = {f"{digest:016x}" for digest in colours.trained_on.digests.tolist()}
    path = next(path for path in sorted(heap.glob("red/*")) if key_of(path) in trained_on)
    with opened(colours, heap, tmp_path / "out") as (views, at):
        views.review.answer([at[f"red/{path.name}"]], "picked", "class", "green")
        assert [each["suggested"] for each in learnt(views) and views.suspects({})["photos"]][:1] == ["red"]
    (alone := tmp_path / "alone").mkdir()
    shutil.copy(path, alone)
    row = sorted_rows(cli, tmp_path / "out", alone, tmp_path / "sorted")[path.name]
    assert (row["class"], row["status"]) == ("green", "labelled")


def test_the_guesses_of_a_sorted_folder_are_no_labels_but_a_move_by_hand_is(colours, heap_folder, tmp_path, cli):
    colours.save(tmp_path / "run")
    rows = sorted_rows(cli, tmp_path / "run", heap_folder, heap_folder / "sorted")
    (heap_folder / "sorted/white").mkdir(exist_ok=True)
    (heap_folder / "sorted" / rows["red-0.png"]["sorted_to"]).rename(heap_folder / "sorted/white/red-0.png")
    for heap, labels in ((heap_folder, {}), (heap_folder / "sorted", {key_of(heap_folder / "red-0.png"): "white"})):
        with opened(colours, heap, tmp_path / f"out-{heap.name}") as (views, at):
            assert views.review.standing.labels == labels and len(at) == 28


def test_a_heap_is_read_in_one_order_wherever_it_lies_and_the_first_photos_come_at_once(colours, heap_folder, tmp_path):
    (moved := tmp_path / "moved").mkdir()
    for number, path in enumerate(sorted(heap_folder.iterdir(), reverse=True)):
        shutil.copy(path, moved / f"{number}.png")
    shutil.copy(path, moved / "copy.png")
    for number in range(40):
        (moved / f"broken-{number}.png").write_text(f"no photo {number}")
    form = colours.input_format
    first, *_, whole = reading.growing(form, find_images(heap_folder), {})
    assert len(first) == 4 and len(whole) == 28 and whole.paths != sorted(whole.paths)
    assert list(reading.growing(form, find_images(moved), {}))[-1].keys == whole.keys
    with pytest.raises(tfzsl.InputError, match="broken-"):
        list(reading.growing(form, sorted(moved.glob("broken*")), {}))


def test_sort_gets_the_checks_that_the_page_judged(colours, heap_folder, tmp_path):
    with opened(colours, heap_folder, tmp_path / "out") as (views, _):
        for _ in range(8):
            photo, how = views.review.question(only_checks=True)
            views.review.answer(
                [photo], how, "class", "orange" if photo == 2 else views.review.learnt.best(photo) or "red"
            )
        review = learnt(views)
    saved = tfzsl.load(tmp_path / "out")
    found = checks.random_checks(saved, tmp_path / "out", Heap.read(saved, find_images(heap_folder)))
    assert found.digests.tolist() == review.heap.digests[:8].tolist()
    np.testing.assert_allclose(found.probabilities, review.learnt.blind.probabilities[:8, 0], atol=0.02)
    random = np.random.default_rng(3)
    (other := tmp_path / "other").mkdir()
    coloured_image((1, 0, 0), random).save(other / "new.png")
    assert not len(checks.random_checks(saved, tmp_path / "out", Heap.read(saved, [other / "new.png"])).digests)


@pytest.fixture
def released(tmp_path):
    """A review that the release wrote of /heap, with that heap moved to the test's folder."""
    out, heap = shutil.copytree(RELEASED / "review-1", tmp_path / "out"), tmp_path / "heap"
    (heap / "red").mkdir(parents=True)
    for path in (RELEASED / "format-1/colours/images").glob("*/*"):
        name = f"{path.parent.name}-{path.name}"
        shutil.copy(path, heap / "red" / name if name.startswith(("red-0", "red-1")) else heap / name)
    table = (out / "labels.csv").read_bytes().replace(b"/heap/", f"{heap}/".encode())
    record = json.loads((out / "review.json").read_text().replace("/heap/", f"{heap}/"))
    (out / "labels.csv").write_bytes(table)
    (out / "review.json").write_text(json.dumps(record | {"labels_digest": hashlib.sha256(table).hexdigest()}))
    return out, heap, {key_of(path): label for path, label in list(csv.reader(table.decode().splitlines()))[1:]}


def test_a_released_review_opens_whole(released):
    out, heap, labels = released
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    classifier = tfzsl.load(out)
    assert labels_of(classifier) == labels and list(classifier.of_no_class) == [int(key_of(heap / "cyan-0.jpg"), 16)]
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    with opened(classifier, heap, out, is_own=True) as (views, at):
        assert views.review.standing.labels == labels and views.state({})["accuracy"]["checks"] == 6
        assert views.review.standing.skipped == {key_of(heap / "yellow-2.jpg")}
        assert views.undo({})["question"]["name"] == "red-3.png"
    assert json.loads((out / "review.json").read_text())["format_version"] == 2
    assert labels_of(tfzsl.load(out)).keys() == labels.keys() - {key_of(heap / "red-3.png")}


def test_a_released_review_keeps_its_last_edits_and_the_answers_whose_photos_are_gone(released):
    out, heap, labels = released
    base = tfzsl.load(out).without(["lemon"])
    labels[key_of(heap / "blue-0.jpg")] = "cyan"
    del labels[key_of(heap / "green-0.jpg")]
    rows = (out / "labels.csv").read_text().replace("blue-0.jpg,blue", "blue-0.jpg,cyan").splitlines()
    (out / "labels.csv").write_text("\n".join(row for row in rows if "green-0" not in row and "lemon" not in row))
    for name in ("yellow-0.jpg", "yellow-1.png"):
        (heap / name).unlink()
    with opened(base, heap, out):
        pass
    assert labels_of(tfzsl.load(out)) == labels and "lemon" in labels.values()


def test_a_run_is_never_taken_for_the_folder_of_a_review(colours, heap_folder, tmp_path, cli):
    colours.save(colour_run := tmp_path / "run")
    before = sorted(colour_run.rglob("*"))
    status, _, said = cli("review", colour_run, heap_folder, "--out", colour_run, "--port", 0)
    assert status == 2 and "is not a review" in said and sorted(colour_run.rglob("*")) == before
    status, _, said = cli("review", colour_run, heap_folder, "--out", heap_folder / "out", "--precision", 95)
    assert status == 2 and "--precision" in said and not (heap_folder / "out").exists()
