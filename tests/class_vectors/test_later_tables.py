import json
from dataclasses import replace

import numpy as np
import pytest

from tfzsl.class_vectors.class_tables import read_class_table, read_new_classes
from tfzsl.class_vectors.scales import check_scale
from tfzsl.data.classes import ClassTable
from tfzsl.errors import InputError

X_IS_NO = "name,a,b\ncat,✓,x\ndog,x,✓\n"
X_IS_YES = "name,a,b\ncat,x,\ndog,,x\n"


def read_later(write, first, later):
    like = read_class_table(write("classes.csv", first))
    stored = replace(like, schema=json.loads(json.dumps(like.schema)))
    return read_new_classes(write("new.csv", later), stored).vectors.tolist()


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (X_IS_NO, "name,a,b\nfox,x,✓\n", [0, 1]),
        (X_IS_NO, "name,b,a\nfox,X,1\n", [1, 0]),
        (X_IS_YES, "name,a,b\nfox,x,x\n", [1, 1]),
        (X_IS_YES, "name,a,b\nfox,,yes\n", [0, 1]),
        ("name,a,b\ncat,1,0\ndog,0,1\n", "name,a,b\nfox,x,✓\n", [0, 1]),
        ("name,a,size\ncat,x,3\ndog,,4\n", "name,a,size\nfox,,5\n", [0, 5]),
        ("name;a\ncat;0,5\ndog;1,5\n", "name;a\nfox;1,250\n", [1.25]),
        ("name;a\ncat;0,5\ndog;1,5\n", "name,a\nfox,1.25\n", [1.25]),
        ("name,a=b,c\ncat,1,red\ndog,2,tan\n", "name,c,a=b\nfox,tan,3\n", [3, 0, 1]),
        ("animal,size\ncat,1\ndog,2\n", "size,animal\n3,fox\n", [3]),
    ],
)
def test_cells_mean_what_they_meant_in_training(write, first, later, expected):
    assert read_later(write, first, later) == [expected]


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (X_IS_YES, "name,a,b\nfox,x,✓\n", "in training x meant yes"),
        (X_IS_NO, "name,a,b\nfox,x,-\nowl,-,x\n", "in training x meant no"),
        (X_IS_NO, "name,a,b\nfox,✓,\n", "column 'b': is empty"),
        ("name,a,size\ncat,x,3\ndog,,4\n", "name,a,size\nfox,x,\n", "column 'size': is empty"),
        ("name,a,b\ncat,0.2,0.9\ndog,0.7,0.1\n", "name,a,b\nfox,20,90\n", "another scale.*'a' is 20.* 0.2 to 0.7"),
        ("name,a,b\ncat,20%,90%\ndog,70%,10%\n", "name,a,b\nfox,20,90\n", "another scale"),
        ("name,a,b\ncat,20,90\ndog,70,10\n", "name,a,b\nfox,0.2,0.9\n", "another scale"),
    ],
)
def test_cells_that_would_mean_something_else_are_refused(write, first, later, message):
    with pytest.raises(InputError, match=f"new.csv.*{message}"):
        read_later(write, first, later)


def test_for_a_tower_a_row_or_the_table_may_lack_attributes(write):
    like = read_class_table(write("classes.csv", "name,a,b\ncat,30,40\ndog,,\n"), for_tower=True)
    new = read_new_classes(write("new.csv", "name,b,a,description\nfox,20,10,\nowl,,,it hoots\n"), like)
    assert (new.vectors.tolist(), new.descriptions) == ([[10, 20], [0, 0]], ((), ("it hoots",)))
    assert read_new_classes(write("new.txt", "fox\n"), like).vectors.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("values", "refused"),
    [((1500, 1), None), ((0, 0), None), ((90, 0.001), None), ((600, 80), "stripes"), ((0.6, 0.5), "weight")],
)
def test_each_attribute_has_a_scale_of_its_own(values, refused):
    vectors = np.array([[500, 0.2], [900, 0.8], [0, 0], [600, 0.3], [700, 0.4], [800, 0.5]], np.float32)
    known = ClassTable(tuple("abcdef"), vectors, ("weight", "stripes"))
    added = ClassTable(("new",), np.array([values], np.float32))
    if refused:
        with pytest.raises(InputError, match=f"here: class 'new' .*'{refused}'"):
            check_scale(added, known, "here")
    else:
        assert check_scale(added, known, "here") is None
