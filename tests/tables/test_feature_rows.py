import numpy as np
import pytest

from tfzsl.errors import InputError
from tfzsl.tables.feature_rows import read_feature_rows
from tfzsl.tables.sample_table import read_sample_table


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("z,label,Y,x\n3,,2,1.5\n6,cat,5,4\n", ("x", "y", "z")),
        ("Readings of May\n\nz;y;x\n3;2;1,5\n6;5;4\n", ("x", "y", "z")),
        ("1.5,2,3\n4,5,6\n", ("x", "y", "z")),
        ("1,5;2;3\n4;5;6\n", None),
        ("1.5e+00 2 3\n4 5 6\n", None),
        ("a,b,c\n1.5,2,3\n4,5,6\n", None),
        ("id,a,b,c\n7,1.5,2,3\n9,4,5,6\n", None),
        (",0,1,2\n0,1.5,2,3\n1,4,5,6\n", None),
        (",0,1,2\n0,1.5,2,3\n1,4,5,6\n", ("0", "1", "2")),
    ],
)
def test_feature_rows_from_tables(write, content, names):
    rows = read_feature_rows(write("rows.csv", content), names, 3)
    assert (rows.tolist(), rows.dtype) == ([[1.5, 2, 3], [4, 5, 6]], np.float32)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,oops,3\n4,5,6\n", "row 1, column '2': 'oops'"),
        ("1,2\n", "has 2 features a row"),
        ("x,y\n1,2\n", "column 'z'"),
    ],
)
def test_bad_feature_tables_are_named(write, content, message):
    with pytest.raises(InputError, match=message):
        read_feature_rows(write("rows.csv", content), ("x", "y", "z"), 3)


@pytest.mark.parametrize("content", ["id,wet,heat\n9,x,3.5\n", "x,3.5\n"])
def test_ticks_mean_what_they_meant_in_training(write, caplog, content):
    first = read_sample_table(write("samples.csv", "id,label,wet,heat\n1,cat,✓,1.5\n2,dog,x,2.5\n"))
    assert read_feature_rows(write("rows.csv", content), ("wet", "heat"), 2, schema=first.schema).tolist() == [[0, 3.5]]
    assert not caplog.text


def test_feature_rows_from_npy(tmp_path):
    path = tmp_path / "rows.npy"
    np.save(path, np.array([1, 2], np.float32))
    rows = read_feature_rows(path, None, 2)
    assert isinstance(rows, np.memmap)
    assert rows.tolist() == [[1, 2]]
    del rows
    for array, message in (([{}, {}], "cannot be read"), ([[1, np.nan]], "row 1, column 2"), ([[[1, 2]]], "shape")):
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            read_feature_rows(path, None, 2)
