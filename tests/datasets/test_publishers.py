import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError


def unseen_names(dataset):
    return {name for name, seen in zip(dataset.classes.names, dataset.seen, strict=True) if not seen}


def test_cub_agrees_with_xlsa17(real_data):
    own = load_dataset(real_data / "CUB_200_2011")
    joined = load_dataset(real_data / "CUB_200_2011", splits=real_data / "xlsa17/CUB")
    for dataset in (own, joined):
        assert [Path(path).parent.name for path in dataset.images] == [dataset.classes.names[i] for i in dataset.labels]
        assert unseen_names(dataset) == set((real_data / "xlsa17/CUB/testclasses.txt").read_text().split())
    assert (len(joined.split.train), len(own.split.test_unseen)) == (7057, 2967)
    assert "--splits" in own.notes[0]
    # The attribute names are the publisher's, so they are right only if xlsa17 kept its column order.
    assert len(joined.classes.attributes) == 312
    vectors = own.classes.vectors[[own.classes.names.index(name) for name in joined.classes.names]]
    np.testing.assert_allclose(vectors / np.linalg.norm(vectors, axis=1)[:, None], joined.classes.vectors, atol=1e-5)


def test_awa2_holds_out_xlsa17s_classes_and_fills_unknowns(real_data, write, tmp_path):
    folder = real_data / "Animals_with_Attributes2"
    reference = load_dataset(real_data / "xlsa17/AWA2")
    for name in reference.classes.names:
        write(f"JPEGImages/{name}/{name}_10001.jpg")
    dataset = load_dataset(folder, images=tmp_path)
    assert unseen_names(dataset) == unseen_names(reference) != set((folder / "testclasses.txt").read_text().split())
    black = np.loadtxt(folder / "predicate-matrix-continuous.txt")[1:, 0]
    assert dataset.classes.attributes[0] == "black"
    assert dataset.classes.vectors[0, 0] == pytest.approx(black.mean())
    assert unseen_names(load_dataset(folder, images=tmp_path, unseen=["Killer whale"])) == {"killer+whale"}


def test_flowers_take_vectors_from_a_split_or_a_table(real_data, write, tmp_path):
    folder = shutil.copytree(real_data / "flowers102", tmp_path / "flowers", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "jpg").mkdir()
    for number in range(1, 8190):
        (folder / "jpg" / f"image_{number:05}.jpg").touch()
    with pytest.raises(InputError, match="no class vectors"):
        load_dataset(folder)
    joined = load_dataset(folder, splits=real_data / "xlsa17/FLO")
    labels = scipy.io.loadmat(folder / "imagelabels.mat")["labels"][0]
    assert (joined.labels + 1).tolist() == [labels[int(path[-9:-4]) - 1] for path in joined.images]
    assert (joined.classes.names[0], len(joined.split.train)) == ("pink primrose", 5631)
    table = write("table.csv", "name,size\n" + "".join(f"{n},{n}\n" for n in range(102, 0, -1)))
    own = load_dataset(folder, classes=table)
    assert own.classes.vectors[own.labels, 0].tolist() == labels.tolist()
    assert len(own.split.test_unseen) == 1155


@pytest.fixture
def small_cub(write):
    files = [f"{name}/{n}.jpg" for name in ("fox", "cat", "dog") for n in (1, 2)]
    for name in files:
        write(f"birds/images/{name}")
    write("birds/images.txt", "".join(f"{n} {name}\r\n" for n, name in enumerate(files, 1)))
    write("birds/image_class_labels.txt", "1 1\n2 1\n3 2\n4 2\n5 3\n6 3\n")
    return write("birds/classes.txt", "1 fox\n2 cat\n3 dog\n").parent


def test_a_split_sets_the_order_and_must_agree_on_classes(small_cub, benchmark):
    dataset = load_dataset(small_cub, splits=benchmark())
    assert [dataset.images[i] for i in dataset.split.train] == [f"{small_cub}/images/{n}/1.jpg" for n in ("dog", "cat")]
    assert load_dataset(**dataset.source).images == dataset.images
    with pytest.raises(InputError, match="into other classes"):
        load_dataset(small_cub, splits=benchmark(labels=np.array([1, 2, 1, 2, 3, 3])))
    with pytest.raises(InputError, match="only one of them"):
        load_dataset(small_cub, splits=benchmark(), unseen=["fox"])


def test_a_short_label_list_is_named(small_cub, benchmark, write):
    write("birds/image_class_labels.txt", "1 1\n2 1\n")
    with pytest.raises(InputError, match="image_class_labels.txt: has 2 labels for the 6"):
        load_dataset(small_cub, splits=benchmark())


def test_awa2s_layout_may_have_other_classes_and_only_the_binary_matrix(write, tmp_path):
    write("classes.txt", "1\tred+fox\n2\tcat\n"), write("predicates.txt", "1\twild\n2\tfurry\n")
    write("JPEGImages/red+fox/1.jpg"), write("JPEGImages/cat/1.jpg")
    with pytest.raises(InputError, match="Add predicate-matrix-continuous.txt or predicate-matrix-binary.txt"):
        load_dataset(tmp_path)
    write("predicate-matrix-binary.txt", "1 1\n0 1\n")
    assert load_dataset(tmp_path).classes.vectors.tolist() == [[1, 1], [0, 1]]
    assert unseen_names(load_dataset(tmp_path, unseen=["red fox"])) == {"red+fox"}
