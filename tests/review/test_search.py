import json

import numpy as np
import pytest
from scipy.spatial.distance import cosine

import tfzsl
from tfzsl.backbones.image_text import siglip
from tfzsl.data.rows import Rows
from tfzsl.review.searching import best_matches


def test_the_best_matches_have_the_highest_cosines_whatever_their_length():
    rows = np.zeros((5000, 2), np.float32)
    rows[[1, 7, 3000, 4999]] = [[-1, 0], [30, 40], [0.1, 0], [4, 3]]
    places, cosines = best_matches(Rows(rows), np.array([2.0, 0]), 4)
    assert places.tolist() == [3000, 4999, 7, 0] and cosines == pytest.approx([1, 0.8, 0.6, 0])


def test_a_photo_finds_itself_and_then_its_like(colour_run, heap_folder, tmp_path, cli):
    command = ["search", colour_run, heap_folder, "--like", heap_folder / "blue-2.png", "--top-k", 4]
    status, out, _ = cli(*command, "--out", tmp_path / "found")
    scores, paths = zip(*(line.split(maxsplit=1) for line in out.splitlines()), strict=True)
    assert status == 0 and (scores[0], paths[0]) == ("1.000", str(heap_folder / "blue-2.png"))
    assert sorted(paths) == [str(heap_folder / f"blue-{number}.png") for number in range(4)]
    copies = sorted((tmp_path / "found").iterdir())
    assert [copy.name for copy in copies] == [f"{rank}-{path[-10:]}" for rank, path in enumerate(paths, 1)]
    assert all(copy.read_bytes() == (heap_folder / copy.name[2:]).read_bytes() for copy in copies)
    assert "not an empty folder" in cli(*command, "--out", tmp_path / "found")[2]


def test_a_phrase_ranks_the_photos_by_its_text_vector(tiny_preset, heap_folder, tmp_path, cli):
    (classifier := tfzsl.train("names", classes=["cat", "dog"], backbone=tiny_preset)).save(tmp_path / "run")
    status, out, _ = cli("search", tmp_path / "run", heap_folder, "--text", "red fox", "--json", "--top-k", 99)
    photos, (phrase,) = sorted(heap_folder.iterdir()), next(siglip.embed_texts(tiny_preset, ["red fox"]))
    expected = {
        str(path): 1 - cosine(row, phrase) for path, row in zip(photos, classifier.features(photos), strict=True)
    }
    found = {line["input"]: line["score"] for line in map(json.loads, out.splitlines())}
    assert status == 0 and found == pytest.approx(expected, abs=1e-4)
    assert list(found.values()) == sorted(found.values(), reverse=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--text", "red"], "text tower"),
        (["--text", " "], "--text: is empty"),
        (["--like", "absent.png"], "absent.png"),
        (["--text", "red", "--top-k", 0], "--top-k"),
    ],
)
def test_what_cannot_be_sought_is_refused_before_the_heap_is_read(colour_run, heap_folder, cli, flags, cause):
    status, out, said = cli("search", colour_run, heap_folder, *flags)
    assert (status, out) == (2, "") and cause in said and "features from" not in said
