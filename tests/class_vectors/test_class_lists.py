import json

import pytest

from tfzsl.class_vectors.class_tables import named, read_class_table, read_new_classes
from tfzsl.data.names import ClassIndex, plain_name
from tfzsl.errors import InputError
from tfzsl.tables.table_file import TableOptions


@pytest.mark.parametrize(
    ("name", "content", "identifier"),
    [
        ("list.txt", "cat\nsea lion\n", None),
        ("list.txt", "# my list\nClass\ncat\n\nsea lion\n", None),
        ("list.csv", "Our animals\n\nlabel\ncat,\nsea lion,\n", None),
        ("list.txt", "- cat\n- sea lion\n", None),
        ("list.txt", "1\tcat\n2\tsea lion\n", "2"),
        ("list.txt", "1. cat\n2. sea lion\n", "2"),
        ("list.txt", "0 cat\n1 sea lion\n", "1"),
        ("list.txt", "id class_name\n0 cat\n1 sea lion\n", "1"),
        ("list.txt", "n0144 1 cat\nn0145 2 sea lion\n", "n0145"),
        ("list.txt", "0,n0144,cat\n1,n0145,sea lion\n", "n0145"),
        ("list.txt", "1 cat\n13 sea lion\n", "13"),
        ("list.txt", "4: cat\n9: sea lion\n", "9"),
        ("list.csv", "4,cat\n9,sea lion\n", "9"),
        ("list.txt", "n0144\tcat\nn0145\tsea lion\n", "n0145"),
        ("list.txt", "n0144 cat\nn0145 sea lion\n", "n0145"),
        ("list.csv", "/m/01yrx,cat\n/m/02l8p9,sea lion\n", "/m/02l8p9"),
        ("list.txt", "cat 1\nsea lion 0\n", "0"),
        ("list.csv", "cat,1\nsea lion,0\n", "0"),
        ("list.txt", "{0: 'cat',\n 1: 'sea lion'}", "1"),
        ("map.csv", "index,mid,display_name\n0,/m/01yrx,cat\n1,/m/02l8p9,sea lion\n", "/m/02l8p9"),
        ("map.csv", "LabelName,DisplayName\n/m/01yrx,cat\n/m/02l8p9,sea lion\n", "/m/02l8p9"),
        ("map.json", '["cat", "sea lion"]', None),
        ("map.json", '{"animals": ["cat", "sea lion"]}', None),
        ("map.json", '{"0": "cat", "1": "sea lion"}', "1"),
        ("map.json", '{"10": "sea lion", "2": "cat"}', "10"),
        ("map.json", '{"cat": 0, "sea lion": 1}', "1"),
        ("map.json", '{"n0144": "cat", "n0145": "sea lion"}', "n0145"),
        ("map.json", '{"0": ["n0144", "cat"], "1": ["n0145", "sea lion"]}', "n0145"),
        ("map.json", '[[0, "cat"], [1, "sea lion"]]', "1"),
        ("map.json", '{"size": 224, "label2id": {"cat": 0}, "id2label": {"0": "cat", "1": "sea lion"}}', "1"),
        ("map.json", '{"seen": {"n0144": "cat"}, "unseen": {"n0145": "sea lion"}}', "n0145"),
        ("map.json", '{"seen": {"0": "cat"}, "unseen": {"0": "sea lion"}}', None),
        ("map.json", '{"land": {"0": "cat"}, "sea": {"1": "sea lion"}}', "1"),
        ("map.yaml", "train_classes: [cat]\ntest_classes: [sea lion]\n", None),
        ("map.csv", "name,split\ncat,seen\nsea lion,unseen\n", None),
        ("map.jsonl", '{"id": 0, "name": "cat"}\n\n{"id": 1, "name": "sea lion"}\n', "1"),
        ("data.yaml", "path: ../zoo\nnames:\n  0: cat\n  1: sea lion\n", "1"),
        ("data.yml", "nc: 2\nnames: ['cat', sea lion]\n", None),
    ],
)
def test_lists_and_label_maps_give_the_names(write, name, content, identifier):
    table = read_class_table(write(name, content))
    assert (table.names, table.vectors.shape, table.descriptions) == (("cat", "sea lion"), (2, 0), None)
    assert ClassIndex.of(table, name).find(identifier or "sea_lion") == 1


@pytest.mark.parametrize(
    "names",
    [
        ("7 up", "boeing 747", "cat, wild", "boeing 737", "up"),
        ("background", "cat, house cat", "dog, hound"),
        ("cat, house cat", "dog, hound"),
        ("1 euro", "2 euro", "5 euro"),
        ("room 1", "room 2"),
        ("bottle", "label", "cap"),
        ("10.bolt", "12.bolt"),
        ("16:9 monitor",),
        ("16:9 monitor", "4:3 monitor"),
        ("1:1 print", "2 door wardrobe"),
        ("1 seat sofa", "2 door wardrobe", "4 drawer chest"),
        ("scale 1:1", "crop 3:2"),
    ],
)
def test_numbers_and_commas_in_names_stay(write, names):
    assert read_class_table(write("list.txt", "\n".join(names))).names == names


def test_below_a_heading_a_count_is_part_of_the_name(write):
    path = write("list.csv", "name\n1 seat sofa\n2 door wardrobe\n")
    assert read_class_table(path).names == ("1 seat sofa", "2 door wardrobe")


def test_codes_stand_before_synonyms(write):
    table = read_class_table(write("synsets.txt", "n0001 cat, house cat\nn0002 dog\nn0003 owl, hooter, bird\n"))
    assert table.names == ("cat, house cat", "dog", "owl, hooter, bird")
    assert ClassIndex.of(table, "synsets.txt").find("n0003") == 2


def test_yaml_builds_nothing_but_text(write):
    path = write("data.yaml", "names: [no, 007, !!python/name:os.getcwd cat]\n")
    assert read_class_table(path).names == ("no", "007", "cat")


def test_repeats_are_merged_and_placeholders_dropped(write):
    table = read_class_table(write("list.txt", "crane\nN/A\nJersey\ncrane\n???\njersey\n"))
    assert table.names == ("crane", "Jersey")
    assert "'crane' (entry 4), 'jersey' (entry 6)" in table.notes[1]
    assert "'N/A' (entry 2), '???' (entry 5)" in table.notes[2]


def test_one_name_under_two_identifiers_is_two_classes(write):
    content = {"0": ["n02012849", "crane"], "1": ["n03126707", "crane"], "2": ["n02009912", "egret"]}
    table = read_class_table(write("map.json", json.dumps(content)))
    assert [plain_name(name) for name in table.names] == ["crane", "crane", "egret"]
    assert ClassIndex.of(table, "map").rows(["n03126707", "n02012849-crane", "2"], "here").tolist() == [1, 0, 2]


def test_a_taxonomy_asks_for_its_name_column(write):
    path = write("taxa.txt", "n00001;mammal;dog;red fox\nn00002;bird;crow;magpie\nn00003;bird;owl;barn owl\n")
    with pytest.raises(InputError, match="pass --name-column 4 for 'red fox'"):
        read_class_table(path)
    assert read_class_table(path, TableOptions(name_column="4")).names == ("red fox", "magpie", "barn owl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list.txt", "cat, dog, owl\n", "Give one name a line"),
        ("map.pbtxt", "item {\n  id: 1\n  name: 'cat'\n}\n", "line 1: is not a name"),
        ("map.json", '{"seen": {"n0144": "cat", "note": "new"}, "unseen": {"n0145": "owl"}}', "also has 'note'"),
        ("data.yaml", "names: [cat\ntrain: x: y\n", "line 2: is not YAML"),
        ("data.yaml", "names:\n  0: cat\n  0: dog\n", "'0' twice"),
    ],
)
def test_doubtful_lists_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_class_table(write(name, content))


def test_one_key_in_a_later_file_may_be_one_class(write):
    like, path = named(["cat"]), write("new.json", '{"okapi": ["a forest animal with striped legs", "shy"]}')
    assert read_new_classes(path, like).descriptions == (("a forest animal with striped legs", "shy"),)
    with pytest.raises(InputError, match="several classes, or describe the one class 'okapi'"):
        read_new_classes(write("new.json", '{"okapi": ["striped legs", "shy"]}'), like)


def test_a_stray_entry_in_a_label_map_is_named(write):
    with pytest.raises(InputError, match="also has 'remarks'"):
        read_class_table(write("map.json", '{"0": "cat", "1": "dog", "remarks": "from the spring survey"}'))
