import numpy as np
from toys import toy_arrays

import tfzsl


def test_a_plain_name_replaces_its_numbered_class():
    (features, labels, _), vectors = toy_arrays(classes=2), np.array([[1, 0, 2], [0, 1, 4]])
    known = tfzsl.train("eszsl", tfzsl.from_arrays(features, labels, vectors, ["011.Bird_10", "cat"]), validate=False)
    extended = known.with_classes({"Bird 10": [0, 1, 2], "mite": [1, 0, 8]})
    assert (extended.classes.names, extended.seen.tolist()) == (("011.Bird_10", "cat", "mite"), [True, True, False])
    np.testing.assert_array_equal(extended.classes.vectors, [[0, 1, 2], vectors[1], [1, 0, 8]])
