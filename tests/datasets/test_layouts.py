import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl import limits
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
    with pytest.raises(InputError, match="line 2: is not Unicode.*--encoding cp1251"):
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
def test_samples_read_back_however_they_are_written(tmp_path_factory, rows, delimiter, mark, quoting, ending):
    folder, text = tmp_path_factory.mktemp("blocks"), io.StringIO()
    cells = [[f"{x / 16:.4f}".replace(".", mark), label, note, "yes" if x % 2 else "no"] for label, x, note in rows]
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows([["x", "label", "notes", "odd"], *cells])
    (folder / "samples.csv").write_bytes(text.getvalue().encode())
    (folder / "classes.csv").write_text(CLASSES)
    dataset = load_dataset(folder, keep_columns=["x", "odd"])
    assert dataset.features.tolist() == [[x / 16, x % 2] for _, x, _ in rows]
    assert dataset.labels.tolist() == [label == "dog" for label, _, _ in rows]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("cat,nan", "row 62, column 'x'"),
        ("cat,1,2", "cell C62: '2' is in a column with no heading"),
        ('cat,"1,234"', "row 62.*thousands"),
    ],
)
def test_a_mistake_far_down_has_its_row(load, last, message):
    with pytest.raises(InputError, match=message):
        load(contents={"samples.csv": "label,x\n" + "cat,1\n" * 59 + f"\n{last}\n"})


def test_too_many_rows_are_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 5)
    assert len(load(contents={"samples.csv": "label,x\n" + "cat,1\n" * 5}).labels) == 5
    with pytest.raises(InputError, match="has 6 .*the limit is 5"):
        load(contents={"samples.csv": "label,x\n" + "cat,1\n" * 6})


@pytest.fixture
def load_named(write, tmp_path):
    """Like `load`, with no class table."""

    def load_files(*names, contents=None, **options):
        for name, content in ({name: name for name in names} | (contents or {})).items():
            write(name, content)
        return load_dataset(tmp_path, **options)

    return load_files


@pytest.fixture(params=["load", "load_named"])
def load_either(request):
    return request.getfixturevalue(request.param)


def labelled(dataset):
    return {
        Path(path).stem: dataset.classes.names[row] for path, row in zip(dataset.images, dataset.labels, strict=True)
    }


@pytest.mark.parametrize(
    "pattern",
    [
        "{part}_set/{part}_set/{name}",
        "archive/seg_{part}/{name}",
        "{part}2017/images/{name}",
        "images/{name}/{part}",
    ],
)
def test_a_split_is_found_however_its_folders_are_nested(load_either, pattern):
    files = {"a": ("train", "cat"), "b": ("train", "dog"), "c": ("valid", "dog"), "d": ("test", "cat")}
    dataset = load_either(
        *(f"{pattern.format(part=part, name=name)}/{stem}.png" for stem, (part, name) in files.items())
    )
    assert parts(dataset) == [["a", "b", "c"], ["d"], []]
    assert labelled(dataset) == {stem: name for stem, (_, name) in files.items()}


def test_without_a_table_a_part_is_never_a_class_and_a_class_never_a_part(load_named):
    with pytest.raises(InputError, match="no images in folders named after classes"):
        load_named("train/a.jpg", "test/b.jpg")
    dataset = load_named("bus/c.jpg", "crash test/d.jpg")
    assert labelled(dataset) == {"a": "train", "c": "bus", "d": "crash test"}


@pytest.mark.parametrize(
    ("names", "labels"),
    [("cool\nwarm", [0, 0, 1]), ("ring\nbox", [1, 0, 0]), ("cool box\ncool ring\nwarm/ring", [0, 1, 2])],
)
def test_the_class_list_chooses_between_two_levels(load_named, write, names, labels):
    with pytest.raises(InputError, match="either level could name the classes.*'cool', or 'box', or 'cool box'"):
        load_named("cool/box/a.png", "cool/ring/b.png", "warm/ring/c.png")
    assert load_named(classes=write("names.txt", names)).labels.tolist() == labels


def test_masks_are_not_samples(load_either):
    dataset = load_either("cat/images/a.png", "cat/Masks/a.png", "dog/b.png", "dog/b_mask.png", "dog/b_mask_1.png")
    assert labelled(dataset) == {"a": "cat", "b": "dog"}
    assert "3 (3 .png)" in dataset.notes[-1]


def test_a_linked_class_folder_is_read_and_not_counted_as_passed_over(load, write, tmp_path):
    write("store/cats/a.png", "a"), write("images/dog/b.png", "b")
    (tmp_path / "images/cat").symlink_to(tmp_path / "store/cats")
    assert labelled(dataset := load()) == {"a": "cat", "b": "dog"}
    assert not any("passed over" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "tables",
    [
        {
            "train/_classes.csv": "filename, cat, dog\na.png, 1, 0\nb.png, 0, 1",
            "test/_classes.csv": "filename, cat, dog\nc.png, 0, 1",
        },
        {
            "train/metadata.jsonl": '{"file_name": "a.png", "label": "cat"}\n{"file_name": "b.png", "label": "dog"}',
            "test/metadata.jsonl": '{"file_name": "c.png", "label": "dog"}',
        },
        {"train.csv": "image_id,label\na,cat\nb,dog", "test.csv": "label,image_id\ndog,c"},
        {"labels.csv": "file,label,split\na.png,cat,train\nb.png,dog,train\nc.png,dog,test"},
    ],
)
def test_tables_beside_images_give_the_labels_and_the_split(load_either, tables):
    dataset = load_either("train/a.png", "train/b.png", "test/c.png", contents=tables)
    assert (parts(dataset), labelled(dataset)) == ([["a", "b"], ["c"], []], {"a": "cat", "b": "dog", "c": "dog"})


def test_a_parts_table_finds_the_image_in_that_parts_folder(load, tmp_path):
    dataset = load(
        "train/0.png", "test/0.png", contents={"train.csv": "path,label\n0,cat", "test.csv": "path,label\n0,dog"}
    )
    assert dataset.images == (str(tmp_path / "train/0.png"), str(tmp_path / "test/0.png"))


def test_tables_of_features_are_read_by_the_first_and_one_without_labels_is_passed_over(load):
    tables = {"train.csv": "label,x,y\ncat,1.5,2.5\ndog,3.5,4", "val.csv": "y,x,label\n6,5,fox", "test.csv": "x,y\n7,8"}
    dataset = load(contents=tables)
    assert (dataset.features.tolist(), dataset.split.test_unseen.tolist()) == ([[1.5, 2.5], [3.5, 4], [5, 6]], [2])
    assert "test.csv has no labels, and was passed over." in dataset.notes
    with pytest.raises(InputError, match="val.csv, row 2: 'fix' is not a class"):
        load(contents=tables | {"val.csv": "y,x,label\n6,5,fix"})


def test_class_folders_go_before_a_stray_table_unless_a_flag_names_its_column(load):
    table = {"metadata.csv": "file_name,animal\ncat/a.png,dog"}
    assert labelled(load("cat/a.png", contents=table)) == {"a": "cat"}
    assert labelled(load(label_column="animal")) == {"a": "dog"}


def test_a_flag_for_a_column_that_is_nowhere_is_refused(load):
    with pytest.raises(InputError, match="--group-column does not apply to .*no table of samples"):
        load("cat/a.png", group_column="patient")
    with pytest.raises(InputError, match="no table has a column 'sise'. Did you mean 'size'"):
        load(ignore_columns="sise")


def test_list_flags_add_up_and_are_kept_in_the_source(load, cli, tmp_path):
    table = {"samples.csv": "kind,x,y,z\ncat,1.5,2,9\ndog,3.5,7,1\nfox,0.5,4,4"}
    source = load(contents=table, label_column="kind", ignore_columns=["y", "z"]).source
    assert load_dataset(**source).features.tolist() == [[1.5], [3.5], [0.5]]
    flags = "--label-column kind --ignore-columns y --ignore-columns z --unseen dog --unseen fox"
    printed = " ".join(cli("inspect", "--data", tmp_path, *flags.split())[1].split())
    assert "1 seen, 3 unseen" in printed and "features 1 " in printed.replace(":", "")


def test_a_plain_folder_is_labelled_by_given_classes(load, tmp_path):
    classes = load("photos/fox/a.png", "photos/20/b.png").classes
    dataset = load_dataset(tmp_path / "photos", known=classes)
    assert (parts(dataset), labelled(dataset)) == ([[], [], []], {"a": "fox", "b": "dog"})


def test_plain_class_folders_give_classes_with_names_only(load_named):
    dataset = load_named("dog/a.png", "cat/b.png")
    assert (dataset.classes.names, dataset.classes.vectors.shape) == (("cat", "dog"), (2, 0))
    assert dataset.split.train.tolist() == [0, 1]


def test_samples_to_score_are_read_by_the_stored_schema(load, write, tmp_path):
    trained = load(
        contents={"samples.csv": "kind,n,x,y\ncat,1,1.5,7\ndog,2,2.5,9"}, label_column="kind", ignore_columns="y"
    )
    write("later/samples.csv", "y,x,n,kind\n" + "".join(f"5,0.5,{row},dog\n" for row in range(12)))
    later = load_dataset(tmp_path / "later", known=trained.classes, schema=trained.schema)
    assert (later.feature_names, later.features[3].tolist()) == (("n", "x"), [3, 0.5])
