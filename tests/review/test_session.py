import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import toy_arrays, toy_dataset

import tfzsl
from tfzsl.classifier.asking import Guesses
from tfzsl.classifier.inputs import digests_of
from tfzsl.data.rows import Rows
from tfzsl.formats.csv_output import write_csv
from tfzsl.formats.label_lists import read_label_list
from tfzsl.review.accuracy import heap_accuracy
from tfzsl.review.answers import Answers
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.session import Review

FEATURES, LABELS, _ = toy_arrays(per_class=10, noise=0.9)
TRUTH = [f"class {label}" for label in LABELS]
HEAP = Heap(
    [Path(f"/heap/{at}.jpg").absolute() for at in range(len(LABELS))], Rows(FEATURES), digests_of(Rows(FEATURES))
)


@pytest.fixture(scope="module")
def base():
    return tfzsl.train("prototypes", toy_dataset(noise=0.9), folds=1)


def answer_truthfully(review, count):
    for _ in range(count):
        photo, how = review.question()
        review.answer([photo], how, "class", TRUTH[photo])


def test_each_class_gets_a_question_before_any_gets_a_second_and_unknowns_come_last():
    classes = np.array([[0, 1], [0, 1], [1, 0], [2, 0], [1, 2]])
    chances = np.array([[0.5, 0.49], [0.5, 0.45], [0.55, 0.45], [0.3, 0.3], [0.9, 0.1]])
    guesses = Guesses(classes, chances, np.array([False, False, False, True, False]))
    assert guesses.most_telling(np.arange(5), 5) == [0, 2, 1, 4, 3]


def test_to_label_leaves_out_examples_and_repeats(base):
    first = base.to_label(FEATURES, 5)
    taught = base.with_examples({TRUTH[first[0]]: FEATURES[first[:1]]})
    rest = taught.to_label(np.vstack([FEATURES, FEATURES]), 1000)
    assert sorted(rest) == sorted(set(range(len(FEATURES))) - {first[0]})
    margins = -np.diff(base.predict(FEATURES, 2).probabilities)[:, 0]
    assert margins[first].mean() < margins.mean() / 2


def test_checks_are_not_learnt_from_and_answers_to_hard_photos_do_not_enter_the_figure(base):
    review = Review(base, HEAP, Answers(), {})
    answer_truthfully(review, 60)
    review.relearn()
    checks, guessed = review.standing.checks, {p: name for name, some in review.sorted_heap().items() for p in some}
    assert 8 <= len(checks) <= 14 and not checks & review.learnt.labels.keys()
    guesses = review.learnt.guesses
    wrong = sum(guesses.is_unknown[photo] or review.learnt.likely(photo)[0][0] != TRUTH[photo] for photo in checks)
    stated = review.accuracy()
    assert stated.share == pytest.approx(1 - wrong / len(checks) * 180 / 240)
    assert stated.low <= np.mean([guessed[photo] == name for photo, name in enumerate(TRUTH)]) <= stated.high


def test_the_interval_holds_the_truth_for_known_error_rates():
    random = np.random.default_rng(0)
    for rate in (0.02, 0.1, 0.3):
        stated = [heap_accuracy(1000, 900, 30 - wrong, wrong, 0, 0) for wrong in random.binomial(30, rate, 400)]
        assert np.mean([each.low <= 1 - 0.9 * rate <= each.high for each in stated]) > 0.9
    plain, with_skips = heap_accuracy(1000, 900, 27, 3, 0, 0), heap_accuracy(1000, 900, 27, 3, 10, 0)
    assert with_skips.low < plain.low and heap_accuracy(1000, 900, 4, 0, 0, 0) is None


def test_undo_and_a_restart_give_the_same_state(base, tmp_path):
    review = Review(base, HEAP, Answers(tmp_path), {})
    answer_truthfully(review, 7)
    before, table, question = review.standing.labels(), (tmp_path / "labels.csv").read_bytes(), review.question()
    review.answer([question.photo], question.how, "class", "=new")
    assert "=new" in review.class_names() and ",'=new" in (tmp_path / "labels.csv").read_text()
    assert review.undo() == question and (tmp_path / "labels.csv").read_bytes() == table
    again = Review(base, HEAP, Answers.read(tmp_path), {})
    review.relearn()
    assert (again.standing.labels(), again.question()) == (before, review.question())
    assert "=new" not in again.class_names()


def test_edits_to_the_table_are_taken_over(base, tmp_path):
    Review(base, HEAP, Answers(tmp_path), {}).answer([0, 1], "picked", "class", "class 0")
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Path", "Label"), (HEAP.paths[1], "Class_3"), (HEAP.paths[2], "x")])
    assert Review(base, HEAP, Answers.read(tmp_path), {}).standing.labels() == {1: "class 3", 2: "x"}


def test_swapped_labels_lead_the_suspects(base):
    labels, swapped = dict(enumerate(TRUTH)), {5: "class 20", 77: "class 1", 130: "class 4", 200: "class 9"}
    first = Learner(base, HEAP).suspects(labels | swapped)[:12]
    assert swapped.keys() <= {each.photo for each in first}
    assert sum(each.suggested == TRUTH[each.photo] for each in first if each.photo in swapped) >= 3


@given(
    st.lists(st.text("=+-@'\",; é1aB", min_size=1, max_size=6).filter(lambda text: text == text.strip()), max_size=5)
)
def test_any_label_comes_back_from_the_table(tmp_path_factory, names):
    path, labels = tmp_path_factory.mktemp("table") / "labels.csv", dict(zip(HEAP.paths, names, strict=False))
    write_csv(path, ({"path": str(key), "label": name} for key, name in labels.items()), ("path", "label"))
    assert read_label_list(path, None) == labels
