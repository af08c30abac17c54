import numpy as np
from tfzsl.serving.editing.extension import covering, extended
from tfzsl.serving.storage import Parts

from tfzsl.data.classes import ClassTable

KNOWN = ClassTable(("011.Bird_10", "cat"), np.array([[1, 0, 2], [0, 1, 4]], np.float32), ("c=red", "c=tan", "legs"))
PARTS = Parts(None, KNOWN, np.array([True, True]), None)


def test_a_plain_name_replaces_its_numbered_class():
    added = ClassTable(("Bird 10", "mite"), np.array([[0, 1, 2], [1, 0, 8]], np.float32), KNOWN.attributes)
    parts = extended(PARTS, added)
    assert (parts.classes.names, parts.seen.tolist()) == (("011.Bird_10", "cat", "mite"), [True, True, False])
    assert parts.classes.vectors.tolist() == [[0, 1, 2], [0, 1, 4], [1, 0, 8]]


def test_other_data_may_use_other_words():
    table = ClassTable(("fox", "bird 10"), np.array([[4, 1, 1], [2, 0, 1]], np.float32), ("legs", "c=pink", "c=red"))
    parts, positions = covering(PARTS, table)
    assert (positions.tolist(), parts.classes.vectors[2].tolist()) == ([2, 0], [1, 0, 4])
