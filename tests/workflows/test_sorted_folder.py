"""Where `sort` puts files, and which of them count as labels. No classifier is needed: the tests choose the folders."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl.data.fingerprint import content_digest
from tfzsl.errors import InputError
from tfzsl.formats.companions import companions_of
from tfzsl.formats.sorted_record import guesses_among, without_guesses
from tfzsl.workflows import sorted_folder
from tfzsl.workflows.sorted_folder import Wanted


def key(path):
    return content_digest(path)[7::-1].hex()


def sort(root, folder_of, labelled=(), link=False):
    """`folder_of` has a folder for each photo's content, or one for all."""
    photos, others = sorted_folder.heap_files(root / "heap", out := root / "out")
    companions = companions_of(photos, others)
    folders = [folder_of if isinstance(folder_of, str) else folder_of[path.read_text()] for path in photos]
    wanted = [
        Wanted(path, key(path), folder, path.name in labelled, companions.get(path, {}))
        for path, folder in zip(photos, folders, strict=True)
    ]
    with sorted_folder.SORTED.holding(out):
        return sorted_folder.place(out, wanted, link)


def files(root):
    paths = (path for path in (root / "out").glob("*/**/*") if path.is_file())
    return {path.relative_to(root / "out").as_posix(): path.read_text() for path in paths}


def labels(root):
    paths = set((root / "out").glob("*/**/*.[jp][pn]g"))
    return {path.relative_to(root / "out").as_posix() for path in paths - guesses_among(paths)}


def move(root, name, to):
    (root / "out" / to).parent.mkdir(parents=True, exist_ok=True)
    (root / "out" / name).rename(root / "out" / to)


@pytest.fixture
def heap(write, tmp_path):
    def write_heap(*names):
        for name in names:
            write(f"heap/{name}", name)
        return tmp_path

    return write_heap


def test_any_class_gets_a_folder_of_its_own_inside():
    names = ["../up", "a/b", "a:b", "Cat", "cat", "_unsure", "NUL", "..", "x" * 300, "sorted.csv"]
    expected = ["_._up", "a_b", "a_b (2)", "Cat", "cat (2)", "_unsure (2)", "NUL_", "__", "x" * 200, "sorted.csv (2)"]
    assert list(sorted_folder.folder_names(names).values()) == expected


def test_companions_are_known_by_a_photos_name_or_stem(heap):
    mine = ["a.1.NEF", "A.1.xmp", "a.1.NEF.xmp", "a.1.JPG.json", "a.1.JPG.supplemental-metadata.json", "a.1.MOV"]
    root = heap("a.1.JPG", "a.jpg", *mine, "a.2.json", "a.1.txt", "b.DNG", "other/a.1.NEF")
    found = companions_of(*sorted_folder.heap_files(root / "heap", root / "out"))
    assert found == {root / "heap/a.1.JPG": {name[3:]: root / "heap" / name for name in mine}}


@pytest.mark.parametrize("link", [False, True])
def test_companions_share_their_photos_number_and_follow_it(heap, link):
    root = heap("1/a.jpg", "2/a.jpg", "2/a.NEF", "2/a.jpg.json")
    sort(root, "cat", link=link)
    second = {"a (2).jpg": "2/a.jpg", "a (2).NEF": "2/a.NEF", "a (2).jpg.json": "2/a.jpg.json"}
    assert files(root) == {"cat/a.jpg": "1/a.jpg"} | {f"cat/{name}": text for name, text in second.items()}
    (root / "out/cat/a (2).xmp").write_text("my edits")
    sort(root, {"1/a.jpg": "cat", "2/a.jpg": "dog"}, link=link)
    second = {"a.jpg": "2/a.jpg", "a.NEF": "2/a.NEF", "a.jpg.json": "2/a.jpg.json", "a.xmp": "my edits"}
    assert files(root) == {"cat/a.jpg": "1/a.jpg"} | {f"dog/{name}": text for name, text in second.items()}
    move(root, "dog/a.jpg", "fox/a.jpg")
    placed = sort(root, "cat", link=link)
    assert files(root) == {"cat/a.jpg": "1/a.jpg"} | {f"fox/{name}": text for name, text in second.items()}
    assert placed.companions == {"fox/a.NEF": root / "heap/2/a.NEF", "fox/a.jpg.json": root / "heap/2/a.jpg.json"}
    assert all(path.read_text() == f"2/{path.name}" for path in (root / "heap/2").iterdir())


def test_two_photos_of_one_stem_share_a_companion_until_they_part(heap):
    root = heap("a.heic", "a.jpg", "a.mov")
    sort(root, "cat")
    assert set(files(root)) == {"cat/a.heic", "cat/a.jpg", "cat/a.mov"}
    sort(root, {"a.heic": "cat", "a.jpg": "dog"})
    assert set(files(root)) == {"cat/a.heic", "cat/a.mov", "dog/a.jpg", "dog/a.mov"}


def test_a_deleted_copy_comes_back_beside_its_companion_and_a_changed_one_replaces_nothing(heap, write):
    root = heap("a.jpg", "a.xmp")
    sort(root, "cat")
    (root / "out/cat/a.jpg").unlink()
    assert list(sort(root, "cat").companions) == ["cat/a.xmp"]
    write("heap/a.xmp", "changed")
    assert not sort(root, "cat").companions and files(root) == {"cat/a.jpg": "a.jpg", "cat/a.xmp": "a.xmp"}


def test_only_a_persons_choice_of_class_is_a_label(heap, write):
    root = heap(*(f"{name}.jpg" for name in "abcdefg"))
    folders = {f"{name}.jpg": "cat" for name in "abcde"} | {"f.jpg": "_unsure", "g.jpg": "bird"}
    sort(root, folders, labelled=["a.jpg"])
    assert labels(root) == {"cat/a.jpg"}
    move(root, "cat/b.jpg", "dog/b.jpg"), move(root, "cat/c.jpg", "cat/2020/renamed.jpg"), move(root, "bird", "Birds")
    move(root, "cat/d.jpg", "_unsure/d.jpg"), shutil.copy(root / "out/_unsure/f.jpg", root / "out/dog")
    write("out/cat/e.jpg", "turned upright"), write("out/cat/mine.jpg", "mine")
    for _ in range(2):
        assert labels(root) == {"cat/a.jpg", "dog/b.jpg", "dog/f.jpg", "cat/mine.jpg"}
        sort(root, folders, labelled=["a.jpg"])


def test_a_renamed_guess_stays_one_after_its_original_has_left(heap):
    sort(root := heap("a.jpg"), "cat")
    move(root, "cat", "Cats"), (root / "heap/a.jpg").unlink(), heap("b.jpg")
    assert list(sort(root, "dog").earlier) == ["Cats/a.jpg"] and not labels(root)


def test_a_folder_of_guesses_alone_is_refused_as_labels(heap):
    sort(root := heap("a.jpg"), "cat")
    with pytest.raises(InputError, match="a guess is no label"):
        without_guesses([root / "out/cat/a.jpg"], root / "out")
    assert without_guesses([root / "heap/a.jpg"], root) == [root / "heap/a.jpg"]


def test_editing_a_linked_original_is_no_move(heap, write):
    sort(root := heap("a.jpg"), "cat", link=True)
    write("heap/a.jpg", "edited")
    assert not labels(root)
    placed = sort(root, "dog", link=True)
    assert files(root) == {"dog/a.jpg": "edited"} and not placed.copies["dog/a.jpg"].by_hand and not placed.earlier


def test_a_link_whose_original_was_away_is_still_a_guess(heap):
    sort(root := heap("a.jpg", "b.jpg"), "cat", link=True)
    (root / "heap/a.jpg").unlink()
    assert list(sort(root, "cat", link=True).earlier) == ["cat/a.jpg"]
    heap("a.jpg")
    assert not labels(root) and list(sort(root, "cat", link=True).copies) == ["cat/a.jpg", "cat/b.jpg"]


def test_files_of_one_name_cost_the_same_work_each(heap, monkeypatch):
    tried, folded = [], sorted_folder.folded
    monkeypatch.setattr(sorted_folder, "folded", lambda name: tried.append(name) or folded(name))
    placed = sort(heap(*(f"{number}/a.jpg" for number in range(300))), "cat", link=True)
    assert list(placed.copies) == ["cat/a.jpg", *(f"cat/a ({number}).jpg" for number in range(2, 301))]
    assert len(tried) < 5 * 300


@pytest.mark.parametrize("step", range(4))
def test_an_interrupted_sort_goes_on_to_the_same_end(heap, monkeypatch, step):
    def put_some(*arguments):
        if len(files(root)) >= step:
            raise KeyboardInterrupt
        put(*arguments)

    root, put = heap("1/a.jpg", "1/a.xmp", "2/a.jpg", "2/a.xmp"), sorted_folder.put
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sorted_folder, "put", put_some)
        sort(root, "cat")
    assert not any(copy.by_hand for copy in sort(root, "cat").copies.values())
    assert [files(root)[f"cat/a{end}"] for end in (".jpg", ".xmp", " (2).jpg", " (2).xmp")] == [
        f"{number}/a.{end}" for number in (1, 2) for end in ("jpg", "xmp")
    ]
    assert len(files(root)) == 4


@given(
    st.lists(
        st.tuples(st.sampled_from(["sort", "move", "leave"]), st.integers(0, 3), st.sampled_from("xyz")), max_size=5
    )
)
def test_each_photo_has_one_copy_where_a_dictionary_says(tmp_path_factory, actions):
    root, names = tmp_path_factory.mktemp("mix"), [f"{number}/a.jpg" for number in range(4)]
    for name in [*names, *(name.replace("jpg", "nef") for name in names)]:
        (root / "heap" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "heap" / name).write_text(name)
    where, staying = {}, set()
    for action, number, folder in [("sort", 0, "x"), *actions, ("sort", 0, "y")]:
        name = names[number]
        if action == "sort":
            sort(root, folder)
            where |= dict.fromkeys(set(names) - staying, folder)
        elif action == "move" and name not in staying:
            move(root, next(path for path, text in files(root).items() if text == name), f"mine/{number}.jpg")
            where[name] = "mine"
            staying.add(name)
        elif action == "leave" and number and name not in staying:
            (root / "heap" / name).unlink()
            staying.add(name)
    found = files(root)
    assert sorted((text, path.split("/")[0]) for path, text in found.items() if "jpg" in text) == sorted(where.items())
    assert len(found) == 8 and all(found[path[:-3] + "nef"] == text[:-3] + "nef" for path, text in found.items())


def test_a_released_sorted_folder_keeps_its_moves_and_its_earlier_copies(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "released" / "sorted-1", tmp_path / "out")
    (tmp_path / "heap").mkdir()
    for name in ("mine/blue.png", "green/green.png", "red/red.png"):
        shutil.copy(out / name, tmp_path / "heap")
    assert labels(tmp_path) == {"mine/blue.png"}
    placed = sort(tmp_path, "red")
    assert (list(placed.copies), list(placed.earlier)) == (
        ["mine/blue.png", "red/green.png", "red/red.png"],
        ["red/gone.png"],
    )
    assert labels(tmp_path) == {"mine/blue.png"} and len(list(out.glob("*/*"))) == 4
