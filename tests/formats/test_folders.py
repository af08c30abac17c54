import numpy as np
import pytest

from tfzsl import InputError, load_dataset
from tfzsl.datasets.own.prediction_inputs import find_examples, find_inputs
from tfzsl.formats.images import find_images


def relative(paths, folder):
    return [path.relative_to(folder).as_posix() for path in paths]


def test_links_are_followed_once_and_the_rest_is_counted(write, tmp_path, caplog):
    for name in ("photos/real/a.jpg", "photos/notes.txt", "elsewhere/b.jpg", "neighbour/c.jpg"):
        write(name)
    photos = tmp_path / "photos"
    links = {"linked": "../elsewhere", "again": "real", "real/loop": "..", "up": "..", "self": "self"}
    for name, target in links.items():
        (photos / name).symlink_to(target)
    assert relative(find_images(photos), photos) == ["linked/b.jpg", "real/a.jpg"]
    assert "5 (4 without suffix, 1 .txt)" in caplog.text
    assert find_inputs([photos])[0].paths == find_images(photos)


def test_bins_snapshots_and_previews_are_skipped_and_named(write, tmp_path, caplog):
    kept = ["Home.photoslibrary/originals/0/a.jpg", "recycle/b.jpg", "trash/c.jpg"]
    spare = ["#recycle", "$RECYCLE.BIN/S-1", "@Recently-Snapshot/May", "2024/#snapshot/monday", "2024/Thumbnails"]
    spare += ["Home.photoslibrary/resources/renders", "Catalog Previews.lrdata/0", "sorted/cat"]
    for name in (*kept, *(f"{folder}/old.jpg" for folder in spare), "sorted/.tfzsl-sorted.json"):
        write(name)
    assert relative(find_images(tmp_path), tmp_path) == kept
    assert "skipped as recycle bins, snapshots, previews or sorted copies: #recycle, $RECYCLE.BIN" in caplog.text


def test_previews_alone_are_the_photos(write, tmp_path):
    photo = write("thumbnails/a.jpg")
    assert find_images(tmp_path) == [photo]


def test_no_bin_or_guess_is_a_class(write, tmp_path):
    for name in ("#recycle/a.png", "_unsure/b.png", "_unknown/c.png", "previews/f.png", "recycle/d.png", "trash/e.png"):
        write(name, name)
    assert (
        list(find_examples(tmp_path, None, None)) == list(load_dataset(tmp_path).classes.names) == ["recycle", "trash"]
    )


def test_the_list_of_a_sorted_folder_gives_no_labels(write):
    write(".tfzsl-sorted.json"), write("a.png"), write("b.png")
    table = write("sorted.csv", "path,class\na.png,cat\nb.png,dog\n")
    for read in (load_dataset, lambda path: find_examples(path, None, None)):
        with pytest.raises(InputError, match="a guess is no label"):
            read(table)


def test_a_table_of_examples_is_read_as_one_of_samples_is(write, caplog):
    photos = [write(f"shots/{name}.png") for name in "abc"]
    table = write("mine.csv", "File,Species\nC:\\old\\a.png,cat\nb.png,\nc.png,dog\n")
    assert find_examples(table, None, None) == {"cat": photos[:1], "dog": photos[2:]}
    assert "no label in mine.csv were left out: 1" in caplog.text


def test_examples_follow_links_and_leave_masks_out(write, tmp_path, caplog):
    for name in ("images/1.png", "masks/1.png", "2.png", "2_mask.png", "gas_mask.png"):
        write(f"examples/cat/{name}")
    write("store/3.png"), write("examples/mask/4.png")
    (tmp_path / "examples/cat/more").symlink_to(tmp_path / "store")
    examples = find_examples(tmp_path / "examples", None, None)
    assert relative(examples["cat"], tmp_path / "examples/cat") == [
        "2.png",
        "gas_mask.png",
        "images/1.png",
        "more/3.png",
    ]
    assert len(examples["mask"]) == 1 and "2 (2 .png)" in caplog.text


def test_examples_may_be_feature_rows(write, tmp_path):
    write("cat/rows.csv", "x,y\n1.5,2\n3,4.5\n")
    np.testing.assert_array_equal(find_examples(tmp_path, (("x", "y"), 2), None)["cat"], [[1.5, 2], [3, 4.5]])
