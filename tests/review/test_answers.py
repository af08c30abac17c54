"""The log and its table, with real files and a classifier in NumPy."""

import csv
import io
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from nearest_mean import NearestMean, review_of, settle
from PIL import Image

from tfzsl.data.rows import Rows
from tfzsl.errors import InputError
from tfzsl.review.answers.log import key_of
from tfzsl.review.answers.stored import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.teaching import caught_up, digests_of, labels_of

BASE = NearestMean({"cat": np.array([0.0, 1]), "dog": np.array([1.0, 0])}, 2)


def photo(number):
    Image.new("L", (2, 2), number).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def card(folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for place, number in enumerate(numbers):
        (folder / f"IMG_{place}.png").write_bytes(photo(number))
    return folder


def opened(folder, out, **options):
    paths = sorted(folder.rglob("*.png"))
    digests = digests_of(list(map(key_of, paths)))
    features = np.array([np.random.default_rng(each).random(2) for each in digests.tolist()], np.float32)
    out.mkdir(exist_ok=True)
    return review_of(BASE, Heap(paths, Rows(features), digests), out, **options)


def keyed(labels):
    return {key_of(photo(number)): label for number, label in labels.items()}


def rows_of(out):
    return list(csv.reader((out / "labels.csv").read_text().splitlines()))


def save_rows(out, rows, **style):
    with (out / "labels.csv").open("w", newline="") as file:
        csv.writer(file, **style).writerows(rows)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def review(tmp_path, out):
    """Photos 0 and 1 are cats, and photo 2 is of an added class."""
    review = opened(card(tmp_path / "card", range(10)), out)
    for place, label in enumerate(("cat", "cat", "fox")):
        review.answer([place], "picked", "class", label)
    return review


FIRST = {0: "cat", 1: "cat", 2: "fox"}


def test_the_next_card_with_the_same_file_names_inherits_no_label(review, tmp_path, out):
    save_rows(out, [*rows_of(out)[:2], [rows_of(out)[2][0], "dog"], rows_of(out)[3]])
    later = opened(card(tmp_path / "card", range(20, 30)), out)
    assert labels_of(later.learnt.classifier) == keyed(FIRST | {1: "dog"})
    assert not later.standing.labels.keys() & later.heap.places.keys() and rows_of(out)[1:] == []
    opened(card(tmp_path / "again", range(10)), out)
    assert rows_of(out)[1] == [str(tmp_path / "again/IMG_0.png"), "cat", ""]


def test_a_replaced_photo_outside_the_heap_leaves_the_table(review, tmp_path, out):
    card(tmp_path / "card", [20])
    opened(card(tmp_path / "other", [30]), out)
    assert [Path(row[0]).name for row in rows_of(out)[1:]] == ["IMG_1.png", "IMG_2.png"]


def test_answers_and_added_classes_outlive_their_files(review, tmp_path, out):
    shutil.rmtree(tmp_path / "card")
    later = opened(card(tmp_path / "other", range(20, 30)), out)
    assert labels_of(later.learnt.classifier) == keyed(FIRST) and "fox" in later.learnt.classifier.classes.names
    assert [row[1] for row in rows_of(out)[1:]] == ["cat", "cat", "fox"]


def test_an_older_copy_of_the_table_changes_only_what_was_edited_in_it(review, out):
    header, first, second, third = rows_of(out)
    review.answer([0, 3, 4, 5, 6, 7], "picked", "class", "dog")
    later = dict.fromkeys([0, 3, 4, 5, 6, 7], "dog")
    for rows, edited in (
        ([first, second, third], {}),
        ([first, [second[0], "DOG"], third], {1: "dog"}),
        ([first, second], {2: None}),
    ):
        save_rows(out, [header, *rows])
        review.question()
        assert review.standing.labels == keyed({at: name for at, name in (FIRST | later | edited).items() if name})
        assert len(rows_of(out)) == 1 + len(review.standing.labels)


def test_a_table_that_lost_its_version_withdraws_no_later_answer(review, out):
    _, _, second, third = rows_of(out)
    review.answer([3], "picked", "class", "dog")
    save_rows(out, [("Path", "Label"), (second[0], "Dog"), third[:2]], delimiter=";")
    assert Answers(out).standing.labels == keyed({1: "dog", 2: "fox", 3: "dog"})


def test_another_reviews_table_only_adds_labels(review, tmp_path, out):
    other = opened(tmp_path / "card", tmp_path / "other")
    for place in (5, 6, 7):
        other.answer([place], "picked", "class", "dog")
    shutil.copy(tmp_path / "other/labels.csv", out)
    assert Answers(out).standing.labels == keyed(FIRST | dict.fromkeys((5, 6, 7), "dog"))


def test_relative_paths_name_the_same_photos(review, tmp_path, out):
    save_rows(out, [rows_of(out)[0], *([os.path.relpath(path, out), label] for path, label, _ in rows_of(out)[1:])])
    assert rows_of(out)[1][0].startswith("..") and Answers(out).entries == review.answers.entries
    shutil.rmtree(tmp_path / "card")
    assert Answers(out).entries == review.answers.entries


def test_a_row_outside_the_heap_is_kept_and_one_for_no_photo_is_refused_by_name(review, tmp_path, out):
    outside = card(tmp_path / "outside", [40]) / "IMG_0.png"
    save_rows(out, [*rows_of(out), [outside, "dog"]])
    review.question()
    assert review.standing.labels == keyed(FIRST | {40: "dog"}) and [str(outside), "dog", ""] in rows_of(out)
    good = rows_of(out)
    for path in (tmp_path / "typo.png", out / "review.json"):
        save_rows(out, bad := [*good, [str(path), "dog"]])
        with pytest.raises(InputError, match=f"labels.csv, row 6: .*{path.name}"):
            Answers(out)
        review.answer([3], "picked", "class", "dog")
        assert path.name in review.answers.problem and rows_of(out) == bad
    save_rows(out, good)
    assert Answers(out).standing.labels == keyed(FIRST | {40: "dog", 3: "dog"})


def test_a_photo_whose_row_was_deleted_is_asked_again_and_can_be_skipped(review, out):
    save_rows(out, [row for row in rows_of(out) if not row[0].endswith("IMG_0.png")])
    question = review.question(only_checks=True)
    assert question.photo == 0
    review.answer([0], question.how, "skipped")
    assert review.question(only_checks=True).photo == 3


def test_a_folders_label_gives_way_to_an_answer_and_comes_back_with_undo(tmp_path, out):
    by_folder = {card(tmp_path / "card", range(3)) / "IMG_0.png": "cat"}
    review = opened(tmp_path / "card", out, by_folder=by_folder)
    review.answer([0], "picked", "class", "dog")
    assert opened(tmp_path / "card", out, by_folder=by_folder).standing.labels == keyed({0: "dog"})
    review.undo()
    assert review.standing.labels == keyed({0: "cat"}) and review.undo() is None
    assert opened(tmp_path / "card", out).standing.labels == {}


def test_renaming_and_merging_reach_answers_older_tables_and_a_saved_classifier(review, out):
    older = rows_of(out)
    review.answer([3], "picked", "none")
    assert review.rename("cat", "Kitten") and review.rename("fox", "DOG") and not review.rename("dog", "dog")
    with pytest.raises(InputError, match="needs two"):
        review.rename("Kitten", "dog")
    expected = keyed({0: "Kitten", 1: "Kitten", 2: "dog"})
    for classifier in (settle(review).learnt.classifier, caught_up(BASE, out)):
        assert labels_of(classifier) == expected and classifier.classes.names == ("Kitten", "dog")
        assert [set(names) for names in classifier.of_no_class.values()] == [{"Kitten", "dog"}]
    save_rows(out, [*older[:3], [older[3][0], "cat"]])
    assert Answers(out).standing.labels == expected | keyed({2: "Kitten"})
    for _ in range(3):
        review.undo()
    assert labels_of(settle(review).learnt.classifier) == keyed(FIRST)


def test_a_photo_of_no_class_is_offered_to_a_class_that_is_added_later(tmp_path, out):
    paths = sorted(card(tmp_path / "card", range(4)).iterdir())
    rows = Rows(np.array([[9, 9], [0, 1], [9, 8], [0, 1.1]], np.float32))
    review = review_of(BASE, Heap(paths, rows, digests_of(list(map(key_of, paths)))))
    review.answer([0, 1], "picked", "none")
    assert set(settle(review).sorted_heap()[None]) == {0, 1}
    review.answer([2], "picked", "class", "fox")
    assert settle(review).sorted_heap()["fox"] == [0, 2] and review.sorted_heap()[None] == [1]
    assert review.question().photo == 0
    review.answer([0], "early", "none")
    assert set(settle(review).sorted_heap()[None]) == {0, 1} and review.question().photo == 3


def test_a_damaged_or_missing_log_is_named_and_nothing_is_written(review, out):
    table, lines = rows_of(out), (out / "answers.jsonl").read_text().splitlines(keepends=True)
    (out / "answers.jsonl").write_text("".join([lines[0], "{oops\n", *lines[2:]]))
    with pytest.raises(InputError, match="answers.jsonl, line 2: damaged"):
        Answers(out)
    (out / "answers.jsonl").unlink()
    with pytest.raises(InputError, match="answers.jsonl: is missing"):
        Answers(out)
    assert rows_of(out) == table


@given(st.text("=+-@'\",; é1aB", min_size=1, max_size=6).filter(lambda text: text == " ".join(text.split())))
def test_any_label_comes_back_from_the_table(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("table")
    review = opened(card(folder / "card", [0]), folder / "out")
    review.answer([0], "picked", "class", name)
    save_rows(folder / "out", rows_of(folder / "out"), quoting=csv.QUOTE_ALL)
    assert Answers(folder / "out").entries == review.answers.entries


class Reviewer(RuleBasedStateMachine):
    """`labels` is the plain dictionary, by each photo's number."""

    names = st.sampled_from(["cat", "dog", "fox"])

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.out, self.labels, self.history, self.copy = self.folder / "out", {}, [], None
        self.put_in_heap("a", [0, 1, 2, 3, 4])

    def teardown(self):
        shutil.rmtree(self.folder)

    def change(self, labels):
        self.history.append(self.labels)
        self.labels = {number: label for number, label in (self.labels | labels).items() if label}

    @rule(place=st.sampled_from("ab"), numbers=st.lists(st.integers(0, 7), min_size=4, max_size=5, unique=True))
    def put_in_heap(self, place, numbers):
        for each in "ab":
            shutil.rmtree(self.folder / each, ignore_errors=True)
        self.heap, self.numbers = card(self.folder / place, numbers), numbers
        self.review = opened(self.heap, self.out)

    @rule(places=st.sets(st.integers(0, 3), min_size=1), label=st.none() | names)
    def pick(self, places, label):
        self.review.answer(sorted(places), "picked", "class" if label else "none", label)
        self.change({self.numbers[place]: label for place in places})

    @rule(label=st.none() | names, only_checks=st.booleans())
    def answer_or_skip(self, label, only_checks):
        if question := settle(self.review).question(only_checks):
            self.review.answer([question.photo], question.how, "class" if label else "skipped", label)
            self.change({self.numbers[question.photo]: label} if label else {})

    @rule()
    def undo(self):
        assert (self.review.undo() is None) == (not self.history)
        self.labels = self.history.pop() if self.history else self.labels

    @precondition(lambda self: self.copy is None)
    @rule()
    def open_the_table(self):
        keys, paths = {key_of(photo(number)): number for number in range(8)}, self.review.standing.paths
        at = {paths[key]: keys[key] for key in self.review.standing.labels}
        self.copy = rows_of(self.out)[0], [(path, label, at[path]) for path, label, _ in rows_of(self.out)[1:]]

    @precondition(lambda self: self.copy is not None)
    @rule(changes=st.dictionaries(st.integers(0, 4), st.none() | names, max_size=2), is_closed=st.booleans())
    def save_the_table(self, changes, is_closed):
        header, rows = self.copy
        after = [(path, changes.get(at, label), number) for at, (path, label, number) in enumerate(rows)]
        save_rows(self.out, [header, *([path, label] for path, label, _ in after if label)])
        if edited := {new[2]: new[1] for old, new in zip(rows, after, strict=True) if old != new}:
            self.change(edited)
        self.copy = None if is_closed else (header, after)
        self.review.question()

    @rule(label=names, lost=st.sampled_from(["log", "table", "record"]))
    def kill_while_saving(self, label, lost):
        before = {name: (self.out / name).read_bytes() for name in ("answers.jsonl", "labels.csv", "review.json")}
        self.review.answer([0], "picked", "class", label)
        (self.out / "review.json").write_bytes(before["review.json"])
        if lost != "record":
            (self.out / "labels.csv").write_bytes(before["labels.csv"])
        if lost == "log":
            os.truncate(self.out / "answers.jsonl", len(before["answers.jsonl"]) + 9)
        else:
            self.change({self.numbers[0]: label})
        self.review = opened(self.heap, self.out)

    @invariant()
    def everything_agrees(self):
        assert self.review.standing.labels == labels_of(caught_up(BASE, self.out)) == keyed(self.labels)
        in_heap = {str(self.heap / f"IMG_{at}.png"): self.labels.get(each) for at, each in enumerate(self.numbers)}
        table = {path: label for path, label, _ in rows_of(self.out)[1:]}
        assert {path: table.get(path) for path in in_heap} == in_heap


TestReviewer = Reviewer.TestCase
TestReviewer.settings = settings(max_examples=12, stateful_step_count=30)
