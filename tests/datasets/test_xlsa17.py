import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from tfzsl import limits
from tfzsl.data.checks import refuse_leaks
from tfzsl.data.inspection import describe
from tfzsl.datasets.loading import load_dataset
from tfzsl.datasets.xlsa17_writer import write_xlsa17
from tfzsl.errors import InputError


def save_v73(path, variables):
    """Writes as MATLAB does: HDF5 after a 512-byte header, axes reversed, strings as referenced UTF-16."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in variables.items():
            if value.dtype == object:
                texts = [np.array([[ord(letter)] for letter in text], np.uint16) for text in value.ravel()]
                cells = [file.create_dataset(f"#refs#/{key}{i}", data=text).ref for i, text in enumerate(texts)]
                file.create_dataset(key, data=[cells], dtype=h5py.ref_dtype)
            else:
                file[key] = value.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
def test_reads_one_based_dimension_by_count_files(benchmark, save):
    dataset = load_dataset(benchmark(save))
    assert (dataset.name, dataset.classes.names) == ("PETS", ("dog", "cat", "fox"))
    assert dataset.features.dtype == np.float32
    assert dataset.features[2].tolist() == [3, 30]
    assert dataset.labels.tolist() == [0, 0, 1, 1, 2, 2]
    assert dataset.classes.vectors[2] == pytest.approx([0.6, 0.8])
    assert [part.tolist() for part in vars(dataset.split).values()] == [[0, 2], [1, 3], [4, 5]]


# The counts of Xian et al. (2018), in version 2.0 of the split.
@pytest.mark.parametrize(
    ("name", "splits", "shape", "unseen", "sizes"),
    [
        ("CUB", None, (200, 312), 50, [7057, 1764, 2967]),
        ("CUB", "sent_splits.mat", (200, 1024), 50, [7057, 1764, 2967]),
        ("FLO", None, (102, 1024), 20, [5631, 1403, 1155]),
        ("SUN", None, (717, 102), 72, [10320, 2580, 1440]),
        ("AWA2", None, (50, 85), 10, [23527, 5882, 7913]),
        ("AWA2", "att_splits_2019.mat", (50, 85), 10, [23527, 5882, 7913]),
        ("AWA2", "binaryAtt_splits.mat", (50, 85), 10, [23527, 5882, 7913]),
    ],
)
def test_real_benchmarks_have_the_published_counts(real_data, name, splits, shape, unseen, sizes):
    dataset = load_dataset(real_data / "xlsa17" / name, splits=splits)
    refuse_leaks(dataset)
    assert (dataset.classes.vectors.shape, (~dataset.seen).sum()) == (shape, unseen)
    assert [len(part) for part in vars(dataset.split).values()] == sizes
    assert (dataset.features is None) == any("no features" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainval_loc": None}, "att_splits.mat: has no variable 'trainval_loc'"),
        ({"test_seen_loc": np.array([2, 7])}, "entry 2 of 'test_seen_loc' is 7, but the samples .* 1 to 6"),
        ({"trainval_loc": np.array([1.5])}, "entry 1 of 'trainval_loc' is 1.5"),
        ({"labels": np.array([0, 0, 1, 1, 2, 2])}, "res101.mat: entry 1 of 'labels' is 0"),
        ({"features": np.ones((2, 5))}, r"6 labels and features of shape \(5, 2\)"),
        ({"features": np.array([[1, 1, 1, 1, 1, 1], [1, 1, np.nan, 1, 1, 1]])}, "res101.mat: .*nan at row 3, column 2"),
        ({"features": np.full((2, 6), 1e300)}, "inf at row 1, column 1"),
        ({"features": np.ones((limits.MAX_FEATURE_WIDTH + 1, 6))}, "the limit is 8,192"),
        ({"features": "text"}, "features of shape"),
        ({"att": np.array([[1.0, 0, 1], [0, 0, 1]])}, "att_splits.mat: the class vector is all zeros for 'cat'"),
        ({"att": np.ones((2, 4))}, "3 class names"),
        ({"trainval_loc": np.zeros((0, 0))}, "no training samples"),
    ],
)
def test_bad_variables_are_named(benchmark, changes, message):
    with pytest.raises(InputError, match=message):
        load_dataset(benchmark(**changes))


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize("name", ["res101.mat", "att_splits.mat"])
def test_a_file_cut_anywhere_is_named(benchmark, save, name):
    folder = benchmark(save, image_files=None)
    whole = (folder / name).read_bytes()
    for length in np.linspace(0, len(whole) - 9, 25).astype(int):
        (folder / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            load_dataset(folder)


@pytest.mark.parametrize(
    ("trainval", "problem"),
    [([1, 2, 3], "both the training and the seen test part: 2"), ([1, 3, 5], "training samples: fox"), ([1], "cat")],
)
def test_leaks_load_for_inspection_and_are_refused_for_training(benchmark, trainval, problem):
    dataset = load_dataset(benchmark(trainval_loc=np.array(trainval)))
    assert any(problem in line for line in describe(dataset)[1])
    with pytest.raises(InputError, match="att_splits.mat: .*test figures"):
        refuse_leaks(dataset)


def test_inspection_counts_and_finds_twins(benchmark):
    counts, problems = describe(load_dataset(benchmark(att=np.array([[1.0, 0, 1], [0, 1, -0.0]]))))
    assert (counts["classes"], counts["training"]) == ("3 (2 seen, 1 unseen)", "2")
    assert "dog = fox" in problems[0]
    assert "dog (1), cat (1)" in problems[1]


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
def test_images_are_joined_by_name_and_folder(benchmark, write, tmp_path, save):
    paths = [write(f"shipped/images/{name}/{n}.jpg") for name in ("dog", "cat", "fox") for n in (1, 2)]
    write("shipped/attributes.txt", "1 barks\n2 climbs\n")
    folder = benchmark(save, features=None)
    for images in (tmp_path / "shipped", tmp_path / "shipped/images"):
        dataset = load_dataset(folder, images=images)
        assert (list(map(Path, dataset.images)), dataset.features) == (paths, None)
        assert dataset.classes.attributes == ("barks", "climbs")


def test_a_missing_image_is_not_replaced_by_its_namesake(benchmark, write, tmp_path):
    for name in ("dog/1", "dog/2", "cat/1", "cat/2", "fox/1"):
        write(f"images/{name}.jpg")
    with pytest.raises(InputError, match="lacks 1 of the 6 .*fox/2.jpg"):
        load_dataset(benchmark(), images=tmp_path / "images")
    (tmp_path / "images/dog/2.jpg").unlink()
    with pytest.raises(InputError, match="lacks 2 of the 6 .*dog/2.jpg"):
        load_dataset(benchmark(), images=tmp_path / "images")


def test_feature_files_are_chosen_and_the_source_reads_them_again(benchmark, monkeypatch, tmp_path):
    folder = benchmark(features=np.ones((4, 6)))
    (folder / "res101.mat").rename(folder / "wide.mat")
    (benchmark() / "res101.mat").rename(folder / "narrow.mat")
    with pytest.raises(InputError, match=r"\(narrow.mat, wide.mat\). Choose one with --features"):
        load_dataset(folder)
    monkeypatch.chdir(tmp_path)
    source = json.loads(json.dumps(load_dataset("PETS", features="wide.mat").source))
    monkeypatch.chdir(tmp_path.parent)
    assert load_dataset(**source).features.shape == (6, 4)


def test_a_class_table_replaces_the_vectors_by_name(benchmark, write):
    dataset = load_dataset(benchmark(), classes=write("mine.csv", "name,size\nFox,3\nyak,9\nCAT,2\ndog,1\n"))
    assert (dataset.classes.names, dataset.classes.vectors.tolist()) == (("dog", "cat", "fox"), [[1], [2], [3]])


def test_wrong_paths_and_options_get_a_remedy(benchmark, tmp_path):
    folder = benchmark()
    for arguments, message in (
        ({"path": tmp_path / "PEST"}, "Did you mean 'PETS'"),
        ({"path": tmp_path}, "Choose one inside it: .*PETS"),
        ({"path": folder, "splits": "att_split.mat"}, "Did you mean 'att_splits.mat'"),
        ({"path": folder, "unseen": ["fox"]}, "--unseen does not apply"),
    ):
        with pytest.raises(InputError, match=message):
            load_dataset(**arguments)


def test_loading_imports_nothing_heavy_before_it_has_a_path():
    heavy = "{'scipy', 'h5py', 'PIL', 'openpyxl', 'bs4', 'tensorflow'}"
    code = f"import sys, tfzsl.datasets.loading; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_written_files_read_as_other_tools_read_them(benchmark, tmp_path):
    dataset = load_dataset(benchmark(att=np.array([[1.0, 0, 3], [0, 1, 4]])))
    classes = replace(dataset.classes, names=("dög", "猫", "fox"), attributes=("barks", "climbs"))
    write_xlsa17(replace(dataset, classes=classes), tmp_path / "out")
    samples, splits = (scipy.io.loadmat(tmp_path / "out" / name) for name in ("features.mat", "att_splits.mat"))
    labels = samples["labels"].squeeze()
    assert samples["features"].T[splits["test_unseen_loc"].squeeze() - 1].tolist() == [[5, 50], [6, 60]]
    assert splits["att"].T[2] == pytest.approx([0.6, 0.8])
    assert sorted(labels[splits[key].item() - 1] for key in ("train_loc", "val_loc")) == [1, 2]
    again = load_dataset(tmp_path / "out").classes
    assert (again.names, again.attributes) == (classes.names, classes.attributes)


def test_ssae_hdf5_labels_are_matched_to_ids(tmp_path):
    with h5py.File(tmp_path / "knn.h5", "w") as file:
        file["openset/data"], file["openset/ids"] = [[3.0], [1], [2]], [3, 1, 2]
        file["openset/labels"] = ["fox", "dog", "cat"]
    with h5py.File(tmp_path / "data.h5", "w") as file:
        for group, ids in (("train", [1, 2]), ("test/seen", [2]), ("test/unseen", [3, 3])):
            file[f"{group}/X"], file[f"{group}/Y"] = np.outer(ids, [1.0, 10]), ids
    dataset = load_dataset(tmp_path)
    assert [dataset.classes.names[label] for label in dataset.labels] == ["dog", "cat", "cat", "fox", "fox"]
    assert dataset.features[dataset.split.test_seen].tolist() == [[2, 20]]
    assert dataset.split.test_unseen.tolist() == [3, 4]
    with h5py.File(tmp_path / "data.h5", "r+") as file:
        file["test/seen/Y"][0] = 0
    with pytest.raises(InputError, match="entry 1 of '/test/seen/Y' is 0"):
        load_dataset(tmp_path)
    with h5py.File(tmp_path / "data.h5", "r+") as file:
        del file["test/seen"]
    with pytest.raises(InputError, match="has no 'test/seen/Y'"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("changes", [{}, {"allclasses_names": None}])
def test_att_saved_class_by_dimension_is_recognised(benchmark, changes):
    dataset = load_dataset(benchmark(att=np.array([[1.0, 2], [3, 4], [5, 6]]), **changes))
    assert dataset.classes.vectors.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert "transposed" in dataset.notes[0]


def test_without_trainval_the_two_parts_train_less_the_test_samples(benchmark):
    def save(path, variables):
        scipy.io.savemat(path, variables | {"train_loc": np.array([2, 1]), "val_loc": np.array([3, 4])})

    assert load_dataset(benchmark(save, trainval_loc=None)).split.train.tolist() == [0, 2]


def test_numbered_classes_ask_for_names_and_take_them_by_position(benchmark, write):
    folder = benchmark(allclasses_names=None)
    words, names = (
        write("words.txt", "1 9 9\n2 9 8\n3 9 7\nfox 3 0\ncat 2 0\ndog 1 0\n"),
        write("n.txt", "dog\ncat\nfox"),
    )
    for options in ({"word_vectors": words}, {"text_tower": True}, {"classes": write("two.txt", "dog\ncat")}):
        with pytest.raises(InputError, match="Pass --classes, a file with the 3 names"):
            load_dataset(folder, **options)
    classes = load_dataset(folder, classes=names, word_vectors=words).classes
    assert (classes.names, classes.vectors[:, 0].tolist()) == (("dog", "cat", "fox"), [1, 2, 3])
    assert load_dataset(folder, classes=names).classes.vectors[2] == pytest.approx([0.6, 0.8])
    by_number = write("table.csv", "id,name,size\n3,fox,9\n1,dog,5\n2,cat,7")
    assert load_dataset(folder, classes=by_number).classes.vectors.tolist() == [[5], [7], [9]]


def test_a_split_file_or_a_feature_file_stands_for_its_benchmark(benchmark):
    folder = benchmark(att=np.array([[7.0, 8, 9]]))
    (folder / "att_splits.mat").rename(folder / "sent_splits.mat")
    benchmark()
    dataset = load_dataset(folder / "sent_splits.mat")
    assert (
        dataset.classes.vectors.tolist() == load_dataset(**dataset.source).classes.vectors.tolist() == [[7], [8], [9]]
    )
    assert load_dataset(folder / "res101.mat").classes.vectors.shape == (3, 2)
