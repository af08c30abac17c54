import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl.class_vectors.class_tables import classes_from_texts, read_class_table, read_new_classes
from tfzsl.data.classes import ClassTable
from tfzsl.errors import InputError
from tfzsl.tables.table_file import TableOptions


@pytest.fixture
def letter_counts(monkeypatch):
    """Stands in for the sentence encoder: a text's vector counts its a's and b's."""

    def embed(texts, source):
        return np.array([[text.count("a"), text.count("b")] for text in texts], np.float32)

    monkeypatch.setattr("tfzsl.class_vectors.texts.embed_sentences", embed)
    monkeypatch.setattr("tfzsl.class_vectors.texts.encoder_digest", str)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("id,name,wings,fur\n7,bat,1,1\n3,hen,1,0\n9,cat,0,1\n", "'id' (identifiers)"),
        ("name,ClassID,wings,fur\nbat,0,1,1\nhen,1,1,0\ncat,2,0,1\n", "'ClassID' (identifiers)"),
        ("No.,animal,wings,fur\n1,bat,1,1\n2,hen,1,0\n3,cat,0,1\n", "names in 'animal'"),
        ("label,name,wings,fur\n0,bat,1,1\n1,hen,1,0\n2,cat,0,1\n", "'label' (identifiers)"),
        ("wnid,class,wings,fur\nn01,bat,1,1\nn02,hen,1,0\nn03,cat,0,1\n", "'wnid' (identifiers)"),
        ("name,wings,fur,Comments\nbat,1,1,ask Ann\nhen,1,0,\ncat,0,1,3\n", "'Comments' (text)"),
        ("name,wings,fur,why\nbat,1,1,it was seen at dusk once\nhen,1,0,\ncat,0,1,\n", "'why' (text)"),
        ("name,wings,fur,Latin name\nbat,1,1,Myotis\nhen,1,0,Gallus\ncat,0,1,Felis\n", "'Latin name' (text)"),
        ("name,description,wings,fur\nbat,dark,1,1\nhen,loud,1,0\ncat,soft,0,1\n", "--text-encoder"),
        ("name,code,sku,wings,fur\nbat,71,A-1,1,1\nhen,5,B-7,1,0\ncat,9,C-2,0,1\n", "'code', 'sku' (identifiers)"),
        ("name,wings,page,fur\nbat,1,https://a.example/1,1\nhen,1,,0\ncat,0,,1\n", "'page' (text)"),
        ("name,wings,fold,fur\nbat,1,0,1\nhen,1,1,0\ncat,0,0,1\n", "'fold' (identifiers)"),
        ("name,wings,fur\nbat,○,○\nhen,○,×\ncat,×,○\n", "ticks in 'wings', 'fur'"),
        ("name,wings,fur\nbat,x,X\nhen,x,\ncat,,x\n", "ticks in 'wings', 'fur'"),
        ("name,wings,fur\nbat,✓,✔️\nhen,✓,✗\ncat,❌,✓\n", "ticks in 'wings', 'fur'"),
        ("name,wings,fur\nbat,✓,✓\nhen,✓,x\ncat,x,✓\n", "ticks in 'wings', 'fur'"),
        ("name,wings,fur\n,pairs,-\nbat,1,1\nhen,1,0\ncat,0,1\n", "as units"),
        ("name wings  fur\nbat 1 1\nhen  yes 0\ncat 0 1\n", "numbers in 'wings', 'fur'"),
        ("```csv\nname,wings,fur\nbat,1,1\nhen,1,0\ncat,0,1\n```\n", "numbers in 'wings', 'fur'"),
        ("Zoo, in May\nname|wings|fur\nbat|1|1\nhen|1|0\ncat|0|1\n", "numbers in 'wings', 'fur'"),
    ],
)
def test_only_attributes_become_attributes(write, content, note):
    table = read_class_table(write("classes.csv", content))
    assert (table.names, table.attributes) == (("bat", "hen", "cat"), ("wings", "fur"))
    assert table.vectors.tolist() == [[1, 1], [1, 0], [0, 1]]
    assert note in " ".join(table.notes)


def test_measurements_are_not_taken_for_identifiers(write):
    table = read_class_table(write("classes.csv", "name,number,id,size\na,4,0.5,1\nb,2,0.25,2\nc,0,(2),3\n"))
    assert table.vectors.tolist() == [[4, 0.5, 1], [2, 0.25, 2], [0, -2, 3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,a\ncat,yes\ndog,maybe\nfox,no\n", "row 3, column 'a': 'maybe'"),
        ("name,a\ncat,3 kg\ndog,9 kg\n", "'3 kg' has a unit"),
        ("name,a\ncat,✓\ndog,✗\nfox,\n", "row 4, column 'a': is empty"),
        ("id,count,Latin,English\n1,4,Felis,cat\n2,7,Canis,dog\n", "--name-column English for 'cat'"),
        ("latin name,common name\nFelis,cat\nCanis,dog\n", "--name-column"),
        ("no,count,animal,mass\n1,4,cat,n/a\n2,7,dog,3\n3,5,fox,2\n", "column 'mass': 'n/a' is a gap"),
        ("cat,brown,4\ndog,grey,4\n", "'cat' looks like a class"),
        ("cat,dog\n0.5,0.2\n0.1,0.9\n", "transposed"),
        ("trait,cat,dog\nlegs,4,4\ncolour,grey,brown\n", "transposed"),
        ("name,a,b\ncat,1,red\ndog,2,blue\nTotal,3,\n", "adds up the others"),
    ],
)
def test_doubtful_columns_are_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_class_table(write("classes.csv", content))


@given(st.lists(st.sets(st.sampled_from(["red", "sky blue", "grün"])), min_size=2, max_size=6), st.sampled_from(";|"))
def test_each_word_is_an_attribute(tmp_path_factory, colours, separator):
    colours = [{"red"}, {"grün"}, *colours]
    path = tmp_path_factory.getbasetemp() / "words.csv"
    rows = [f"c{row},{f'{separator} '.join(sorted(found)).title()},2\n" for row, found in enumerate(colours)]
    path.write_text("name,colour,legs\n" + "".join(rows), encoding="utf-8")
    table, words = read_class_table(path), sorted(set().union(*colours))
    assert table.attributes == (*(f"colour={word}" for word in words), "legs")
    assert table.vectors.tolist() == [[*(word in found for word in words), 2] for found in colours]


def test_new_classes_get_the_training_words_and_ticks(write, caplog):
    like = read_class_table(write("classes.csv", "name,colour,tail\ncat,red;grey,x\nfrog,green,\n"))
    stored = ClassTable(like.names, like.vectors, like.attributes)
    new = read_new_classes(write("new.csv", "Colour,tail,class\nRed;pink,x,fox\n['green'],,toad\n"), stored)
    assert (new.names, new.vectors.tolist()) == (("fox", "toad"), [[0, 0, 1, 1], [1, 0, 0, 0]])
    assert "pink" in caplog.text
    with pytest.raises(InputError, match="transposed"):
        read_new_classes(write("new.csv", "name,fox\ncolour,red\ntail,x\n"), stored)


def test_descriptions_are_used_beside_identifiers_and_words(write, letter_counts):
    table = read_class_table(write("classes.csv", "id,name,description,home\n1,cat,aab,land\n2,eel,bb,sea\n"))
    assert table.vectors.tolist() == [[2, 1], [0, 2]]
    assert "'home' (ignored)" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "attributes"),
    [
        ({"cat": [3, 4], "eel": [0, 1.234]}, None),
        ({"cat": ["3", "4"], "eel": ["0", "1.234"]}, None),
        ({"cat": {"p": 3, "q": 4}, "eel": {"q": 1.234, "p": False}}, ("p", "q")),
        ([{"id": 1, "name": "cat", "p": 3, "q": 4}, {"id": 2, "name": "eel", "p": "0,0", "q": 1.234}], ("p", "q")),
    ],
)
def test_json_of_numbers(write, content, attributes):
    table = read_class_table(write("classes.json", json.dumps(content)))
    assert (table.names, table.attributes) == (("cat", "eel"), attributes)
    np.testing.assert_allclose(table.vectors, [[3, 4], [0, 1.234]], 1e-6)


def test_several_texts_are_averaged_and_keep_their_length(write, letter_counts):
    texts = {"cat": ["aa", "bb"], "eel": "b"}
    table = read_class_table(write("classes.json", json.dumps(texts)))
    for each in (table, classes_from_texts(texts, table), read_new_classes(write("n.json", json.dumps(texts)), table)):
        np.testing.assert_allclose(each.vectors, [[2**0.5, 2**0.5], [0, 1]], 1e-6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", '{"cat": [1], "cat": [2]}', "'cat' twice"),
        ("c.json", '{"cat": [1, 2], "eel": [2]}', "'eel' is not described by as many numbers as 'cat'"),
        ("c.json", '{"cat": [1],\n}', "line 2: is not JSON"),
        ("c.json", '{"cat": null}', "has None for 'cat'"),
        ("c.npy", "", "Give the rows their names"),
    ],
)
def test_unusable_class_files_are_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_class_table(write(name, content))


@given(
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.sampled_from(["", " ", "a", "1", "x"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "name", "1", "p"]), inner),
        max_leaves=6,
    )
)
def test_any_json_gives_classes_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(content))
    try:
        table = read_new_classes(path, ClassTable(("a",), np.ones((1, 1), np.float32)))
    except InputError as error:
        assert "any.json" in str(error)
    else:
        assert np.isfinite(table.vectors).all()


@pytest.mark.parametrize(
    ("content", "names", "attributes"),
    [
        ("legs,tail,animal\n4,1,cat\n2,0,hen\n", ("cat", "hen"), ("legs", "tail")),
        ("animal,x,y\ncat,1,2\nhen,3,4\n", ("cat", "hen"), ("x", "y")),
        ("animal size\ncat 1\nhen 3\n", ("cat", "hen"), ("size",)),
        ("item,size\ncap,1\nlabel,2\nlid,3\n", ("cap", "label", "lid"), ("size",)),
        ("fault,heat\nE1001,0.5\nE1002,1\n", ("E1001", "E1002"), ("heat",)),
        ("id,legs,coat\n1,4,fur\n2,2,down\n3,4,fur\n", ("1", "2", "3"), ("legs", "coat=down", "coat=fur")),
        ("Class_Number,Members,Class_Type\n1,14,Ring\n2,9,Box\n", ("Ring", "Box"), ("Members",)),
        ("label,count,animal\n0,14,cat\n1,9,hen\n", ("cat", "hen"), ("count",)),
    ],
)
def test_names_under_any_heading(write, content, names, attributes):
    table = read_class_table(write("classes.txt", content))
    assert (table.names, table.attributes) == (names, attributes)


def test_a_counter_is_no_attribute_unless_it_is_kept(write):
    path = write("classes.csv", "name,place,size,legs\n" + "".join(f"c{i},{i + 1},{i * i + 1},4\n" for i in range(12)))
    assert read_class_table(path).attributes == ("size", "legs")
    table = read_class_table(path, TableOptions(keep_columns=["Place"], ignore_columns=["legs"]))
    assert (table.attributes, table.vectors[3].tolist()) == (("place", "size"), [4, 10])


def test_the_name_column_can_be_stated_and_later_files_follow(write):
    path = write("classes.csv", "name,Latin,legs\nowl,Strix,2\nfox,Vulpes,4\n")
    like = read_class_table(path, TableOptions(name_column="latin"))
    assert (like.names, like.attributes) == (("Strix", "Vulpes"), ("legs",))
    assert read_new_classes(write("new.csv", "legs,name,Latin\n4,cat,Felis\n"), like).names == ("Felis",)
    with pytest.raises(InputError, match="--name-column: .*no column 'genus'. Give one of 'name', 'Latin', 'legs'"):
        read_class_table(path, TableOptions(name_column="genus"))


def test_sheets_are_named_and_numeric_cells_are_not_parsed_again(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "classes.xlsx"
    for sheet, row in ((book.active, ["old", 1, 2]), (book.create_sheet("May"), ["new", 2.125, "1,5"])):
        sheet.append(["name", "a", "b"])
        sheet.append(row)
    book.save(path)
    assert "sheet 'Sheet' was read, and not 'May'" in read_class_table(path).notes[1]
    assert read_class_table(path, TableOptions(sheet="may")).vectors.tolist() == [[2.125, 1.5]]
    with pytest.raises(InputError, match="no sheet 'June', only 'Sheet', 'May'"):
        read_class_table(path, TableOptions(sheet="June"))
