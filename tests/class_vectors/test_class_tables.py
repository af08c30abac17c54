import contextlib
import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfzsl.class_vectors.class_tables import read_class_table, read_new_classes
from tfzsl.data.classes import ClassTable
from tfzsl.errors import InputError

CLEAN = "name,weight,swims\nzèbre,1350.5,no\nblue whale,-0.25,yes\n"


def assert_is_clean(table):
    assert (table.names, table.attributes) == (("zèbre", "blue whale"), ("weight", "swims"))
    assert table.vectors.tolist() == [[1350.5, 0], [-0.25, 1]]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n , ,\n"),
        '"","name","weight","swims"\n"1","zèbre",1350.5,FALSE\n"2","blue whale",-0.25,TRUE\n',
        'weight,swims,name\n1350.5,no,"zèbre"\n-0.25, yes, "blue whale"\n',
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        "Animals of the zoo\n\n" + CLEAN,
        "Animals,,\n,,\n" + CLEAN,
        "Animals, as of May\n" + CLEAN,
        "sep=;\nname;weight;swims\nzèbre;1.350,5;FALSE\nblue whale;-0,25;TRUE\n",
        'name,weight,swims\nzèbre,"1,350.5",N\nblue whale,\N{MINUS SIGN}25%,Y\n',
        ",name,weight,swims\n0,zèbre,1350.5,0\n1,blue whale,-2.5e-1,1\n",
        ",weight,swims\nzèbre,1350.5,0\nblue whale,-.25,1\n",
        "weight,name,swims\n1350.5,zèbre,0\n-.25,blue whale,1\n",
        "name,description,weight,swims\nzèbre,striped; fast,1350.5,0\nblue whale,big; wet,-.25,1\n",
    ],
)
def test_saved_forms_read_the_same(write, content):
    assert_is_clean(read_class_table(write("classes.csv", content)))


def test_workbook_with_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Zoo"], [], [None, "name", "weight", "swims"], [None, "zèbre", 1350.5, False]):
        sheet.append(row)
    sheet.append([None, "blue whale", "-0.25", "Yes"])
    book.save(tmp_path / "classes.xlsx")
    assert_is_clean(read_class_table(tmp_path / "classes.xlsx"))
    sheet["C5"] = None
    book.save(tmp_path / "classes.xlsx")
    with pytest.raises(InputError, match="row 5, column 'weight': is empty"):
        read_class_table(tmp_path / "classes.xlsx")
    sheet["C5"], sheet["G4"] = 1, "check"
    book.save(tmp_path / "classes.xlsx")
    with pytest.raises(InputError, match="cell G4: 'check' is in a column with no heading"):
        read_class_table(tmp_path / "classes.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Zoo\n\nname,a,b\ncat,1,2\ndog,,2\n", "row 5, column 'a': is empty"),
        ("name,a,b\ncat,1\ndog,2,3\n", "row 2, column 'b': is empty"),
        ("name,a\ncat,1\ndog,2\nfox,0,5\n", "cell C4: '5' is in a column with no heading.*quotes"),
        ("name,a\ncat,nan\n", "row 2, column 'a': 'nan' is a gap"),
        ("name,a\ncat,1e99\n", "'1e99' is not a finite number"),
        ("name,a\ncat,1_0\n", "'1_0' is not a finite number"),
        ("name,a\nSea lion,1\nsea_lion,2\n", "these names too: 'sea_lion' .row 3"),
        ("name,a,A\ncat,1,2\n", "columns 2 and 3 are both named"),
        ("name;a\ncat;1,234\n", "'1,234' could have a decimal mark or a thousands separator"),
        ("name;a\ncat;0,5\ndog;0.5\n", "row 3, column 'a': '0.5' does not use the decimal mark ','"),
        ("cat,1,0\ndog,0,1\n", "'cat' looks like a class"),
        ("name,a\ncat,0\n", "all zeros for 'cat'"),
        ("name,a\ncat,1\ndog,2\nTotal,3\n", "adds up the others"),
        ('name,description\ncat,"soft\ndog,loud\n', "line 2: .*quotes"),
        ("name,description\ncat,\ndog,loud\n", "row 2, column 'description': is empty"),
        ('name,description\ncat,"soft\ndog,"loud\nfox,sly\n', "line 2: .*quotes"),
        ("cat,red\ndog,grey\nfox,tan\n", "If the first row is a header, pass --name-column 'cat'"),
        ("name,a\n", "has no rows"),
        ("", "is empty"),
    ],
)
def test_mistakes_name_their_place(write, content, message):
    with pytest.raises(InputError, match=f"classes.csv.*{message}"):
        read_class_table(write("classes.csv", content))


@given(
    names=st.lists(st.text('abé,;"\t 1', max_size=6).map("c{}s".format), min_size=1, max_size=4, unique_by=len),
    eighths=st.lists(st.integers(1, 10**5), min_size=8, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
)
def test_whatever_csv_writes_reads_back(tmp_path_factory, names, eighths, delimiter, mark, encoding):
    vectors = np.reshape(eighths, (4, 2))[: len(names)] / 8
    rows = [[name, *(f"{x:.4f}".replace(".", mark) for x in row)] for name, row in zip(names, vectors, strict=True)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["name", "a", "b"], *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    table = read_class_table(path)
    assert (list(table.names), table.vectors.tolist()) == (names, vectors.tolist())


@given(content=st.binary(max_size=40) | st.text('a1,;."\n\t %-', max_size=40).map(str.encode), is_xlsx=st.booleans())
def test_any_bytes_give_a_table_or_a_message(tmp_path_factory, content, is_xlsx):
    path = tmp_path_factory.getbasetemp() / ("any.xlsx" if is_xlsx else "any.csv")
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert np.isfinite(read_class_table(path).vectors).all()


def test_new_classes_are_matched_by_column_name(write, caplog):
    like = ClassTable(("cat",), np.ones((1, 2), np.float32), ("has wings", "Légs"))
    table = read_new_classes(write("new.csv", "name,le\u0301gs,notes,HAS_WINGS\nbee,6,small,yes\n"), like)
    assert (table.vectors.tolist(), table.attributes) == ([[1, 6]], like.attributes)
    assert "'notes'" in caplog.text
    with pytest.raises(InputError, match="no column 'has wings'. Did you mean 'has_wing'"):
        read_new_classes(write("new.csv", "name,légs,has_wing\nbee,6,yes\n"), like)
    with pytest.raises(InputError, match="--text-encoder: .*not made that way"):
        read_new_classes(write("new.csv", CLEAN), like, text_encoder="some/model")


def test_new_classes_go_by_position_when_attributes_have_no_names(write):
    like = ClassTable(("cat",), np.ones((1, 2), np.float32))
    assert read_new_classes(write("new.csv", "name,1,2\nbee,6,7\n"), like).vectors.tolist() == [[6, 7]]
    with pytest.raises(InputError, match="gives 3 numbers a class, and the classifier takes 2"):
        read_new_classes(write("new.csv", "name,a,b,c\nbee,6,7,8\n"), like)
