import numpy as np

from tfzsl.formats.images import find_images
from tfzsl.formats.prediction_inputs import find_examples, find_inputs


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
