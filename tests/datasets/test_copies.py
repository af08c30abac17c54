"""Copies, repeated rows and the samples of one group stay on one side of the split."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance
from toys import write_image_data

from tfzsl import InputError, from_arrays, load_dataset
from tfzsl.data.copies import identical_files, near_copies
from tfzsl.data.inspection import describe
from tfzsl.datasets import feature_store

CLASSES = "name,size\ncat,1\ndog,2\nfox,3\n"


def photo(seed):
    coarse = np.random.default_rng(seed).integers(30, 200, (9, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize((200, 150), Image.Resampling.BICUBIC)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def small(images):
    return np.array([image.resize((16, 16), Image.Resampling.BILINEAR) for image in images])


def stems(dataset, part):
    return sorted(Path(dataset.images[index]).stem for index in part)


def test_bursts_and_resized_photos_stay_together(write, tmp_path):
    write("classes.csv", CLASSES)
    save(photo(99), tmp_path / "fox/99.png")
    for number in range(10):
        first = photo(number)
        later = [first.resize((80, 60)), first.crop((4, 2, 200, 150)), ImageEnhance.Brightness(first).enhance(1.1)]
        for frame, image in enumerate([first, *later]):
            save(image, tmp_path / f"cat/{number}_{frame}.jpg")
    dataset = load_dataset(tmp_path, unseen=["fox"])
    assert dataset.groups.tolist() == [*np.repeat(range(10), 4), 10]
    trained, tested = (
        [stem[0] for stem in stems(dataset, part)] for part in (dataset.split.train, dataset.split.test_seen)
    )
    assert (len(trained), len(tested), set(trained) & set(tested)) == (32, 8, set())
    assert "copies of another: 30," in dataset.notes[-1]
    assert load_dataset(tmp_path, unseen=["fox"], copies="exact").groups is None


@pytest.mark.parametrize("kind", ["photo", "cut-out"])
def test_mirrored_and_turned_copies_are_one_group(tmp_path, kind):
    for number in range(4):
        first = Image.new("RGB", (200, 150), "white") if kind == "cut-out" else photo(number)
        first.paste(photo(number + 9).resize((70, 50)), (20, 30))
        for turn, image in enumerate([first, *map(first.transpose, Image.Transpose)]):
            save(image, tmp_path / f"{number % 2}/{number}_{turn}.jpg")
    assert load_dataset(tmp_path).groups.tolist() == np.repeat(range(4), 8).tolist()


def test_augmented_copies_are_known_by_their_names(tmp_path):
    for seed, name in enumerate(["a/1_jpg.rf.0a", "a/1_jpg.rf.9f", "a/2_jpg.rf.0a", "b/3.x.1", "b/3.x.2"]):
        save(photo(seed), tmp_path / f"{name}.jpg")
    assert load_dataset(tmp_path).groups.tolist() == [0, 0, 1, 2, 3]


def test_a_burst_longer_than_the_list_of_neighbours_is_one_group():
    noise = np.random.default_rng(0).integers(0, 2, (24, 16, 16, 3), np.uint8)
    burst = small([photo(0)] * 12 + [photo(0).crop((4, 0, 200, 150))] * 12) + noise
    assert near_copies(np.concatenate([burst, small(map(photo, range(1, 61)))])).tolist() == [0] * 24 + [*range(24, 84)]


def test_noisy_patches_plain_shapes_and_a_fixed_cameras_photos_are_not_copies(tmp_path):
    assert load_dataset(write_image_data(tmp_path)).groups is None
    shapes, frames = [Image.new("RGB", (32, 32), "white") for _ in range(12)], [photo(0) for _ in range(12)]
    for number, (shape, frame) in enumerate(zip(shapes, frames, strict=True)):
        ImageDraw.Draw(shape).ellipse((3, 3, 26 + number % 3, 26 + number // 3), "red")
        frame.paste(photo(number + 1).resize((40, 40)), (number % 4 * 50, number // 4 * 50))
    assert near_copies(small(shapes + [photo(seed) for seed in range(30)])).tolist() == [*range(42)]
    assert near_copies(small(frames)).tolist() == [*range(12)]


def test_files_that_differ_only_at_their_end_are_not_identical(write):
    paths = [str(write(str(index), b"0" * 9000 + end)) for index, end in enumerate([b"a", b"b", b"a", b"ab"])]
    assert identical_files([*paths, "missing", "missing"]).tolist() == [0, 1, 0, 3, 4, 5]


def test_test_copies_of_training_photos_are_left_out_and_the_reason_is_stored(write, tmp_path):
    write("zoo/classes.csv", CLASSES)
    for name, seed in (("train/cat/a.png", 0), ("train/dog/b.png", 1), ("test/cat/c.jpg", 0), ("test/fox/d.png", 2)):
        save(photo(seed), tmp_path / "zoo" / name)
    save(photo(1), tmp_path / "zoo/train/dog/b2.jpg")
    dataset = load_dataset(tmp_path / "zoo")
    assert [stems(dataset, part) for part in vars(dataset.split).values()] == [["a", "b", "b2"], [], ["d"]]
    assert "No test sample of the seen classes" in describe(dataset)[1][0]

    np.save(write("store/features.npy"), np.eye(4, dtype=np.float32))
    feature_store.describe_features(dataset, tmp_path / "store", False)
    stored = load_dataset(tmp_path / "store")
    assert (stored.untestable, stored.groups.tolist()) == (dataset.untestable, dataset.groups.tolist())

    save(photo(3), tmp_path / "zoo/test/cat/e.png")
    dataset = load_dataset(tmp_path / "zoo")
    assert (stems(dataset, dataset.split.test_seen), dataset.untestable) == (["e"], None)


def test_features_from_an_earlier_release_have_no_groups():
    folder = Path(__file__).parents[1] / "released/format-1/features"
    assert "untestable" not in json.loads((folder / "dataset.json").read_text())
    dataset = load_dataset(folder)
    assert (dataset.groups, dataset.untestable, dataset.has_drawn_split) == (None, None, False)


def test_data_without_copies_keeps_the_split_that_stored_runs_have():
    dataset = from_arrays(np.arange(60).reshape(30, 2), np.arange(30) % 3, np.eye(3), unseen=[2])
    assert (dataset.split.test_seen.tolist(), dataset.groups) == ([13, 24, 27, 28], None)


def test_repeated_rows_stay_together_unless_chance_explains_them():
    rows, labels = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 3
    dataset = from_arrays(np.tile(rows, (4, 1)), np.tile(labels, 4), np.eye(3), unseen=[2])
    assert dataset.groups.tolist() == [*range(30)] * 4
    assert (len(dataset.split.test_seen), set(dataset.split.train % 30) & set(dataset.split.test_seen % 30)) == (
        16,
        set(),
    )
    assert from_arrays(rows > 0, labels, np.eye(3), unseen=[2]).groups is None


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), max_size=60))
def test_no_group_is_on_both_sides_and_every_seen_class_trains(samples):
    labels, groups = np.array([(0, 0), (3, 1), *samples]).T
    dataset = from_arrays(np.arange(len(labels))[:, None], labels, np.eye(4), unseen=[3], groups=groups)
    trained, tested = (dataset.features[part, 0].astype(int) for part in (dataset.split.train, dataset.split.tested))
    assert set(groups[trained]).isdisjoint(groups[tested])
    assert set(labels[trained]) == set(labels) - {3}
    assert set(np.flatnonzero(labels != 3)) <= {*trained, *tested}


def test_patients_who_have_every_class_are_tested_whole(write, tmp_path):
    values = np.random.default_rng(0).normal(size=30)
    rows = [f"{('cat', 'dog', 'fox')[row % 3]},p{row // 3},{value}" for row, value in enumerate(values)]
    write("classes.csv", CLASSES), write("samples.csv", "\n".join(["label,who,x", *rows]))
    dataset = load_dataset(tmp_path, unseen=["fox"], group_column="who")
    assert [len(part) for part in vars(dataset.split).values()] == [16, 4, 2]
    assert len(set(dataset.groups[dataset.split.tested])) == 2
    assert dataset.notes[-1].endswith("in a group with them: 8.")


def test_groups_and_repeats_are_joined_and_may_leave_no_test():
    rows = np.random.default_rng(0).normal(size=(7, 4))
    rows[3] = rows[2]
    dataset = from_arrays(rows, [0] * 6 + [1], np.eye(2), unseen=[1], groups=[*"aaabbbc"])
    assert (dataset.groups.tolist(), len(dataset.split.test_seen)) == ([0] * 6 + [1], 0)
    assert "of the seen classes" in dataset.untestable
    with pytest.raises(InputError, match="groups: has shape"):
        from_arrays(rows, [0] * 7, np.eye(2), groups=[1, 2])
