import pytest

from tfzsl.data.names import ClassIndex, plain_name
from tfzsl.errors import InputError


@pytest.mark.parametrize(
    "name", ["002.Red_Fox", "01_red_fox", "n02119022-red_fox", "RedFox", "red-fox", "red+fox", "/r/red_fox", "red/fox"]
)
def test_decorations_are_not_read(name):
    assert plain_name(name) == "red fox"
    assert ClassIndex(["owl", "Red Fox"], "classes").find(name) == 1


@pytest.mark.parametrize("name", ["iPod", "McIntosh", "C++", "1/2 inch", "7-11", "1.5 mm", "level -1"])
def test_signs_that_mean_something_stay(name):
    assert plain_name(name) == name.lower()


def test_added_names_match_as_in_training_and_never_twice():
    index = ClassIndex(["011.Bird_10", "blue+whale", "cat"], "classes")
    assert index.match(["Bird 10", "Blue Whale", "Bird 1", "11.bird 10"]) == [None, 1, None, None]
    assert index.match(["Bird 10"]) == index.match(["11.bird 10"]) == [0]
    assert index.match(["1.cat", "cat"]) == [None, 2]


@pytest.mark.parametrize(
    ("known", "new"), [("10.bolt", "12.bolt"), ("n02012849-crane", "n03126707-crane"), ("A+B", "A-B"), ("C", "C++")]
)
def test_different_names_never_merge(known, new):
    assert ClassIndex([known], "classes").match([new]) == [None]


def test_two_numbered_labels_cannot_share_one_class():
    with pytest.raises(InputError, match="'12.bolt' and '10.bolt' would both be the class 'bolt'"):
        ClassIndex(["bolt"], "classes").rows(["10.bolt", "Bolt", "12.bolt"], "here")
