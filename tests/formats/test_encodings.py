import pytest

from tfzsl.errors import InputError
from tfzsl.formats.reading import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_opens_whatever_the_flag_says(write, encoding):
    path = write("list.txt", "name\r\nкошка\r\n".encode(encoding))
    assert read_text(path) == read_text(path, "cp1251") == "name\nкошка\n"


@pytest.mark.parametrize(
    ("name", "encoding"), [("żółw", "cp1250"), ("кошка", "cp1251"), ("老虎", "gb18030"), ("ネコ", "cp932")]
)
def test_other_text_is_refused_with_its_line_until_its_encoding_is_given(write, name, encoding):
    text = f"name,a\nowl,2\n{name},1\n"
    path = write("classes.csv", text.encode(encoding))
    with pytest.raises(InputError, match=f"line 3: is not Unicode.*--encoding {encoding} reads '{name}'"):
        read_text(path)
    assert read_text(path, encoding) == text
    with pytest.raises(InputError, match="line 3: is not ascii text"):
        read_text(path, "ascii")
    with pytest.raises(InputError, match="'base64' is not a text encoding"):
        read_text(path, "base64")


def test_a_stray_byte_is_not_blamed_on_the_encoding(write):
    with pytest.raises(InputError, match="line 4: .*Type that line again"):
        read_text(write("list.txt", "café\nthé\ncrème\n".encode() + b"pur\xe9e\n"))
