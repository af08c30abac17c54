import contextlib
import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl.errors import InputError
from tfzsl.tables.labels import NoLabels
from tfzsl.tables.roles import refuse_unknown_columns
from tfzsl.tables.sample_table import read_sample_table
from tfzsl.tables.table_file import TableOptions

ROWS = np.arange(60)
CLASSES = ROWS // 20
HEAT = np.random.default_rng(0).normal(size=60).round(4)


def with_columns(write, **columns):
    columns = {"label": [f"c{label}" for label in CLASSES], "heat": HEAT, **columns}
    lines = [",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]]
    return write("samples.csv", "\n".join(lines))


@pytest.mark.parametrize(
    ("heading", "cells", "role"),
    [
        ("n", ROWS + 1, "a counter"),
        ("n", np.random.default_rng(0).permutation(ROWS), "a counter"),
        ("take", ROWS % 20, "a counter"),
        ("seconds", (ROWS * 0.1).round(1), "a counter"),
        ("stamp", ROWS + 1_700_000_000 + (ROWS > 30), "a counter"),
        ("kfold", ROWS * 7 % 3, "identifiers"),
        ("group", ROWS // 4, "identifiers"),
        ("page", [f"https://a.example/{row}" for row in ROWS], "text"),
        ("rank", CLASSES * CLASSES + 7, "a copy of the label"),
        ("sick", np.array([0.5, 0.1, 0.9])[CLASSES], "a copy of the label"),
    ],
)
def test_bookkeeping_is_no_feature(write, heading, cells, role):
    table = read_sample_table(with_columns(write, **{heading: cells}))
    assert (table.feature_names, table.schema["roles"][heading]) == (("heat",), role)
    np.testing.assert_array_equal(table.features[:, 0], HEAT.astype(np.float32))
    assert f"Left out: '{heading}' ({role})" in table.notes[0]


def test_a_one_hot_copy_of_the_label_is_no_feature_but_a_shared_trait_is(write):
    copies = {f"is{label}": label == CLASSES for label in range(3)}
    assert read_sample_table(with_columns(write, legs=2 + 2 * (CLASSES > 0), **copies)).feature_names == (
        "heat",
        "legs",
    )


def test_a_sorted_column_must_be_ignored_or_kept(write):
    path = with_columns(write, mass=np.sort(HEAT), n=ROWS)
    with pytest.raises(InputError, match="'mass' only rises.*--ignore-columns.*--keep-columns"):
        read_sample_table(path)
    assert read_sample_table(path, TableOptions(ignore_columns=["Mass"])).feature_names == ("heat",)
    options = TableOptions(keep_columns=["mass", "n"])
    assert (table := read_sample_table(path, options)).feature_names == ("heat", "mass", "n")
    with pytest.raises(InputError, match="--keep-columns: no table has a column 'mas'. Did you mean 'mass'"):
        refuse_unknown_columns(TableOptions(keep_columns=["n", "mas"]), None, table.schema)


def test_a_class_may_be_named_sum(write):
    assert read_sample_table(write("s.csv", "label,x\npi,1.5\nroot,2\nsum,0.5\n")).labels == ["pi", "root", "sum"]


def test_labels_groups_and_splits(write):
    path = write("s.csv", "kind,ward,part,heat\ncat,B,Train,1.5\ndog,a,val,2.5\ncat,b,test,0.5\n")
    table = read_sample_table(path, TableOptions(label_column="kind", group_column="ward"))
    assert (table.labels, table.splits) == (["cat", "dog", "cat"], ["train", "valid", "test"])
    assert (table.groups, table.place(2)) == (["b", "a", "b"], f"{path}, row 4")
    assert "cat" not in json.dumps(table.schema)
    with pytest.raises(NoLabels, match="--label-column"):
        read_sample_table(path)


def test_a_later_table_is_read_by_the_first_ones_schema(write):
    first = read_sample_table(with_columns(write, n=ROWS, size=HEAT[::-1]))
    later = read_sample_table(write("test.csv", "size,n,extra,heat,label\n2,5,7,1,c0\n"), schema=first.schema)
    assert (later.feature_names, later.features.tolist()) == (("heat", "size"), [[1, 2]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.csv", "path,label,age\na1,cat,3\nb2,dog,5\n"),
        ("s.csv", "image_id,label,age,site\na1,cat,3,north\nb2,dog,5,south\n"),
        ("s.csv", "file_name,class\na1,cat\nb2,dog\n"),
        ("s.csv", "filename, dog, cat\na1, 0, 1\nb2, 1, 0\n"),
        ("s.jsonl", '{"file_name": "a1", "label": "cat", "box": [1, 2]}\n{"label": "dog", "file_name": "b2"}\n'),
    ],
)
def test_tables_that_list_images(write, name, content):
    photos = [str(write("a1.png")), str(write("b2.png"))]
    table = read_sample_table(write(name, content))
    assert (table.paths, table.labels, table.features) == (photos, ["cat", "dog"], None)
    assert "cat" not in json.dumps(table.schema)


def test_numbers_beside_photos_are_no_features_unless_the_photos_are_ignored(write):
    numbers = {f"f{index}": np.roll(HEAT, index) for index in range(11)}
    path = with_columns(write, photo=[f"{row}.png" for row in ROWS], **numbers)
    with pytest.raises(InputError, match="such as '0.png', are not below .*--images.*--ignore-columns 'photo'"):
        read_sample_table(path)
    photos = [str(write(f"{row}.png")) for row in ROWS]
    assert ((table := read_sample_table(path)).paths, table.features) == (photos, None)
    assert read_sample_table(path, TableOptions(ignore_columns=["photo"])).features.shape == (60, 12)


def test_an_embedding_beside_the_names_of_absent_photos_is_read(write):
    numbers = {f"f{index}": np.roll(HEAT, index) for index in range(40)}
    path = with_columns(write, photo=[f"{row}.png" for row in ROWS], **numbers)
    assert read_sample_table(path).features.shape == (60, 41)


def test_a_feature_that_starts_with_many_gaps_is_not_dropped(write):
    with pytest.raises(InputError, match="row 2, column 'late': 'NA' is a gap. In all, 55 cells"):
        read_sample_table(with_columns(write, late=["NA"] * 55 + [0.5, 1.5, 2, 1, 3]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,x,y\na,1,\nb,2,3\nc,NA,4\n", "row 2, column 'y': is empty. In all, 2 cells .* row 4 of 'x'. [^0]*$"),
        ("label,x\na,1\nb,hot\n", "row 3, column 'x': 'hot'"),
        ("label,x\na,1\n,2\n", "row 3, column 'label': is empty"),
        ("label,x,y\na,1.5,4\nb,-2,0.5\nTotal,-0.5,4.5\n", "its last row, 'Total', adds up the others"),
        ("label,id\na,1\n", "leaves no features"),
        ("class,species,x\na,b,1\nc,d,2\n", "any of 'class', 'species'. Choose with --label-column"),
        ("cat,dog,x\n1,0,1.5\nn/a,1,2.5\n", "row 3, column 'cat': 'n/a' is a gap"),
        ("label,split,x\na,train,1\nb,spare,2\n", "row 3, column 'split': 'spare'"),
    ],
)
def test_mistakes_are_named(write, content, message):
    with pytest.raises(InputError, match=f"samples.csv.*{message}"):
        read_sample_table(write("samples.csv", content))


@given(
    values=st.lists(st.tuples(*[st.floats(-1e6, 1e6).map(lambda x: round(x, 5))] * 2), min_size=1, max_size=3),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Readings, in May"], []]]),
    gap=st.sampled_from([[], [[]], [["", "", ""]], [[" "]]]),
    heading=st.sampled_from(["label", "LABEL "]),
)
def test_any_spelling_gives_numpys_values(tmp_path_factory, values, separator, mark, quoting, title, gap, heading):
    rows = [[f"class {index}", *(f"{x:.5f}".replace(".", mark) for x in row)] for index, row in enumerate(values)]
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "spelt.csv"
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [*title, [heading, "a", "b"], rows[0], *gap, *rows[1:]]
    )
    path.write_bytes(text.getvalue().encode())
    table = read_sample_table(path)
    assert (table.labels, table.place(0)) == ([row[0] for row in rows], f"{path}, row {len(title) + 2}")
    np.testing.assert_array_equal(table.features, np.array(values, np.float32))


@given(st.text('a10,;."\n\t x-', max_size=40), st.sampled_from(["", "label,", "label;a\n", "filename,a,b\n"]))
def test_any_text_gives_samples_or_a_message(tmp_path_factory, text, start):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(start + text)
    with contextlib.suppress(InputError):
        table = read_sample_table(path)
        assert len(table.labels) == len(table.paths or table.features)
