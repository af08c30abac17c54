"""Tables that name photos, and labels in file names, in the shapes that other programs write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl import InputError, load_dataset

PETS = {"a.png": "cat", "b.png": "dog", "c.png": "cat", "d.png": "dog"}


@pytest.fixture
def load(write, tmp_path):
    """Writes the tables and photos, and returns the label of each sample by its path."""

    def labelled(tables, photos=PETS, data="", **options):
        for name, content in ({name: name for name in photos} | tables).items():
            write(name, content)
        dataset = labelled.dataset = load_dataset(tmp_path / data, **options)
        assert dataset.features is None
        names = (dataset.classes.names[row] for row in dataset.labels)
        return {path.removeprefix(f"{tmp_path}/"): name for path, name in zip(dataset.images, names, strict=True)}

    return labelled


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize(
    ("header", "numbers"),
    [("Label,Species", [0, 1, 0, 1]), ("label,animal", [7, 3, 7, 3]), ("class id,labels", ["c0", "c1"] * 2)],
)
def test_words_go_before_numbers_that_agree_with_them(load, header, numbers):
    assert load({"labels.csv": table(f"file,{header}", PETS, numbers, PETS.values())}) == PETS


def test_numbers_stay_the_labels_if_only_they_are_in_the_class_table(load):
    tables = {"labels.csv": table("file,label,species", PETS, "0101", PETS.values()), "classes.txt": "0 Felis\n1 Canis"}
    assert list(load(tables).values()) == ["Felis", "Canis"] * 2


@pytest.mark.parametrize("other", ["0011", ["red", "red", "tan", "tan"]])
def test_two_columns_that_could_be_the_labels_are_refused(load, other):
    with pytest.raises(InputError, match="any of 'label', 'species'. Choose with --label-column"):
        load({"labels.csv": table("file,label,species", PETS, other, PETS.values())})
    assert load({}, label_column="species") == PETS


@pytest.mark.parametrize(
    "cell",
    [
        "/data/upload/4/{}",
        "C:\\Users\\me\\shots\\{}",
        "gs://bucket/x/{}",
        "https://host.example/x/{}?size=large&key=1",
        "/files/?d=shots%2F{}",
    ],
)
@pytest.mark.parametrize("data", ["", "export 4.csv"])
def test_a_table_of_any_name_finds_photos_by_the_ending_of_their_paths(load, cell, data):
    photos = {f"shots/{name}": label for name, label in PETS.items()}
    export = table("annotator,choice,image,lead_time", "1111", PETS.values(), map(cell.format, PETS), [3.5, 1, 8, 2])
    with pytest.raises(InputError, match="pass --label-column with one of 'choice'"):
        load({"export 4.csv": export}, photos, data)
    assert load({}, photos, data, label_column="choice") == photos
    assert load_dataset(**load.dataset.source).images == load.dataset.images


def test_a_table_may_lack_a_header_and_lie_apart_from_its_photos(load, tmp_path):
    photos = {f"shots/{name}": label for name, label in PETS.items()}
    tables = {"lists/all.csv": table("", PETS, PETS.values())}
    assert load(tables, photos, "lists/all.csv", images=tmp_path / "shots") == photos


@given(st.lists(st.tuples(*[st.sampled_from("12")] * 3), min_size=1, unique=True), st.booleans())
def test_columns_of_folders_tell_namesakes_apart(tmp_path_factory, places, is_one_column):
    folder = tmp_path_factory.mktemp("cards")
    rows = [("1", "1", "1", "cat"), ("2", "2", "1", "dog")]
    rows += [(*place, "fox") for place in places if place not in (("1", "1", "1"), ("2", "2", "1"))]
    photos = [folder / f"site {site}/card {card}/IMG_{number}.JPG" for site, card, number, _ in rows]
    for photo in photos:
        photo.parent.mkdir(parents=True, exist_ok=True)
        photo.write_text(str(photo))
    line = "1,IMG_{2}.JPG,site {0}\\card {1},,{3}" if is_one_column else "1,IMG_{2}.JPG,card {1},site {0},{3}"
    (folder / "labels.csv").write_text("\n".join(["Count,File,A,B,Species", *(line.format(*row) for row in rows)]))
    assert load_dataset(folder).images == tuple(map(str, photos))


def test_a_missing_photo_is_not_replaced_by_its_namesake(load):
    rows = "path,label\n/old/north/1.png,cat\n/old/north/2.png,cat\n/old/west/1.png,fox\nsouth/1.png,dog"
    found = load({"labels.csv": rows}, ["north/2.png", "south/1.png"])
    assert found == {"/old/north/1.png": "cat", "north/2.png": "cat", "/old/west/1.png": "fox", "south/1.png": "dog"}


@pytest.mark.parametrize(
    "cell", ["red_fox owl", "owl;red_fox", "owl|bat", '"owl, red_fox"', "\"['owl', 'bat']\"", "owl\ne.png,red_fox"]
)
def test_photos_with_no_label_or_several_are_counted_and_left_out(load, cell):
    rows = f"file,label\na.png,red_fox\nb.png,owl\nb.png,owl\nc.png,\nd.png,NA\ne.png,{cell}"
    assert load({"labels.csv": rows}, [*PETS, "e.png"]) == {"a.png": "red_fox", "b.png": "owl"}
    assert len(load.dataset.labels) == 2
    assert load.dataset.notes[1:] == (
        "Photos with no label in labels.csv were left out: 2.",
        "Photos with several labels in labels.csv were left out: 1.",
    )


def test_one_hot_rows_with_no_mark_or_several_are_left_out_but_flags_are_no_classes(load):
    assert load({"labels.csv": table("file,cat,dog", PETS, "1001", "0101")}) == {"a.png": "cat", "b.png": "dog"}
    with pytest.raises(InputError, match="--label-column with one of 'pet'"):
        load({"labels.csv": table("file,pet,dark,blurred", PETS, PETS.values(), "1001", "0101")})


def test_a_name_made_of_two_others_needs_the_list_of_classes(load):
    names = ["orange", "juice", "orange juice", "tench, Tinca"]
    with pytest.raises(InputError, match="'orange juice' could be one class or several labels. Pass --classes"):
        load({"labels.csv": table("file,label", PETS, (f'"{name}"' for name in names))})
    assert list(load({"classes.txt": "\n".join(names)}).values()) == names


@pytest.mark.parametrize("heading", ["patient", "Patient ID", "subject_id", "Session"])
def test_a_patient_column_gives_the_groups(load, heading):
    load({"labels.csv": table(f"file,label,{heading}", PETS, PETS.values(), ["7", "7", "", ""])})
    assert load.dataset.groups.tolist() == [0, 0, 1, 2]
    load({}, ignore_columns=[heading])
    assert load.dataset.groups is None


def test_a_table_gives_groups_to_class_folders(load):
    photos = {f"{label}/{name}": label for name, label in PETS.items()}
    assert load({"metadata.csv": table("file,patient", PETS, "ppqq")}, photos) == photos
    assert load.dataset.groups.tolist() == [0, 1, 0, 1]


def test_folders_and_a_table_that_disagree_are_refused(load):
    photos = ["north/a.png", "north/b.png", "south/c.png", "south/d.png"]
    with pytest.raises(InputError, match="could be in survey.csv, or the folders' names"):
        load({"survey.csv": table("file,animal", PETS, PETS.values())}, photos)
    agreeing = {"survey.csv": table("file,class", PETS, ["north", "north", "south", "south"])}
    assert load(agreeing, photos) == {photo: photo[:5] for photo in photos}


def test_one_class_is_no_result(load, write):
    tables = {
        "media.csv": table("mediaID,filePath", "wxyz", PETS),
        "seen.csv": table("mediaID,species", "wxyz", "ppqq"),
    }
    with pytest.raises(InputError, match=r"one class 'media'.*tables \(media.csv, seen.csv\)"):
        load(tables, [f"media/{name}" for name in PETS])
    with pytest.raises(InputError, match="only the class 'cat'"):
        load({"labels.csv": table("file,label", PETS, ["cat"] * 4)}, [])


@pytest.mark.parametrize("content", ["seen:\ncat\nunseen:\ndog", "seen,unseen\ncat,dog\nfox,\n"])
def test_seen_and_unseen_are_no_classes(write, content):
    with pytest.raises(InputError, match="'seen' and 'unseen' would be classes"):
        load_dataset(classes=write("classes.txt", content))


@pytest.mark.parametrize("name", ["{}.x{}q7", "{}_{}", "{}{}", "{} ({})", "{}-a{}f", "{}_{}_jpg.rf.0a"])
def test_labels_at_the_start_of_file_names(load, name):
    places = [("training", "red_fox"), ("training", "owl"), ("training", "owl"), ("testing", "red_fox")]
    photos = {f"{part}/{name.format(label, count)}.png": label for count, (part, label) in enumerate(places)}
    with pytest.raises(InputError, match="pass --labels-in-names"):
        load({}, photos)
    assert load({}, photos, labels_in_names=True) == photos
    assert [len(part) for part in vars(load.dataset.split).values()] == [3, 1, 0]


def test_a_number_that_may_be_part_of_the_class_needs_the_list_of_classes(load, cli, tmp_path):
    photos = {f"{label}_{count}.png": label for label in ("grade_1", "grade_2", "fine") for count in range(3)}
    with pytest.raises(InputError, match="could be 'grade' or 'grade_1'. Pass --classes"):
        load({}, photos, labels_in_names=True)
    assert load({"classes.txt": "fine\ngrade_1\ngrade_2"}, photos, labels_in_names=True) == photos
    assert "3 (3 seen" in cli("inspect", "--data", tmp_path, "--labels-in-names")[1]
