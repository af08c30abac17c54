from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl.datasets.arrays import from_arrays
from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError

CLASSES = "name,size\nSea lion,3\nzèbre,2\nyak,1\n"


def test_folders_match_rows_however_they_are_spelt(write, tmp_path):
    images = [write("zoo/images/007.sea_lion/a.JPG"), write("zoo/images/ZE\u0300BRE/2024/b.png")]
    for stray in ("images/.DS_Store", "images/007.sea_lion/._a.jpg", "images/__MACOSX/a.jpg", "images/yak/notes.txt"):
        write(f"zoo/{stray}")
    table = write("zoo/Classes.CSV", CLASSES)
    for dataset in (load_dataset(tmp_path / "zoo"), load_dataset(tmp_path / "zoo/images", classes=table)):
        assert (list(map(Path, dataset.images)), dataset.labels.tolist()) == (images, [0, 1])
        assert [part.tolist() for part in vars(dataset.split).values()] == [[0, 1], [], []]
        assert dataset.seen.tolist() == [True, True, False]
    write("zoo/images/sea_loin/a.jpg")
    with pytest.raises(InputError, match="sea_loin' is not a class of .*Classes.CSV. Did you mean 'Sea lion'"):
        load_dataset(tmp_path / "zoo")


def test_feature_table_with_unseen_classes_from_a_file(write, tmp_path):
    write("classes.csv", CLASSES)
    write(
        "samples.csv", ";id;Label;heat\n" + "".join(f"{i};{i};{'yak' if i else 'zèbre'};{i**2},5\n" for i in range(11))
    )
    unseen = write("unseen.txt", "\ufeffZèbre \r\n\r\n")
    dataset = load_dataset(tmp_path, unseen=unseen)
    assert (dataset.feature_names, dataset.features[3].tolist()) == (("heat",), [9.5])
    assert [len(part) for part in vars(dataset.split).values()] == [8, 2, 1]
    assert "'id'" in dataset.notes[1].partition("Left out")[2]
    unseen.unlink()
    assert load_dataset(**dataset.source).split.test_seen.tolist() == dataset.split.test_seen.tolist()
    with pytest.raises(InputError, match="--unseen: 'yack' is not a class .*Did you mean 'yak'"):
        load_dataset(tmp_path, unseen=["yack"])
    with pytest.raises(InputError, match="no training samples"):
        load_dataset(tmp_path, unseen=["yak", "zèbre"])


def test_paths_are_relative_to_the_folder_or_its_images(write, tmp_path):
    images = [write("shots/a.jpg"), write("images/b.jpg")]
    write("classes.csv", CLASSES)
    write("samples.csv", "path,label\nshots\\a.jpg,yak\nb.jpg,sea lion\n")
    dataset = load_dataset(tmp_path)
    assert (list(map(Path, dataset.images)), dataset.labels.tolist()) == (images, [2, 0])


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60))
def test_a_fifth_of_each_seen_class_is_tested(seen_labels):
    labels = np.array([4, *seen_labels])
    split = from_arrays(np.ones((len(labels), 1)), labels, np.eye(5), unseen=[4]).split
    assert sorted([*split.train, *split.test_seen]) == list(range(1, len(labels)))
    assert split.test_unseen.tolist() == [0]
    assert set(labels[split.train]) == set(seen_labels)
    for label in set(seen_labels):
        assert abs((labels[split.test_seen] == label).sum() - seen_labels.count(label) / 5) < 0.5


def test_arrays_take_names_and_leave_a_memory_map_alone(tmp_path):
    features = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (3, 2))
    dataset = from_arrays(features, ["dog", "Cat", "dog"], np.eye(2), ["cat", "dog"], unseen="cat")
    assert dataset.features is features
    assert (dataset.labels.tolist(), dataset.split.test_unseen.tolist()) == ([1, 0, 1], [1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": [1, 2]}, r"labels\[1\] is 2, and class_vectors has rows 0 to 1"),
        ({"labels": [0]}, "1 labels and features of shape"),
        ({"labels": np.eye(2)}, "labels: has shape"),
        ({"features": [[1], [2, 3]]}, "features: has rows of different lengths"),
        ({"features": [[1], [np.inf]]}, "inf at row 2, column 1"),
        ({"class_names": ["a", "A"]}, "both named"),
        ({"attributes": ["a"]}, "has 2 columns"),
    ],
)
def test_bad_arrays_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        from_arrays(**{"features": [[1], [2]], "labels": [0, 1], "class_vectors": np.eye(2)} | changes)


def test_a_nan_beyond_the_first_block_has_the_right_row():
    features = np.zeros((600, 8000), np.float32)
    features[555, 7] = np.nan
    with pytest.raises(InputError, match="row 556, column 8"):
        from_arrays(features, np.zeros(600), [[1]])
