import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl import limits
from tfzsl.data.copies import find_originals
from tfzsl.data.splitting import split_by_classes
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError

CLASSES = "id,name,size\n10,cat,1\n20,dog,2\n30,fox,3\n40,train,4\n"


@pytest.fixture
def load(write, tmp_path):
    """Writes the classes and the given files, each with bytes of its own unless they are given, and loads them."""

    def load_files(*names, contents=None, **options):
        for name, content in ({"classes.csv": CLASSES} | {name: name for name in names} | (contents or {})).items():
            write(name, content)
        return load_dataset(tmp_path, **options)

    return load_files


def parts(dataset):
    return [sorted(Path(dataset.images[i]).stem for i in part) for part in vars(dataset.split).values()]


def test_the_test_folder_is_the_test_set(load):
    files = (
        "Train/cat/a.jpg",
        "Train/dog/b.jpg",
        "val/cat/c.jpg",
        "test/cat/d.jpg",
        "test/dog/e.jpg",
        "test/fox/f.jpg",
    )
    assert parts(load(*files)) == [["a", "b", "c"], ["d", "e"], ["f"]]
    held_out = load(unseen=["dog"])
    assert parts(held_out) == [["a", "c"], ["d"], ["e", "f"]]
    assert any("--unseen names their classes: 1" in note for note in held_out.notes)


def test_validation_images_are_tested_when_the_test_folder_has_no_labels(load):
    dataset = load("images/train/cat/a.jpg", "images/valid/cat/b.jpg", "images/valid/dog/c.jpg", "images/test/d.jpg")
    assert parts(dataset) == [["a"], ["b"], ["c"]]
    assert any("outside any class folder were passed over: 1" in note for note in dataset.notes)


def test_a_class_may_be_named_train(load):
    assert load("cat/a.jpg", "train/2024/b.jpg", "test/notes.txt").labels.tolist() == [0, 3]


def test_every_file_passed_over_is_counted(load):
    dataset = load(*(f"images/cat/{name}" for name in ("a.HEIC", "b.avif", "c.mpo", "d.cr2", "e.cr2", "f", ".g.jpg")))
    assert parts(dataset)[0] == ["a", "b", "c"]
    assert "4 (2 .cr2, 1 hidden, 1 without suffix)" in dataset.notes[-1]


def test_copies_are_counted_and_stay_together(load):
    photos = {f"images/cat/{number}{copy}.jpg": f"photo {number}" for number in range(10) for copy in ("", " copy")}
    dataset = load("images/dog/x.jpg", contents=photos, unseen=["dog"])
    trained, tested, _ = ([stem[0] for stem in part] for part in parts(dataset))
    assert (len(trained), len(tested), set(trained) & set(tested)) == (16, 4, set())
    assert "copies of another: 10," in dataset.notes[-1]


def test_a_test_copy_of_a_training_image_is_left_out(load):
    copies = {"train/cat/a.jpg": "same", "test/cat/b.jpg": "same"}
    assert "too high" in load(contents=copies).notes[-1]
    assert parts(load("test/cat/c.jpg")) == [["a"], ["c"], []]


def test_files_that_differ_only_at_their_end_are_not_copies(write):
    paths = [str(write(str(index), b"0" * 9000 + end)) for index, end in enumerate([b"a", b"b", b"a", b"ab"])]
    assert find_originals([*paths, "missing"]).tolist() == [0, 1, 0, 3, 4]


@given(st.lists(st.integers(0, 3), max_size=60))
def test_data_without_copies_is_split_as_data_without_images(seen_labels):
    labels = np.array([4, *seen_labels])
    plain, of_images = (split_by_classes(labels, [4], originals) for originals in (None, np.arange(len(labels))))
    assert plain.test_seen.tolist() == of_images.test_seen.tolist()


@pytest.mark.parametrize("heading", ["path", "image_id", "filename"])
def test_an_identifier_finds_its_only_image(load, heading):
    table = {"samples.csv": f"{heading},label\np.1,cat\np2,20\n"}
    assert parts(dataset := load("images/p.1.png", "images/more/p2.JPG", contents=table))[0] == ["p.1", "p2"]
    assert dataset.labels.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"row 2.*could be .*p\.1\.jpg or .*p\.1\.png"):
        load("images/p.1.jpg")


def test_only_features_become_features(load):
    samples = "sample_id,label,class_idx,site,heat,wet,notes\n7,cat,0,north,1.5,x,\n9,dog,1,south,2.5,,odd\n"
    dataset = load(contents={"samples.csv": samples})
    assert (dataset.feature_names, dataset.features.tolist()) == (("heat", "wet"), [[1.5, 1], [2.5, 0]])
    assert all(repr(name) in dataset.notes[-1] for name in ("sample_id", "class_idx", "site", "notes"))


def test_labels_among_the_headings_mean_a_transposed_table(load):
    with pytest.raises(InputError, match="transposed"):
        load(contents={"classes.csv": ",cat,dog\nsize,1,2\nlegs,4,4\n", "samples.csv": "label,x\ncat,1\n"})


def test_the_encoding_reaches_every_file_and_is_named_in_refusals(load, write):
    files = {"classes.csv": "name,a\nкот,1\nпёс,2\n", "samples.csv": "label,x\nкот,1\nпёс,2\n", "unseen.txt": "пёс"}
    paths = [write(name, text.encode("cp1251")) for name, text in files.items()]
    dataset = load_dataset(paths[0].parent, unseen=paths[2], encoding="cp1251")
    assert (load_dataset(**dataset.source).classes.names, dataset.seen.tolist()) == (("кот", "пёс"), [True, False])
    with pytest.raises(InputError, match="is not a class.*windows-1252.*--encoding"):
        load_dataset(paths[0].parent, unseen=["пёс"])


def test_a_list_of_unseen_classes_may_have_a_heading_and_numbers(load, write):
    dataset = load("cat/a.jpg", "dog/b.jpg", "fox/c.jpg", unseen=write("unseen.txt", 'class\n2. dog\n"fox",\n'))
    assert parts(dataset) == [["a"], [], ["b", "c"]]


@given(
    rows=st.lists(
        st.tuples(st.sampled_from(["cat", "dog"]), st.integers(-(10**5), 10**5), st.text('a,;."\n ', max_size=3)),
        min_size=1,
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\r\n", "\n\n"]),
)
def test_samples_read_back_across_blocks(tmp_path_factory, rows, delimiter, mark, quoting, ending):
    folder, text = tmp_path_factory.mktemp("blocks"), io.StringIO()
    cells = [[f"{x / 16:.4f}".replace(".", mark), label, note, "yes" if x % 2 else "no"] for label, x, note in rows]
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows([["x", "label", "notes", "odd"], *cells])
    (folder / "samples.csv").write_bytes(text.getvalue().encode())
    (folder / "classes.csv").write_text(CLASSES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfzsl.formats.delimited._BLOCK_CELLS", 12)
        patch.setattr("tfzsl.formats.delimited._CHUNK_CHARACTERS", 20)
        dataset = load_dataset(folder)
    assert dataset.features.tolist() == [[x / 16, x % 2] for _, x, _ in rows]
    assert dataset.labels.tolist() == [label == "dog" for label, _, _ in rows]


@pytest.mark.parametrize(
    ("last", "message"),
    [("cat,nan", "row 62, column 'x'"), ("cat,1,2", "row 62: has more"), ('cat,"1,234"', "row 62.*thousands")],
)
def test_a_mistake_far_down_has_its_row(load, monkeypatch, last, message):
    monkeypatch.setattr("tfzsl.formats.delimited._BLOCK_CELLS", 14)
    with pytest.raises(InputError, match=message):
        load(contents={"samples.csv": "label,x\n" + "cat,1\n" * 59 + f"\n{last}\n"})


def test_too_many_rows_are_refused_before_they_are_parsed(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 5)
    assert len(load(contents={"samples.csv": "label,x\n" + "cat,1\n" * 5}).labels) == 5
    with pytest.raises(InputError, match="samples.csv: has more rows than the limit of 5"):
        load(contents={"samples.csv": "label,x\n" + "cat,oops\n" * 6})
